"""A Node as a rollout sees it."""

from __future__ import annotations

from dataclasses import dataclass

from ..api.resources import labels_of, name_of
from ..schema import Json
from . import journal, nodes

# Not the modules' own, so that a cordon by node_drain counts as an administrator's.
FIELD_MANAGER = "nodesmith-rollout"


@dataclass(frozen=True)
class NodeState:
    name: str
    worker: bool = True
    control_plane: bool = False
    ready: bool = True
    cordoned: bool = False
    cordon_is_ours: bool = False
    domain: str = ""
    journal: journal.Journal | None = None

    @classmethod
    def of(cls, node: Json, topology_key: str) -> NodeState:
        return cls(
            name=name_of(node),
            worker=nodes.is_worker(node),
            control_plane=nodes.is_control_plane(node),
            ready=nodes.is_ready(node),
            cordoned=nodes.is_cordoned(node),
            cordon_is_ours=owns_cordon(node),
            domain=labels_of(node).get(topology_key, ""),
            journal=journal.read(node),
        )

    @property
    def unfinished(self) -> bool:
        return bool(self.journal and self.journal.unfinished)

    @property
    def trouble(self) -> str:
        """Why the node counts as unavailable, if it does."""
        causes = {"NotReady": not self.ready, "cordoned": self.cordoned, "unfinished": self.unfinished}
        return " and ".join(cause for cause, applies in causes.items() if applies)


def owns_cordon(node: Json) -> bool:
    """The journal's word is not enough: an administrator may have lifted our cordon and set their own since."""
    record = journal.read(node)
    return bool(
        record and record.cordoned and nodes.is_cordoned(node) and nodes.cordon_writers(node) <= {FIELD_MANAGER}
    )
