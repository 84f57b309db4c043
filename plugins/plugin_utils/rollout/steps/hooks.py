"""Which of the user's hooks each host runs next, and what a failed one means."""

from __future__ import annotations

from collections.abc import Mapping

from ....module_utils.cluster import journal
from ..plan.run import IN_PROGRESS, STRANDED, HostFailure, NodeRecord
from .moves import move
from .step import Step
from .transition import NOT_DRAINED, REMOVED

BEFORE_DRAIN, AFTER_UNCORDON = "before_drain", "after_uncordon"


def assign(step: Step) -> None:
    """The two come in pairs, also around a rollback."""
    for node in step.run.nodes.values() if step.run.settings.hooks else ():
        if (
            node.host in step.hosts
            and node.outcome != STRANDED
            and node.phase != REMOVED
            and node.hooked != _is_out(node)
        ):
            node.hooked = not node.hooked
            step.assignments.setdefault(node.host, {})["hook"] = BEFORE_DRAIN if node.hooked else AFTER_UNCORDON


def take_failures(step: Step, failures: Mapping[str, HostFailure]) -> None:
    """A hook can keep a change from beginning, but never holds up a half-changed node or a rollback."""
    run = step.run
    for node in (node for node in run.nodes.values() if node.host in failures):
        failure = failures[node.host]
        if failure.component == BEFORE_DRAIN and node.phase == journal.DRAIN:
            run.fail(node, failure.message, failure.public)
            move(step, [node], NOT_DRAINED)
        elif failure.component == AFTER_UNCORDON and not run.rolling_back:
            run.fail(None, f"The run stops, since a hook failed on {node.name}, which is in service. {failure.message}")
        else:
            run.warn(f"A hook failed on {node.name}, which goes on without it. {failure.message}")


def _is_out(node: NodeRecord) -> bool:
    return node.outcome == IN_PROGRESS and node.phase not in (journal.SOAK, journal.COMMIT)
