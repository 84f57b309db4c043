"""A node's record of its latest rollout. The rollout writes it before each step; classifiers read it."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field

from .. import stored
from ..api.annotations import damaged, decode
from ..schema import Json

ANNOTATION = "nodesmith.kube/journal"
FORMAT = 2

DRAIN, APPLY, VERIFY, SOAK, COMMIT, ROLLBACK = IN_PROGRESS = ("drain", "apply", "verify", "soak", "commit", "rollback")
FAILED = "failed"  # left cordoned, and possibly half-changed
DONE, ROLLED_BACK, DRAIN_FAILED = CLOSED = ("done", "rolled_back", "drain_failed")


@dataclass(frozen=True)
class Entry:
    """One component's part in the change."""

    name: str
    hash: str
    before: str = ""
    after: str = ""
    drain: bool = True


@dataclass(frozen=True)
class Journal:
    change: str
    run: str
    phase: str
    components: tuple[Entry, ...]
    cordoned: bool = False  # the node's cordon is the rollout's
    updated: str = ""
    message: str = ""  # why it failed
    finished: tuple[str, ...] = ()  # "role@rollout_id#hash" of users' changes, oldest first; outlives the change
    baselines: dict[str, Json] = field(default_factory=dict)  # by check: how the node was before; only while unfinished

    @property
    def unfinished(self) -> bool:
        return self.phase not in CLOSED

    @property
    def failed(self) -> bool:
        return self.phase in (FAILED, ROLLED_BACK, DRAIN_FAILED)

    def entry(self, component: str) -> Entry | None:
        return next((entry for entry in self.components if entry.name == component), None)

    def encode(self) -> str:
        record = asdict(self)
        if self.baselines or self.phase == COMMIT:
            return stored.encode(record, FORMAT)
        del record["baselines"]  # format 1 holds it, and the inventory of a control host that lags behind can read that
        return stored.encode(record, 1)


def read(node: Json) -> Journal | None:
    record = decode(node, ANNOTATION, FORMAT)
    if record is None:
        return None
    try:
        components = tuple(Entry(**entry) for entry in record.pop("components"))
        if supplies := record.pop("supplies", None):  # format 1
            record["baselines"] = {"devices": {"working": supplies}}
        return Journal(components=components, finished=tuple(record.pop("finished")), **record)
    except (KeyError, TypeError):
        raise damaged(node, ANNOTATION) from None
