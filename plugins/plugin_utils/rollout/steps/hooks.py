"""Which of the user's hooks each host runs next, and what a failed one means."""

from __future__ import annotations

from ....module_utils.cluster import journal
from ..plan.run import IN_PROGRESS, STRANDED, HostFailure, NodeRecord
from .moves import move
from .step import Step
from .transition import NOT_DRAINED, REMOVED

BEFORE_DRAIN, AFTER_UNCORDON = "before_drain", "after_uncordon"


def assign(step: Step) -> None:
    """The two come in pairs, also around a rollback."""
    if not step.run.settings.hooks:
        return
    for node in step.nodes:
        is_gone = node.host not in step.hosts or node.outcome == STRANDED or node.phase == REMOVED
        if not is_gone and node.hooked != _is_out(node):
            node.hooked = not node.hooked
            step.work_of(node)["hook"] = BEFORE_DRAIN if node.hooked else AFTER_UNCORDON
        if node.hooked and not is_gone:
            node.is_held_by_hook = True


def release(step: Step) -> None:
    """After a turn of hooks. Until after_uncordon has run, a node may still be out of the user's load balancer."""
    for node in step.nodes:
        if node.is_held_by_hook and not _is_out(node):
            node.is_held_by_hook = False
            if step.flow:
                step.flow.wake()


def take_failure(step: Step, node: NodeRecord, failure: HostFailure) -> None:
    """A hook can keep a change from beginning, but never holds up a half-changed node or a rollback."""
    run = step.run
    if failure.component == BEFORE_DRAIN and node.phase == journal.DRAIN:
        run.fail(node, failure.message, failure.public)
        move(step, [node], NOT_DRAINED)
    elif failure.component == AFTER_UNCORDON and not run.rolling_back:
        run.fail(None, f"The run stops, since a hook failed on {node.name}, which is in service. {failure.message}")
    else:
        run.warn(f"A hook failed on {node.name}, which goes on without it. {failure.message}")


def _is_out(node: NodeRecord) -> bool:
    return node.outcome == IN_PROGRESS and node.phase not in (journal.SOAK, journal.COMMIT)
