"""The versions that a rollout of updates has fixed. They are on the lock's Lease, since it may take several runs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta

from .. import stored
from ..api.annotations import decode_as
from ..api.client import Client
from ..cluster import journal, lock
from ..cluster.fleet import NodeState
from ..errors import Failure
from ..host.packages.base import Versions

ANNOTATION = "nodesmith.kube/patch"
FORMAT = 1
COMPONENT = "patch"
LIFETIME = timedelta(days=14)  # a node that stays down must not keep all others from newer updates
MOST_BYTES = 200_000  # an object's annotations may have 256 KiB


@dataclass
class Fixed:
    request: list[str] = field(default_factory=list)
    since: str = ""
    systems: dict[str, Versions] = field(default_factory=dict)  # by release and architecture

    def holds(self, request: list[str], fleet: Iterable[NodeState], now: datetime) -> bool:
        """Once some node has them. After a canary that was rolled back, a corrected package may be out."""
        if self.request != request or now - datetime.fromisoformat(self.since) > LIFETIME:
            return False
        records = (node.journal for node in fleet if node.journal and node.journal.entry(COMPONENT))
        return any(it.updated >= self.since and (it.unfinished or it.phase == journal.DONE) for it in records)


def read(client: Client) -> Fixed:
    return decode_as(Fixed, lock.read(client), ANNOTATION, FORMAT)


def record(client: Client, held: lock.Lock, fixed: Fixed | None) -> None:
    content = stored.encode(asdict(fixed), FORMAT) if fixed else None
    if content and len(content) > MOST_BYTES:
        raise Failure("There are more updates than can be fixed at once. Patch one release at a time, with --limit.")
    held.write(client, {"metadata": {"annotations": {ANNOTATION: content}}})
