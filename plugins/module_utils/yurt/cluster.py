"""What the role reads from the cluster, and the condition that it writes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..api.client import Client
from ..api.resources import NODES, PODS, annotations_of, condition_of, labels_of, name_of
from ..cluster import journal
from ..cluster.nodes import is_control_plane, is_cordoned
from ..schema import Json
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
        record = journal.read(node)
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


def set_condition(client: Client, name: str, reason: str, message: str) -> None:
    """As the conversion controller writes it: the transition time moves only with the status."""
    wanted = {"status": str(reason.endswith("Failed")), "reason": reason, "message": message[:MOST_MESSAGE]}

    def decide(node: Json) -> Json | None:
        old, now = condition_of(node, CONDITION), client.now().strftime("%Y-%m-%dT%H:%M:%SZ")
        if wanted.items() <= old.items():
            return None
        since = old.get("lastTransitionTime") if old.get("status") == wanted["status"] else None
        new = {"type": CONDITION, **wanted, "lastHeartbeatTime": now, "lastTransitionTime": since or now}
        others = [one for one in node["status"].get("conditions") or [] if one["type"] != CONDITION]
        return {"status": {"conditions": [*others, new]}}

    client.update(NODES, name, decide, subresource="status")


def remaining_pods(client: Client, name: str) -> tuple[dict[str, int], list[str]]:
    """The grace period of each pod that comes back from a restart; and the pods that would not."""
    restart, spared = {}, []
    for pod in client.list(PODS, field_selector=f"spec.nodeName={name},status.phase!=Succeeded,status.phase!=Failed"):
        place = f"{pod['metadata']['namespace']}/{name_of(pod)}"
        mirror = "kubernetes.io/config.mirror" in annotations_of(pod)
        # The control plane has kubeconfigs of its own, and the restart could not even be reported without it.
        if "deletionTimestamp" in pod["metadata"] or (mirror and labels_of(pod).get("tier") == "control-plane"):
            continue
        if pod["spec"]["restartPolicy"] == "Always":
            restart[place] = pod["spec"].get("terminationGracePeriodSeconds", 30)
        else:
            spared.append(place)
    return restart, spared
