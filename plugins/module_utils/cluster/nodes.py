"""What a Node object says about its node."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..api.client import Client
from ..api.resources import NODES, condition_of, labels_of
from ..errors import Failure, listing
from ..host.kubeadm import Version
from ..schema import Json

JOINING_TAINT = "nodesmith.kube/joining"  # its owner's; site.yml lifts it
ZONE_LABEL = "topology.kubernetes.io/zone"
WORKER_LABEL = "node-role.kubernetes.io/worker"
ETCD_LABEL = "node-role.kubernetes.io/etcd"  # k3s, RKE and RKE2, where it may be a node's only role
CONTROL_PLANE_LABEL = "node-role.kubernetes.io/control-plane"  # kubeadm gives it to each Node that has an API server.
CONTROL_PLANE_LABELS = (
    CONTROL_PLANE_LABEL,
    "node-role.kubernetes.io/master",
    "node-role.kubernetes.io/controlplane",  # RKE
    "node-role.kubernetes.io/arbiter",  # OpenShift
    "node.kubernetes.io/microk8s-controlplane",
    ETCD_LABEL,
)
HOSTLESS_LABELS = {"eks.amazonaws.com/compute-type": "fargate", "type": "virtual-kubelet"}
VIRTUAL_TAINT = "virtual-kubelet.io/provider"


def is_control_plane(node: Json) -> bool:
    return not labels_of(node).keys().isdisjoint(CONTROL_PLANE_LABELS)


def is_hostless(node: Json) -> bool:
    """No Linux machine is behind it."""
    labels = labels_of(node)
    system = labels.get("kubernetes.io/os") or node.get("status", {}).get("nodeInfo", {}).get("operatingSystem")
    return (
        (system or "linux").lower() != "linux"
        or not labels.items().isdisjoint(HOSTLESS_LABELS.items())
        or any(taint["key"] == VIRTUAL_TAINT for taint in node.get("spec", {}).get("taints") or ())
    )


def is_worker(node: Json) -> bool:
    """kubeadm labels no workers, and a small cluster's nodes may have both roles."""
    return (WORKER_LABEL in labels_of(node) or not is_control_plane(node)) and not is_hostless(node)


def kubelet_version(node: Json) -> Version | None:
    return Version.find(node.get("status", {}).get("nodeInfo", {}).get("kubeletVersion", ""))


def is_ready(node: Json) -> bool:
    return condition_of(node, "Ready").get("status") == "True"


def is_cordoned(node: Json) -> bool:
    return bool(node.get("spec", {}).get("unschedulable"))


def cordon_writers(node: Json) -> set[str]:
    """The field managers that set spec.unschedulable."""
    entries = node["metadata"].get("managedFields") or []
    return {entry.get("manager", "") for entry in entries if _sets_cordon(entry)}


def retainted(node: Json, keys: Collection[str], wanted: Sequence[Json] = ()) -> Json | None:
    """The patch, if one is needed, after which `wanted` are the node's only taints with these keys."""
    taints = node.get("spec", {}).get("taints") or []
    others = [taint for taint in taints if taint["key"] not in keys]
    same = [taint for taint in taints if taint["key"] in keys] == list(wanted)
    return None if same else {"spec": {"taints": [*others, *wanted]}}


def slim(node: Json) -> Json:
    """The node without its image list and most field ownership, which are most of its size."""
    node.get("status", {}).pop("images", None)
    node["metadata"]["managedFields"] = list(filter(_sets_cordon, node["metadata"].get("managedFields") or []))
    return node


def read_nodes(client: Client, names: Sequence[str] | None = None, label_selector: str = "") -> list[Json]:
    """The named nodes, which must all exist, or else those that match the selector."""
    if names is None:
        return client.list(NODES, label_selector=label_selector, keep=slim)
    names = list(dict.fromkeys(names))
    by_name = client.find_many(NODES, names, keep=slim)
    if missing := [name for name in names if name not in by_name]:
        raise Failure(
            f"The cluster at {client.session.server} has no Node {listing(missing)}. "
            "Check the name and the context; an inventory host's Node is in k8s_node_name."
        )
    return [by_name[name] for name in names]


def _sets_cordon(entry: Json) -> bool:
    return "f:unschedulable" in (entry.get("fieldsV1") or {}).get("f:spec", {})
