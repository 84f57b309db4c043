"""Before each batch: may the run go on, and which of the batch's nodes fit now? Decided from live state."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone

from ....module_utils.api import watches
from ....module_utils.cluster import journal, lock
from ....module_utils.cluster.checks import PASS, WAIT, Check, View
from ....module_utils.errors import listing
from ..plan.limits import IN_THIS_BATCH, Room
from ..plan.run import CHANGED, PENDING, UNADMITTED, Happened, NodeRecord, Run
from .batch import strand_leftovers
from .moves import move
from .planning import fail_untouched
from .step import Step
from .transition import TO_APPLY, TO_UNDO, TO_VERIFY


@dataclass
class Admission:
    admitted: list[NodeRecord] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)  # node, and why
    in_the_way: set[str] = field(default_factory=set)  # nodes whose recovery would admit more


def admit(candidates: Sequence[NodeRecord], view: View, checks: Sequence[Check], room: Room, most: int) -> Admission:
    result, fleet = Admission(), view.fleet
    for node in candidates:
        state = fleet.get(node.name)
        # A node that is half-changed, or is to go back, may fail a check for that very reason.
        asked = checks if state and not (state.unfinished or node.start == journal.ROLLBACK) else ()
        verdicts = (check.admit(view, node.name) for check in asked)
        if not state:
            result.refused[node.name] = "its Node was deleted"
        elif verdict := next((verdict for verdict in verdicts if verdict.state != PASS), None):
            result.refused[node.name] = verdict.reason
            result.in_the_way.update([node.name] if verdict.state == WAIT else [])
        elif len(result.admitted) >= most:
            result.refused[node.name] = "no canary had passed yet"
        elif blocker := room.blocker(node.name, node.drains):
            result.refused[node.name] = f"no room: {blocker}"
            result.in_the_way.update(
                name for name, why in blocker.users.items() if why != IN_THIS_BATCH and not fleet[name].unfinished
            )
        else:
            room.take(node.name)
            result.admitted.append(node)
    return result


def stop_reason(run: Run, now: datetime) -> str:
    settings = run.settings
    if run.errors:
        return "the run failed"
    if run.over_budget:
        failed = listing(node.name for node in run.failed_nodes)
        return f"{failed} failed, and rollout_max_failures is {settings.max_failures}"
    if run.stop_request is not None:
        return f"a stop was requested: {run.stop_request}"
    if settings.max_batches and run.batches_begun >= settings.max_batches:
        return f"rollout_max_batches is {settings.max_batches}"
    if settings.deadline and now >= settings.deadline:
        return "rollout_deadline has passed"
    return ""


def note_stop_request(step: Step) -> None:
    if step.run.stop_request is None:
        step.run.stop_request = lock.stop_request(lock.read(step.client))


def gate(step: Step) -> None:
    run, client = step.run, step.client
    strand_leftovers(step)
    candidates = _current_batch(step)
    view, admission = View(client, ()), Admission()

    def settled(changed: Collection[str]) -> bool:
        nonlocal view, admission
        note_stop_request(step)
        if _stops(run):
            return True
        if view.fleet and not changed:
            return False
        view, waiting = step.view(), admission.in_the_way
        admission = admit(candidates, view, run.checks, step.room(view), _most_at_once(run))
        # Waiting again for a node that outlasted an earlier gate would only use up the maintenance window.
        if (awaited := admission.in_the_way - run.waited_out) and admission.in_the_way != waiting:
            step.say(
                f"Waiting up to {run.settings.gate_timeout} s for room, which depends on {listing(sorted(awaited))}"
            )
        return not awaited

    if not settled(()):
        watches.follow(client, admission.in_the_way, [watches.OF_NODES], settled, run.settings.gate_timeout)
    if run.halted:
        return
    run.waited_out |= admission.in_the_way
    for name, why in admission.refused.items():
        run.defer(run.nodes[name], why)
    for node in admission.admitted:
        if failure := step.failure_of(node):
            fail_untouched(run, node, failure)
    starting = [node for node in admission.admitted if node.outcome == PENDING]
    if not _stops(run) and starting:
        step.say(listing((node.name for node in starting), 50), Happened.BATCH)
        for node in starting:
            _take_on(run, node, view)
        for start, kind in ((journal.APPLY, TO_APPLY), (journal.VERIFY, TO_VERIFY), (journal.ROLLBACK, TO_UNDO)):
            move(step, [node for node in starting if node.start == start], kind)


def _stops(run: Run) -> bool:
    if not run.stopped and (reason := stop_reason(run, datetime.now(timezone.utc))):
        run.tell(Happened.STOPPED, reason)
    return run.halted


def _current_batch(step: Step) -> list[NodeRecord]:
    nodes = step.run.nodes
    batch = next((names for names in step.run.batches if any(nodes[name].host in step.hosts for name in names)), [])
    return [nodes[name] for name in batch if nodes[name].outcome == PENDING]


def _most_at_once(run: Run) -> int:
    proved = run.done_earlier or run.having(CHANGED) or run.rolling_back or run.settings.undoing
    return len(run.nodes) if proved else run.settings.serial[0].of(len(run.all_hosts))


def _take_on(run: Run, node: NodeRecord, view: View) -> None:
    """Make its journal that of this run. The phase is for the transition to change."""
    earlier = view.fleet[node.name].journal or UNADMITTED
    node.found_in = earlier.phase
    node.journal = replace(
        earlier,
        change=(run.settings.undoing and earlier.change) or run.change,
        run=run.id,
        components=node.entries,
        baselines={check.name: found for check in run.checks if (found := check.baseline(view, node.name))},
    )
    run.tell(Happened.ADMITTED, "Rolling back" if node.start == journal.ROLLBACK else "Changing", node)
