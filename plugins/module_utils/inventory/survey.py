"""Every family's view of the nodes, as plain records. The inventory caches them and node_info returns them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..api.client import Client, in_parallel
from ..api.objects import presentable
from ..api.resources import labels_of, name_of
from ..cluster.families import CLUSTER, Family
from ..devices.family import DEVICES
from ..kata.family import KATA
from ..network.family import NETWORK
from ..schema import Json
from ..yurt.family import YURT

FAMILIES: Sequence[Family] = (CLUSTER, KATA, NETWORK, YURT, DEVICES)


def survey(client: Client, read_nodes: Callable[[Client], Sequence[Json]]) -> list[Json]:
    readers: list[Callable[[Client], Any]] = [read_nodes, *(family.read for family in FAMILIES)]
    nodes, *classifiers = in_parallel(lambda read: read(client), readers)
    records = {name_of(node): _record(node) for node in nodes}
    for classify in classifiers:
        for name, membership in classify(nodes).items():
            records[name]["groups"] += membership.groups
            records[name]["variables"].update(membership.variables)
    return list(records.values())


def _record(node: Json) -> Json:
    return {
        "name": name_of(node),
        "addresses": node.get("status", {}).get("addresses") or [],
        "groups": [],
        "variables": {
            "k8s_node_name": name_of(node),
            "k8s_labels": labels_of(node),
            "k8s_annotations": presentable(node)["metadata"].get("annotations", {}),
            "k8s_taints": node.get("spec", {}).get("taints") or [],
        },
    }
