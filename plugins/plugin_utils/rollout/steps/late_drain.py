"""Drain the nodes of a batch that was admitted without a drain, under the rules that the gate has for any drain.

Those that do not fit together take turns: each round is verified and uncordoned before the next begins.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ....module_utils.api import watches
from ....module_utils.cluster.checks import Terms, View
from ....module_utils.errors import listing
from ..plan.run import IN_PROGRESS, PENDING, HostFailure, NodeRecord
from . import marking, rehearsing
from .batch import empty
from .drain_requests import set_entry_drain
from .gate import Admission, admit
from .moves import fail, may_go_back, move
from .step import Step
from .transition import TO_APPLY


def drain(step: Step) -> None:
    """Each round takes at least one node off those that wait, so the rounds come to an end."""
    run = step.run
    fail(step, {node: failure for node in step.awaiting_drain if (failure := step.failure_of(node))})
    if not (waiting := step.awaiting_drain):
        return
    if step.flow:
        step.flow.await_late_drain(step, waiting[0])
        _note_shared_budgets(step)
    if run.over_budget:
        failed = listing(node.name for node in run.failed_nodes)
        _give_up(step, dict.fromkeys(waiting, f"{failed} failed, so no further drain begins."))
        return
    _set_drains(waiting, drain=True)
    view, admission = _await_admission(step, waiting)
    rehearsal = rehearsing.for_gate(step, view, admission.admitted)
    admission.refused.update(rehearsing.objections(run, rehearsal, view, admission.admitted))
    starting = [node for node in admission.admitted if node.name not in admission.refused]
    _set_drains([node for node in waiting if node not in starting], drain=False)
    if not starting:
        _give_up(step, {node: f"{admission.refused[node.name]}." for node in waiting})
        return
    step.waiting(f"Draining {listing(node.name for node in starting)}, whose change has turned out to need it")
    for check in run.checks:
        with step.asking(check):
            check.draining(step.view_of(starting))
    marking.leave_balancers(run, starting, view.fleet)
    marking.steer(run, step.client, starting)
    move(step, starting, TO_APPLY)
    _give_up(step, empty(step, [node for node in step.awaiting_drain if node.to_evict]))
    for node in step.awaiting_drain:
        if node in starting:
            node.drained_for = node.awaits_drain
            node.awaits_drain = ""


def _note_shared_budgets(step: Step) -> None:
    """The nodes that start beside this one are drained too by now, and only this look still finds its pods."""
    view = step.view()
    to_drain = [node for node in step.run.having(PENDING, IN_PROGRESS) if node.drains or node.awaits_drain]
    view.terms = {node.name: Terms(drains=True) for node in to_drain}
    step.run.shared_budgets = [domain for domain in step.domains(view) if domain.only_batch]


def _await_admission(step: Step, nodes: Sequence[NodeRecord]) -> tuple[View, Admission]:
    run, view, admission = step.run, View(step.client, ()), Admission()

    def settled(changed: Collection[str]) -> bool:
        nonlocal view, admission
        if view.fleet and not changed:
            return False
        view = _view_before_drain(step, nodes)
        admission = admit(nodes, view, run.checks, step.room(view), len(nodes))
        return bool(admission.admitted) or not admission.in_the_way

    if not settled(()):
        seconds = run.settings.gate_timeout
        step.waiting(f"Waiting up to {seconds} s for room, which depends on {listing(sorted(admission.in_the_way))}")
        watches.follow(step.client, admission.in_the_way, [watches.OF_NODES], settled, seconds)
    return view, admission


def _view_before_drain(step: Step, nodes: Sequence[NodeRecord]) -> View:
    """The batch's nodes still serve their pods, so their open journals neither use up room nor excuse them."""
    view = step.view()
    batch = {node.name for node in step.in_progress}
    view.fleet = {name: replace(node, journal=None) if name in batch else node for name, node in view.fleet.items()}
    view.terms = {node.name: Terms(drains=True) for node in nodes}
    view.out = ()  # None of those is drained.
    return view


def _set_drains(nodes: Sequence[NodeRecord], *, drain: bool) -> None:
    for node in nodes:
        if node.work:
            node.work = replace(node.work, drain=drain, heartbeat=True)


def _give_up(step: Step, causes: Mapping[NodeRecord, str]) -> None:
    """The change has stopped short of whatever disturbs pods. So its rollback needs no drain, which would fail too."""
    run = step.run
    _set_drains(list(causes), drain=False)
    for node in causes:
        if may_go_back(step, node) and not run.cannot_undo(node.begun):
            for entry in node.entries:
                set_entry_drain(node, entry.name, drain=False)
    failures = {
        node: HostFailure.quoting(f"{node.awaits_drain} needs a drain to go on, and cannot have one", why)
        for node, why in causes.items()
    }
    fail(step, failures)
