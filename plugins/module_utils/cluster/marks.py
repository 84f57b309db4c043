"""What a rollout puts on a Node for other programs to see. Each lasts only as long as its reason."""

from __future__ import annotations

from collections.abc import Collection

from .. import stored
from ..api.annotations import damage_of, decode
from ..api.resources import annotations_of
from ..schema import Json
from .nodes import retainted

ANNOTATION = "nodesmith.kube/marks"  # which of the keys below are ours: a user's own are never touched
FORMAT = 1
VALUE = "true"
NO_BALANCERS = "node.kubernetes.io/exclude-from-external-load-balancers"
NO_SCALE_DOWN = ("cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt")
AWAITING = "nodesmith.kube/awaiting-change"
_PLACES = {NO_BALANCERS: "labels", **dict.fromkeys(NO_SCALE_DOWN, "annotations")}


def is_marked(node: Json) -> bool:
    return ANNOTATION in annotations_of(node) or bool(retainted(node, [AWAITING]))


def patch(node: Json, wanted: Collection[str]) -> Json:
    """Return the patch after which `wanted` are the node's only marks of ours."""
    before = () if damage_of(_ours, node) else _ours(node)
    ours = []
    metadata: Json = {"labels": {}, "annotations": {}}
    for key, place in _PLACES.items():
        value = (node["metadata"].get(place) or {}).get(key)
        if value is None or (key in before and value == VALUE):
            if key in wanted:
                ours.append(key)
            metadata[place][key] = VALUE if key in wanted else None
    metadata["annotations"][ANNOTATION] = stored.encode({"keys": ours}, FORMAT) if ours else None
    taints = [{"key": AWAITING, "effect": "PreferNoSchedule"}] if AWAITING in wanted else []
    return {"metadata": metadata, "spec": {}, **(retainted(node, [AWAITING], taints) or {})}


def _ours(node: Json) -> Collection[str]:
    return (decode(node, ANNOTATION, FORMAT) or {}).get("keys") or ()
