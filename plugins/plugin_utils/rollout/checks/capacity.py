"""A node offers pods what it did before: none of its allocatable resources has gone, or fallen by more than half."""

from __future__ import annotations

from collections.abc import Collection
from typing import ClassVar

from ....module_utils.api.resources import NODES
from ....module_utils.cluster.checks import WAIT, Check, Verdict, View
from ....module_utils.cluster.nodes import slim
from ....module_utils.errors import listing
from ....module_utils.schema import Json
from ..plan.rehearsal.nodes import thousandths

REMEDY = "If that is meant, name the resource in rollout_retires."


class Capacity(Check):
    name = "capacity"
    unmet = "The node's capacity did not return"
    left_out: ClassVar[tuple[str, ...]] = ()  # the prefixes of resources that another check judges

    def __init__(self, settings: Json) -> None:
        self._seconds = settings["rollout_ready_timeout"]

    def baseline(self, view: View, node: str) -> Json:
        offered = {}
        for resource, quantity in view.once(_allocatable).get(node, {}).items():
            is_judged = not resource.startswith(self.left_out) and not view.terms[node].may_remove(resource)
            if is_judged and thousandths(quantity) > 0:
                offered[resource] = quantity
        return offered

    def seconds(self, baselines: Collection[Json], soaked: bool) -> float:
        return self._seconds if any(baselines) else 0

    def judge(self, view: View, node: str, before: Json) -> Verdict:
        """It waits, since a device plugin registers anew after kubelet has restarted."""
        now = view.once(_allocatable).get(node, {})
        lost = []
        for resource, quantity in before.items():
            left = now.get(resource, "0")
            if 2 * thousandths(left) < thousandths(quantity) and not view.is_retired(node, resource):
                lost.append(f"{resource} has fallen from {quantity} to {left}")
        return Verdict(WAIT, f"{listing(lost)}. {REMEDY}") if lost else Verdict()


def _allocatable(view: View) -> dict[str, dict[str, str]]:
    nodes = view.client.find_many(NODES, view.names, keep=slim)
    return {name: node.get("status", {}).get("allocatable") or {} for name, node in nodes.items()}
