"""A Node as a rollout sees it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..api.annotations import damage_of
from ..api.client import Client
from ..api.resources import NODES, condition_of, labels_of, name_of
from ..schema import Json
from . import journal, maintenance, marks, neighbours, nodes
from .identity import Identity

# Not the modules' own, so that a cordon by node_drain counts as an administrator's.
FIELD_MANAGER = "nodesmith-rollout"


@dataclass(frozen=True)
class NodeState:
    name: str
    worker: bool = True
    control_plane: bool = False
    runs_etcd: bool = False  # by its host's word, whatever its labels say
    ready: bool = True
    cordoned: bool = False
    cordon_is_ours: bool = False
    domain: str = ""
    journal: journal.Journal | None = None
    damage: str = ""  # why its journal cannot be read
    since: str = ""  # when it became Ready, or stopped being so
    labels: Mapping[str, str] = field(default_factory=dict)
    hostless: bool = False
    leaving: str = ""
    worked_on: str = ""  # by another upgrader
    balanced: bool = True  # load balancers may use it
    marked: bool = False
    joining: bool = False
    maintenance: maintenance.Maintenance | None = None
    identity: Identity = field(default_factory=Identity)
    extended: Json = field(default_factory=dict)  # the capacity and allocatable of its extended resources

    @classmethod
    def of(cls, node: Json, topology_key: str) -> NodeState:
        record = journal.readable(node)
        return cls(
            name=name_of(node),
            worker=nodes.is_worker(node),
            control_plane=nodes.is_control_plane(node),
            joining=bool(nodes.retainted(node, [nodes.JOINING_TAINT])),
            ready=nodes.is_ready(node),
            cordoned=nodes.is_cordoned(node),
            cordon_is_ours=owns_cordon(node),
            domain=labels_of(node).get(topology_key, ""),
            journal=record,
            damage="" if record else damage_of(journal.read, node),
            since=condition_of(node, "Ready").get("lastTransitionTime") or "",
            labels=labels_of(node),
            hostless=nodes.is_hostless(node),
            leaving=neighbours.leaving(node),
            worked_on=neighbours.worked_on(node),
            balanced=marks.NO_BALANCERS not in labels_of(node),
            marked=marks.is_marked(node),
            maintenance=maintenance.read(node),
            identity=Identity.of_node(node),
            extended={
                part: {name: count for name, count in (node.get("status", {}).get(part) or {}).items() if "/" in name}
                for part in ("capacity", "allocatable")
            },
        )

    @property
    def goes_alone(self) -> bool:
        return self.control_plane or self.runs_etcd

    @property
    def unfinished(self) -> bool:
        return bool(self.journal and self.journal.unfinished)

    @property
    def serves_unproven(self) -> bool:
        """Its change has been verified and it is in service again, but its soak or its commit has not ended."""
        in_service = self.ready and not self.cordoned
        return in_service and self.journal is not None and self.journal.phase in (journal.SOAK, journal.COMMIT)

    @property
    def trouble(self) -> str:
        """Why the node counts as unavailable, if it does."""
        if self.maintenance:
            return "in maintenance"
        causes = {"NotReady": not self.ready, "cordoned": self.cordoned, "unfinished": self.unfinished}
        own = (cause for cause, applies in causes.items() if applies)
        return " and ".join(filter(None, [*own, self.leaving or self.worked_on]))


def read_fleet(client: Client) -> dict[str, NodeState]:
    found = client.list(NODES, keep=lambda node: NodeState.of(nodes.slim(node), topology_key=""))
    return {node.name: node for node in found}


def owns_cordon(node: Json) -> bool:
    """The journal's word is not enough: an administrator may have lifted our cordon and set their own since."""
    record = journal.readable(node)
    return bool(
        record and record.cordoned and nodes.is_cordoned(node) and nodes.cordon_writers(node) <= {FIELD_MANAGER}
    )
