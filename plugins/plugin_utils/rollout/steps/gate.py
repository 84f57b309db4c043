"""Before each batch: may the run go on, and which of the batch's nodes fit now? Decided from live state."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone

from ....module_utils.api import watches
from ....module_utils.cluster import journal, lock
from ....module_utils.errors import listing
from ..plan.limits import IN_THIS_BATCH, NodeState, Room
from ..plan.run import CHANGED, IN_PROGRESS, PENDING, NodeRecord, Run
from . import marks
from .batch import for_each, strand_leftovers
from .planning import fail_untouched
from .step import Step


@dataclass
class Admission:
    admitted: list[NodeRecord] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)  # node, and why
    in_the_way: set[str] = field(default_factory=set)  # nodes whose recovery would admit more


def admit(candidates: Sequence[NodeRecord], fleet: Mapping[str, NodeState], room: Room, most: int) -> Admission:
    result = Admission()
    for node in candidates:
        state = fleet.get(node.name)
        if not state:
            result.refused[node.name] = "its Node was deleted"
        elif not (state.ready or state.unfinished or node.start == journal.ROLLBACK):
            result.refused[node.name] = "NotReady"
            result.in_the_way.add(node.name)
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
    fleet: dict[str, NodeState] = {}
    admission = Admission()

    def settled(changed: Collection[str]) -> bool:
        nonlocal fleet, admission
        note_stop_request(step)
        if _stops(run):
            return True
        if fleet and not changed:
            return False
        fleet, waiting = step.fleet(), admission.in_the_way
        admission = admit(candidates, fleet, step.room(fleet), _most_at_once(run))
        # Waiting again for a node that outlasted an earlier gate would only use up the maintenance window.
        if (awaited := admission.in_the_way - run.waited_out) and admission.in_the_way != waiting:
            step.show(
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
        run.batches_begun += 1
        step.show(f"Batch {run.batches_begun}: {listing((node.name for node in starting), 50)}")
        for_each(starting, lambda node: _begin(step, node, fleet[node.name]))


def _stops(run: Run) -> bool:
    run.stopped = run.stopped or stop_reason(run, datetime.now(timezone.utc))
    return run.halted


def _current_batch(step: Step) -> list[NodeRecord]:
    nodes = step.run.nodes
    batch = next((names for names in step.run.batches if any(nodes[name].host in step.hosts for name in names)), [])
    return [nodes[name] for name in batch if nodes[name].outcome == PENDING]


def _most_at_once(run: Run) -> int:
    proved = run.done_earlier or run.having(CHANGED) or run.rolling_back or run.settings.undoing
    return len(run.nodes) if proved else run.settings.serial[0].of(len(run.all_hosts))


def _begin(step: Step, node: NodeRecord, state: NodeState) -> None:
    node.outcome, node.batch = IN_PROGRESS, step.run.batches_begun
    node.found_in = state.journal.phase if state.journal else ""
    # "drain" promises that the host is untouched, which does not hold for a node that an earlier run left.
    untouched = node.start == journal.APPLY and (not state.unfinished or node.found_in == journal.DRAIN)
    marks.enter(step.client, step.run, node, journal.DRAIN if untouched else node.start, cordon=node.drains or None)
    doing = "Rolling back" if node.start == journal.ROLLBACK else "Changing"
    marks.announce(
        step.client, step.run, node, "RolloutStarted", f"{doing} {listing(one.name for one in node.entries)}"
    )
