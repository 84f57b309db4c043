"""A node's conversion state, from its labels and its condition, whoever converted it."""

from __future__ import annotations

from collections.abc import Mapping

from ..api.resources import condition_of, labels_of
from ..schema import Json

POOL_LABEL = "apps.openyurt.io/nodepool"
DESIRED_POOL_LABEL = "apps.openyurt.io/desired-nodepool"  # the webhook refills an empty pool label from it
EDGE_LABEL = "openyurt.io/is-edge-worker"
CONDITION = "YurtNodeConversionFailed"
COMPONENT = "yurthub"

BY_REASON = {
    "Converting": "converting",
    "Reverting": "reverting",
    "ConvertFailed": "convert_failed",
    "RevertFailed": "revert_failed",
}
STATES = ("unconverted", "convert_pending", "converted", "revert_pending", "cloud", *BY_REASON.values())


def pool_of(node: Json) -> str:
    return labels_of(node).get(POOL_LABEL, "")


def is_edge(node: Json) -> bool:
    return labels_of(node).get(EDGE_LABEL) == "true"


def state_of(node: Json, pool_types: Mapping[str, str]) -> str:
    if state := BY_REASON.get(condition_of(node, CONDITION).get("reason", "")):
        return state
    pool = pool_of(node)
    if not pool:
        return "revert_pending" if is_edge(node) else "unconverted"
    if is_edge(node):
        return "converted"
    # Without the pool to ask, yurtadm's mark on a cloud node settles it.
    cloud = pool_types[pool] == "Cloud" if pool in pool_types else labels_of(node).get(EDGE_LABEL) == "false"
    return "cloud" if cloud else "convert_pending"
