"""What of a cluster decides the wanted state, and which run a difference between two such pictures calls for. No I/O.

Nothing that a rollout writes is in a picture, so no run starts another.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from ...module_utils.api import selectors
from ...module_utils.api.resources import Resource, is_deleted, labels_of
from ...module_utils.cluster import marks
from ...module_utils.cluster.nodes import WORKER_LABEL, is_ready
from ...module_utils.kata.kataconfig import ELIGIBLE_LABEL, KATA_CONFIGS
from ...module_utils.kata.records import KATA_DEPLOY_LABEL, RUNTIME_LABEL, SHIM_LABEL
from ...module_utils.network import specs
from ...module_utils.network.dialects import CURRENT, NODE_CONFIG, REVISIONS
from ...module_utils.network.status import is_generated
from ...module_utils.schema import Json
from ...module_utils.yurt.states import EDGE_LABEL, POOL_LABEL, state_of

MOST_REASONS = 10
MOST_NAMED_NODES = 500  # a limit is one argument of a command
_OUR_LABELS = (RUNTIME_LABEL, SHIM_LABEL, KATA_DEPLOY_LABEL, EDGE_LABEL, marks.NO_BALANCERS)
_DIALECTS = (NODE_CONFIG, REVISIONS, CURRENT)
_CONFIGS = [dialect.configs for dialect in _DIALECTS]
_INPUTS = list(dict.fromkeys(resource for dialect in _DIALECTS for resource in dialect.inputs.values()))


class Node(NamedTuple):
    uid: str
    labels: Mapping[str, str]
    ready: bool
    awaits_conversion: bool


class Cause(NamedTuple):
    playbook: str
    node: str  # empty for all
    reason: str


class Picture(NamedTuple):
    nodes: Mapping[str, Node]
    objects: Mapping[Resource, Mapping[str, Any]]


def node_of(node: Json) -> Node:
    labels = {key: value for key, value in labels_of(node).items() if not key.startswith(_OUR_LABELS)}
    return Node(node["metadata"]["uid"], labels, is_ready(node), state_of(node, {}).endswith("_pending"))


def _spec(item: Json) -> Json | None:
    return None if is_deleted(item) else item.get("spec") or {}


def _written_directly(config: Json) -> str | None:
    return None if is_generated(config) else specs.spec_digest(config.get("spec") or {})


GISTS: dict[Resource, Callable[[Json], Any]] = {
    KATA_CONFIGS: _spec,
    **dict.fromkeys(_INPUTS, _spec),
    **dict.fromkeys(_CONFIGS, _written_directly),
}


def taken(nodes: Mapping[str, Node], objects: Mapping[Resource, Mapping[str, Any]], last: Picture) -> Picture:
    """A rollout defers a node that is not Ready, so what happens to one counts when it is back."""
    known = {name: node if node.ready else last.nodes.get(name) for name, node in nodes.items()}
    return Picture({name: node for name, node in known.items() if node}, objects)


def reached(nodes: Mapping[str, Node], objects: Mapping[Resource, Mapping[str, Any]]) -> Picture:
    """What a run that starts now sees to. A node that it has to defer counts as new when it is back."""
    return taken(nodes, objects, Picture({}, {}))


def causes(before: Picture, after: Picture) -> list[Cause]:
    return [*_of_objects(before, after), *_of_nodes(before, after)]


def _of_objects(before: Picture, after: Picture) -> Iterator[Cause]:
    for resource, new in after.objects.items():
        old = before.objects[resource]
        for name in sorted(name for name in {*old, *new} if old.get(name) != new.get(name)):
            if resource not in _CONFIGS or name in after.nodes:
                playbook = "kata" if resource == KATA_CONFIGS else "network"
                yield Cause(playbook, name if resource in _CONFIGS else "", f"{resource.kind} {name} has changed")


def _of_nodes(before: Picture, after: Picture) -> Iterator[Cause]:
    selecting = {
        "kata": _keys(after, [KATA_CONFIGS], "kataConfigPoolSelector", ELIGIBLE_LABEL, WORKER_LABEL),
        "network": _keys(after, _INPUTS, "nodeSelector"),
    }
    for name, node in after.nodes.items():
        old = before.nodes.get(name)
        if not old or old.uid != node.uid:
            yield Cause("site", name, f"Node {name} is new, or is back")
        elif old.labels != node.labels:
            keys = {key for key in {*old.labels, *node.labels} if old.labels.get(key) != node.labels.get(key)}
            deciding = {**selecting, "yurt": {POOL_LABEL} if node.awaits_conversion else set()}
            for playbook in (playbook for playbook, used in deciding.items() if used & keys):
                yield Cause(playbook, name, f"the label {min(deciding[playbook] & keys)} of {name} has changed")


def _keys(picture: Picture, resources: list[Resource], field: str, *more: str) -> set[str]:
    found = [spec for resource in resources for spec in picture.objects[resource].values() if spec is not None]
    return {key for spec in found for key in (*selectors.keys_of(spec.get(field) or {}), *more)}


def event_of(found: list[Cause]) -> Json:
    """One run for them all. ansible-rulebook limits it to meta.hosts."""
    playbooks, nodes = {cause.playbook for cause in found}, sorted({cause.node for cause in found})
    nodes = [] if "" in nodes or len(nodes) > MOST_NAMED_NODES else nodes
    return {
        "playbook": playbooks.pop() if len(playbooks) == 1 else "site",
        "nodes": nodes,
        "reasons": [cause.reason for cause in found[:MOST_REASONS]],
        **({"meta": {"hosts": nodes}} if nodes else {}),
    }
