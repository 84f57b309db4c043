"""A family is one classifier: it sorts nodes into inventory groups and gives them variables."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from ..api.client import Client
from ..api.errors import Forbidden
from ..api.resources import PODS, labels_of, name_of
from ..schema import Json
from . import maintenance, neighbours, nodes, servers


@dataclass(frozen=True)
class Membership:
    groups: Sequence[str]  # as the cluster spells them; the inventory makes them valid names
    variables: Json = field(default_factory=dict)


# Gets the slimmed Nodes, and answers for every one, by name.
Classifier = Callable[[Sequence[Json]], Mapping[str, Membership]]


@dataclass(frozen=True)
class Family:
    groups: Sequence[str]  # these exist even when empty
    # Reads what it needs, by lists only, while the Nodes are being read.
    read: Callable[[Client], Classifier]
    columns: Mapping[str, str] = field(default_factory=dict)  # for status.yml: heading, variable


def _read_cluster(client: Client) -> Classifier:
    pods = []
    with suppress(Forbidden):  # kubeadm labels no etcd nodes, and the inventory has never needed pods
        pods = client.list(PODS, "kube-system", label_selector=f"component in (etcd,{servers.API_SERVER})")
    with_etcd = {pod["spec"].get("nodeName") for pod in pods if labels_of(pod)["component"] == "etcd"}
    releases = {name: str(release) for name, release in servers.by_node(pods).items()}
    return lambda found: {name_of(node): _cluster_membership(node, with_etcd, releases) for node in found}


def _cluster_membership(node: Json, with_etcd: Collection[str], releases: Mapping[str, str]) -> Membership:
    kubelet = nodes.kubelet_version(node)
    zone = labels_of(node).get(nodes.ZONE_LABEL)
    is_ready = nodes.is_ready(node)
    applies = {
        "k8s_nodes": True,
        "k8s_control_plane": nodes.is_control_plane(node),
        "k8s_workers": nodes.is_worker(node),
        "k8s_etcd": nodes.ETCD_LABEL in labels_of(node) or name_of(node) in with_etcd,
        "k8s_hostless": nodes.is_hostless(node),
        "k8s_leaving": bool(neighbours.leaving(node)),
        "k8s_ready": is_ready,
        "k8s_not_ready": not is_ready,
        "k8s_cordoned": nodes.is_cordoned(node),
        "k8s_maintenance": bool(maintenance.read(node)),
        f"zone_{zone}": bool(zone),
        f"kubelet_{kubelet}": bool(kubelet),
    }
    versions = {"k8s_kubelet_version": str(kubelet or ""), "k8s_api_server_version": releases.get(name_of(node), "")}
    return Membership([group for group, member in applies.items() if member], versions)


_GROUPS = (
    "nodes",
    "control_plane",
    "etcd",
    "workers",
    "hostless",
    "ready",
    "not_ready",
    "cordoned",
    "leaving",
    "maintenance",
)
CLUSTER = Family(
    [f"k8s_{name}" for name in _GROUPS],
    _read_cluster,
    {"KUBELET": "k8s_kubelet_version", "API SERVER": "k8s_api_server_version"},
)
