"""A component may learn only in its main.yml that the node must be drained. It then stops short, and says so."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils.cluster.journal import APPLY
from ....module_utils.errors import listing
from ..plan.contract import asks_for_drain
from ..plan.run import PENDING, NodeRecord, Run
from ..plan.work import DEFERRED
from .moves import move
from .step import Step
from .transition import TO_APPLY


def note(step: Step) -> None:
    """After main.yml. The journal has the request at once, so that a run that resumes the node drains it too."""
    run = step.run
    if run.settings.drain == "never":
        return
    asking = []
    for node in step.in_phase(APPLY):
        if not (node.drains or node.awaits_drain) and (components := _asking_components(step, node)):
            node.awaits_drain = components[0]
            asking.append(node)
            for component in components:
                set_entry_drain(node, component, drain=True)
                _drain_later_nodes(run, component, node)
    if asking:
        move(step, asking, TO_APPLY)


def set_entry_drain(node: NodeRecord, component: str, *, drain: bool) -> None:
    """The node's next move writes it into the journal."""
    if node.work:
        node.work = node.work.with_entry_drain(component, drain)
        node.journal = replace(node.journal, components=node.entries)


def _asking_components(step: Step, node: NodeRecord) -> list[str]:
    """Only the collection's own roles can ask. A user's role may have a variable of that name for something else."""
    own = [entry.name for entry in node.entries if not step.run.components[entry.name].is_users]
    return [name for name in own if asks_for_drain(step.variable(node.host, f"{name}_applied"))]


def _drain_later_nodes(run: Run, component: str, asker: NodeRecord) -> None:
    replanned = []
    for node in run.having(PENDING, DEFERRED):
        to_come = node.outcome == PENDING or node.waits_for_room
        undrained = any(entry.name == component and not entry.drain for entry in node.entries)
        if node.work and to_come and undrained and node.start == APPLY:
            node.work = replace(node.work.with_entry_drain(component, True), drain=True, heartbeat=True)
            replanned.append(node.name)
    if replanned:
        run.warn(
            f"{component} has found on {asker.name} that it needs a drain, which the plan did not have. "
            f"So {listing(replanned)} will be drained from the start."
        )
