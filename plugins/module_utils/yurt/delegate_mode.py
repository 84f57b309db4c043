"""Delegate mode: change the pool label of a drained node, and wait for yurt-manager's conversion controller."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass

from ..api.module import Task
from ..api.resources import NODES
from ..cluster.nodes import retainted
from ..errors import Failure
from ..schema import Json
from . import conversion
from .cluster import View
from .managed_labels import check_change
from .plan import Goal
from .pools import pool_types, require_pool
from .settings import Settings
from .states import DESIRED_POOL_LABEL, POOL_LABEL, state_of

PREFIX = "delegate:"
LONGEST_NAME = 63 - len("node-servant-conversion-")  # a Job's name is also a label's value
ROUNDS = ("convert_pending", "converting", "revert_pending", "reverting")
# The controller lifts the cordon when its round ends, and would lift it again. A taint it leaves alone.
TAINT = {"key": "nodesmith.kube/converting", "effect": "NoSchedule"}


@dataclass
class DelegateMode:
    task: Task
    settings: Settings
    name: str
    keeps_cordon: str = ""  # in a plain play, which has drained the node itself: the cordon's field manager

    def inspect(self, goal: Goal, view: View, types: Mapping[str, str]) -> Json:
        present = view.pool if view.state == "converted" else ""
        change = {"needed": True, "hash": PREFIX + goal.pool, "before": present, "after": goal.pool}
        if view.state.endswith("_failed"):
            return {**change, "hold": f"it is {view.state}: {view.message}; delete its Job to have it tried again"}
        if view.state in ROUNDS and not view.in_our_change:
            return {**change, "hold": f"it is {view.state}, and the conversion controller has it"}
        if view.state not in ROUNDS and view.pool == goal.pool:
            return {**change, "needed": False}
        require_pool(goal.pool, types, "Create it first.")
        if len(self.name) > LONGEST_NAME:
            raise Failure(
                f"The name {self.name} has over {LONGEST_NAME} characters, so the conversion controller cannot create "
                "its Job. Turn that controller off, and use host mode."
            )
        if view.cordoned and not (view.in_our_change or self.keeps_cordon):
            return {**change, "hold": "someone has cordoned it, and the conversion controller would lift that"}
        steps = []
        if not goal.pool or view.pool not in ("", goal.pool):
            steps.append("revert")
        if goal.pool:
            steps.append(f"convert, in {goal.pool}")
        return {**change, "summary": f"have yurt-manager {', then '.join(steps)}", "uninstalls": "revert" in steps}

    def stage(self, goal: Goal) -> bool:
        return False

    def apply(self, goal: Goal, change: Json) -> None:
        types = pool_types(self.task.client)
        try:
            self._taint(True)
            pool = self._settled(types).pool
            if goal.asked and pool not in ("", goal.pool):
                self._ask({POOL_LABEL: None, DESIRED_POOL_LABEL: None}, types)
            if goal.asked and goal.pool not in ("", pool):
                self._ask({POOL_LABEL: goal.pool}, types)
        except Failure:
            with suppress(Failure):
                self._taint(False)  # the cordon holds now, and is what an administrator looks for
            raise

    def verify(self, goal: Goal) -> None:
        view = self._settled({})
        if view.pool != goal.pool:
            raise Failure(f"Someone changed the pool label of {self.name} meanwhile: it is {view.state}. Run again.")
        self._taint(False)

    def rollback(self, change: Json) -> None:
        """Only a round that ended well can be taken back. A label never changes under an open or a failed one."""
        self._taint(False)
        view = View.of(self.task.client.get(NODES, self.name), {})
        if view.state in ROUNDS or view.state.endswith("_failed"):
            raise Failure(f"Node {self.name} is {view.state}, which only the conversion controller can end.")
        goal = Goal(change["before"], True)
        self.apply(goal, change)
        self.verify(goal)

    def commit(self, change: Json) -> None:
        """The controller keeps all the records."""

    def _ask(self, labels: Json, types: Mapping[str, str]) -> None:
        def decide(node: Json) -> Json | None:
            return {"metadata": {"labels": labels}} if check_change(node, labels) else None

        # The write's own answer says whether a round follows. A later read might find it nearly over.
        self._settled(types, self.task.client.update(NODES, self.name, decide))

    def _settled(self, types: Mapping[str, str], node: Json | None = None) -> View:
        node = node or self.task.client.get(NODES, self.name)
        if state_of(node, types) in ROUNDS:
            # Either end: if the label is removed during a convert, a revert follows it.
            ends = conversion.GOALS.values()
            node = conversion.await_round(self.task, self.name, ends, self.settings.delegate_timeout, types)
        view = View.of(node, types)
        if view.state.endswith("_failed"):
            raise Failure(f"Node {self.name} is {view.state}: {conversion.cause(self.task.client, node)}")
        return view

    def _taint(self, wanted: bool) -> None:
        if self.keeps_cordon and not wanted:
            owner = copy(self.task.client)
            owner.field_manager = self.keeps_cordon
            owner.patch(NODES, self.name, {"spec": {"unschedulable": True}})
        taints = [TAINT] if wanted else []
        self.task.client.update(NODES, self.name, lambda node: retainted(node, [TAINT["key"]], taints))
