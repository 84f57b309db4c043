"""The versions that a rollout of updates has fixed. They are on the lock's Lease, since it may take several runs."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta

from .. import stored
from ..api.annotations import decode_as
from ..api.client import Client
from ..cluster import journal, lock
from ..cluster.fleet import NodeState
from ..errors import Failure
from ..host.packages.base import Versions
from .settings import Settings

ANNOTATION = "nodesmith.kube/patch"
FORMAT = 2  # format 1 has no `rebooting`
COMPONENT = "patch"
LIFETIME = timedelta(days=14)  # a node that stays down must not keep all others from newer updates
MOST_BYTES = 200_000  # an object's annotations may have 256 KiB


@dataclass
class Fixed:
    request: list[str] = field(default_factory=list)
    since: str = ""
    systems: dict[str, Versions] = field(default_factory=dict)  # by release and architecture
    rebooting: dict[str, list[list[str]]] = field(default_factory=dict)  # by system: what has asked for a reboot

    def note_reboot(self, system: str, packages: Collection[str]) -> bool:
        """A node that installs all of these packages needs a reboot. Returns whether that is news."""
        known = self.rebooting.setdefault(system, [])
        if any(set(earlier) <= set(packages) for earlier in known):
            return False
        known.append(sorted(packages))
        return True

    def holds(self, request: list[str], fleet: Iterable[NodeState], now: datetime) -> bool:
        """Once some node has them. After a canary that was rolled back, a corrected package may be out."""
        if self.request != request or now - datetime.fromisoformat(self.since) > LIFETIME:
            return False
        records = (node.journal for node in fleet if node.journal and node.journal.entry(COMPONENT))
        return any(it.updated >= self.since and (it.unfinished or it.phase == journal.DONE) for it in records)


@dataclass
class Round:
    """What the hosts of one run share."""

    settings: Settings
    fixed: Fixed
    closed: set[str] = field(default_factory=set)  # the systems whose versions an earlier run has fixed
    absent: set[str] | None = None  # the names in patch_packages that no host has had so far

    def fix(self, system: str, versions: Versions) -> Versions:
        """Whichever host comes first with a package fixes it for all, before the canary is touched."""
        if system not in self.closed:
            self.fixed.systems[system] = {**versions, **self.fixed.systems.get(system, {})}
        return self.fixed.systems[system]

    def note_installed(self, names: Iterable[str]) -> None:
        self.absent = (set(self.settings.named) if self.absent is None else self.absent).difference(names)

    def unknown_names(self) -> list[str]:
        """A run that goes on with an earlier one's versions may be limited to hosts that lack a package."""
        return [] if self.closed else sorted(self.absent or ())


def read(client: Client) -> Fixed:
    return decode_as(Fixed, lock.read(client), ANNOTATION, FORMAT)


def record(client: Client, held: lock.Lock, fixed: Fixed | None) -> None:
    content = stored.encode(asdict(fixed), FORMAT) if fixed else None
    if content and len(content) > MOST_BYTES:
        raise Failure("There are more updates than can be fixed at once. Patch one release at a time, with --limit.")
    held.write(client, {"metadata": {"annotations": {ANNOTATION: content}}})
