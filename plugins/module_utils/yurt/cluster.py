"""What the role reads from the cluster, and the condition that it writes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..api.client import Client
from ..api.resources import NODES, PODS, condition_of, is_deleted, labels_of, name_of, qualified_name, with_condition
from ..cluster import journal
from ..cluster.eviction import is_mirror
from ..cluster.nodes import is_control_plane, is_cordoned, read_nodes
from ..errors import Failure
from ..schema import Json
from . import certificates, manager
from .conversion import JOB_LABEL, JOBS
from .pools import pool_types
from .settings import Settings
from .states import COMPONENT, CONDITION, DESIRED_POOL_LABEL, EDGE_LABEL, POOL_LABEL, state_of

LABELS = (POOL_LABEL, DESIRED_POOL_LABEL, EDGE_LABEL)
MOST_MESSAGE = 1000


@dataclass(frozen=True)
class View:
    """What decides about one node. It is plain data, so that the plan reads all nodes at once."""

    name: str
    state: str = "unconverted"
    labels: Mapping[str, str] = field(default_factory=dict)
    message: str = ""
    control_plane: bool = False
    cordoned: bool = False  # by someone else than the rollout
    in_our_change: bool = False
    change: str = ""
    addresses: tuple[str, ...] = ()
    pod_ranges: tuple[str, ...] = ()
    job: str = ""  # a conversion Job of it that has not ended
    requests: tuple[Json, ...] = ()  # undecided certificate requests in its name

    @classmethod
    def of(cls, node: Json, pool_types: Mapping[str, str]) -> View:
        record = journal.readable(node)
        addresses = node.get("status", {}).get("addresses") or []
        return cls(
            name=name_of(node),
            state=state_of(node, pool_types),
            labels={key: value for key, value in labels_of(node).items() if key in LABELS},
            message=condition_of(node, CONDITION).get("message", ""),
            control_plane=is_control_plane(node),
            cordoned=is_cordoned(node) and not (record and record.cordoned),
            in_our_change=bool(record and record.unfinished and record.entry(COMPONENT)),
            change=record.change if record else "",
            addresses=tuple(entry["address"] for entry in addresses if entry["type"].endswith("IP")),
            pod_ranges=tuple(node.get("spec", {}).get("podCIDRs") or ()),
        )

    @property
    def pool(self) -> str:
        return self.labels.get(POOL_LABEL, "")

    @property
    def edge(self) -> bool:
        return self.labels.get(EDGE_LABEL) == "true"


@dataclass(frozen=True)
class Survey:
    """What a plan needs to know of the cluster, by one list of each kind."""

    mode: str
    pool_types: dict[str, str]
    views: dict[str, View]


def survey(client: Client, settings: Settings, names: Sequence[str] | None = None) -> Survey:
    mode = settings.mode
    if mode == "auto":
        mode = "delegate" if manager.controller_runs(client, settings.namespace) else "host"
    types = pool_types(client)
    views = {name_of(node): View.of(node, types) for node in read_nodes(client, names)}
    if mode == "host":
        for node, job in client.list(JOBS, label_selector=JOB_LABEL, keep=_if_open):
            if node in views:
                views[node] = replace(views[node], job=job)
        if settings.approve_certificates:
            for node, requests in certificates.pending(client).items():
                if node in views:
                    views[node] = replace(views[node], requests=tuple(requests))
    return Survey(mode, types, views)


def survey_as_node(client: Client, settings: Settings, names: Sequence[str]) -> Survey:
    """With a node's own rights, which show neither yurt-manager nor its Jobs."""
    types = pool_types(client)
    views = {name_of(node): View.of(node, types) for node in read_nodes(client, names)}
    for view in views.values():
        if settings.mode == "delegate" or (settings.mode == "auto" and view.state in ("converting", "reverting")):
            raise Failure(
                f"Node {view.name} is {view.state}, and without API access this play cannot work with yurt-manager. "
                "Give the control host that access; or set yurthub_mode=host if no conversion controller runs."
            )
    return Survey("host", types, views)


def _if_open(job: Json) -> tuple[str, str] | None:
    if any(condition_of(job, end).get("status") == "True" for end in ("Complete", "Failed")):
        return None
    return labels_of(job)[JOB_LABEL], qualified_name(job)


def set_condition(client: Client, name: str, reason: str, message: str) -> None:
    """As the conversion controller writes it."""
    wanted = {"status": str(reason.endswith("Failed")), "reason": reason, "message": message[:MOST_MESSAGE]}

    def decide(node: Json) -> Json | None:
        if wanted.items() <= condition_of(node, CONDITION).items():
            return None
        now = client.timestamp()
        new = {"type": CONDITION, **wanted, "lastHeartbeatTime": now}
        return {"status": {"conditions": with_condition(node, new, now)}}

    client.update(NODES, name, decide, subresource="status")


def remaining_pods(client: Client, name: str) -> tuple[dict[str, int], list[str]]:
    """The grace period of each pod that comes back from a restart; and the pods that would not."""
    restart, spared = {}, []
    for pod in client.list(PODS, field_selector=f"spec.nodeName={name},status.phase!=Succeeded,status.phase!=Failed"):
        # The control plane has kubeconfigs of its own, and the restart could not even be reported without it.
        if is_deleted(pod) or (is_mirror(pod) and labels_of(pod).get("tier") == "control-plane"):
            continue
        if pod["spec"]["restartPolicy"] == "Always":
            restart[qualified_name(pod)] = pod["spec"].get("terminationGracePeriodSeconds", 30)
        else:
            spared.append(qualified_name(pod))
    return restart, spared
