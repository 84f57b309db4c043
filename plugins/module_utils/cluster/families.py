"""A family is one classifier: it sorts nodes into inventory groups and gives them variables."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ..api.client import Client
from ..api.resources import labels_of, name_of
from ..schema import Json
from . import nodes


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


def _cluster_membership(node: Json) -> Membership:
    zone = labels_of(node).get(nodes.ZONE_LABEL)
    applies = {
        "k8s_nodes": True,
        "k8s_control_plane": nodes.is_control_plane(node),
        "k8s_workers": nodes.is_worker(node),
        "k8s_ready": nodes.is_ready(node),
        "k8s_not_ready": not nodes.is_ready(node),
        "k8s_cordoned": nodes.is_cordoned(node),
        f"zone_{zone}": bool(zone),
    }
    return Membership([group for group, member in applies.items() if member])


CLUSTER = Family(
    ("k8s_nodes", "k8s_control_plane", "k8s_workers", "k8s_ready", "k8s_not_ready", "k8s_cordoned"),
    lambda client: lambda found: {name_of(node): _cluster_membership(node) for node in found},
)
