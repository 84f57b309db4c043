"""The world moves during a run. Before each batch, look again at the wanted state and at the nodes that have it."""

from __future__ import annotations

from collections.abc import Mapping

from ....module_utils.api.objects import list_if_served
from ....module_utils.api.resources import name_of
from ....module_utils.cluster.fleet import NodeState
from ....module_utils.errors import listing
from ..plan.run import CHANGED, NodeRecord, Run
from ..plan.work import Pass
from .step import Step


def read_sources(step: Step) -> dict[str, object]:
    """The version of each object from which a component has made its wanted state."""
    resources = {resource for one in step.run.in_use for resource in step.run.wanted[one.name].sources}
    return {
        f"{resource.kind} {name_of(found)}": (found["metadata"]["uid"], found["metadata"].get("generation"))
        for resource in resources
        for found in list_if_served(step.client, resource)
    }


def stop_if_outdated(step: Step, *, last: bool = False) -> None:
    """After the `last` batch, an object may have gone because the run has removed what it stood for."""
    run = step.run
    if run.errors or run.rolling_back or run.settings.undoing:
        return
    before, now = run.sources, read_sources(step)
    if changed := sorted(name for name in {*now, *(() if last else before)} if before.get(name) != now.get(name)):
        run.fail(
            None,
            f"{listing(changed)} changed during the run, so its plan is out of date. Run the playbook again: "
            "it also corrects the nodes that this run has changed.",
        )


def relabelled(run: Run, node: NodeRecord, state: NodeState) -> str:
    """Why the plan may no longer be right for this node."""
    deciding = {key for wanted in run.wanted.values() for key in wanted.node_labels}
    keys = sorted(key for key in deciding if node.labels.get(key) != state.labels.get(key))
    return f"its label {listing(keys)} changed after the plan" if keys and not run.rolling_back else ""


def relapsed(run: Run, fleet: Mapping[str, NodeState]) -> list[NodeRecord]:
    """The nodes that had passed this change, and are NotReady now without another tool's doing."""
    excused = () if run.settings.count_offline else run.offline
    passed = [] if run.rolling_back or run.settings.undoing else run.with_change
    states = ((node, fleet.get(node.name)) for node in passed if not (node.failed or node.name in excused))
    down = ((node, state) for node, state in states if state and not state.ready)
    return [node for node, state in down if not (state.leaving or state.worked_on or state.maintenance)]


def blame(run: Run, node: NodeRecord) -> None:
    run.pass_over(node, Pass(CHANGED))
    run.fail_in_own_words(node, "It had passed this change, and is NotReady now.")
    node.blames_change = True
