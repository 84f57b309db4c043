"""The node labels that OpenYurt acts on, and which changes to them are harmful."""

from __future__ import annotations

from collections.abc import Mapping

from ..api.resources import labels_of, name_of
from ..errors import Failure
from ..schema import Json
from .states import DESIRED_POOL_LABEL, EDGE_LABEL, POOL_LABEL, pool_of, state_of

HOST_NETWORK_LABEL = "nodepool.openyurt.io/hostnetwork"


def check_change(node: Json, changes: Mapping[str, str | None]) -> bool:
    """Refuse what would harm the node. Returns whether the change asks for a convert or a revert."""
    name, labels = name_of(node), labels_of(node)
    changing = {key for key, value in changes.items() if labels.get(key) != value}
    if EDGE_LABEL in changing:
        raise Failure(
            f"The label {EDGE_LABEL} of {name} records a conversion; changing it alone makes OpenYurt start the "
            "opposite one. Use nodesmith.kube.yurt_node."
        )
    if HOST_NETWORK_LABEL in changing:
        raise Failure(f"The label {HOST_NETWORK_LABEL} of {name} is OpenYurt's, set from the NodePool. Leave it out.")
    if POOL_LABEL in changing:
        if pool_of(node) and changes[POOL_LABEL]:
            raise Failure(
                f"Node {name} is in the pool {pool_of(node)}, and OpenYurt cannot move it to {changes[POOL_LABEL]} "
                "in place. Revert it, wait until it is unconverted, then convert it."
            )
        state = state_of(node, {})
        if state in ("converting", "reverting"):
            raise Failure(f"Node {name} is {state}, which a change of {POOL_LABEL} would not cancel. Wait for the end.")
    return bool(changing & {POOL_LABEL, DESIRED_POOL_LABEL})
