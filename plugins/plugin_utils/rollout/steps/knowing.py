"""Not knowing is not passing. Before a new change begins, make sure that its checks can get their answers."""

from __future__ import annotations

from collections.abc import Mapping

from ....module_utils.errors import listing
from ....module_utils.schema import Json
from ..plan.run import PENDING, NodeRecord, Run
from . import access
from .step import APPLY_ACCOUNTS, Step


def require_answers(step: Step) -> None:
    """For the plan. Whatever the plan reads itself has shown by now whether it may."""
    run = step.run
    nodes = run.having(PENDING)
    if nodes and run.settings.drain != "never":
        missing = access.missing_for_drains(step.client, volumes="volumes" not in run.settings.skip_checks)
        if missing:
            run.cannot_know(f"RBAC does not allow what a drain needs: {listing(missing)}. {APPLY_ACCOUNTS}", "drains")
    glances = {node: step.glances[node.host] for node in nodes if node.host in step.glances}
    without_root = [node.host for node, glance in glances.items() if not glance.is_root]
    if without_root:
        why = f"The checks on {listing(without_root)} need root. Give it through become, {_or_skip(run)}"
        run.cannot_know(why, "root")
    require_readable(run, {node: glance.seen for node, glance in glances.items()})


def require_readable(run: Run, seen: Mapping[NodeRecord, Json]) -> None:
    """`seen` is what each host has shown before its node starts."""
    for check in run.host_checks:
        for node, shown in seen.items():
            why = check.unknown(shown)
            if why:
                remedy = f"Correct that, or add {check.name} to rollout_skip_checks."
                run.cannot_know(f"On {node.host}, {why}. {remedy}", check.name)


def unexamined(run: Run, node: NodeRecord, said: str) -> str:
    return f"{node.host} cannot be examined: {said} Correct that, {_or_skip(run)}"


def _or_skip(run: Run) -> str:
    return f"or add {listing(check.name for check in run.host_checks)} to rollout_skip_checks."
