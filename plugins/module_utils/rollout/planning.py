"""The steps of the first play: which hosts to ask, and the plan that follows from their answers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from .. import drain, journal
from ..errors import Failure, listing
from ..resources import BUDGETS, PODS, Json
from . import lock, plan_text, planner
from .contract import Change, read_change, read_wanted
from .limits import NodeState
from .record import PENDING, HostFailure, NodeRecord, Run
from .settings import drain_rules
from .step import Step
from .work import SKIPPED, Pass, Work, before_contact, decide


def narrow_for_recovery(step: Step) -> None:
    """Before load.yml: a component that stranded no node must not be able to stop the recovery."""
    run = step.run
    if run.settings.recover:
        open_changes = frozenset(lock.open_changes(lock.read(step.client)))
        concerned = [node for node in step.fleet().values() if not before_contact(node, run.settings, open_changes)]
        names = {entry.name for node in concerned if node.journal for entry in node.journal.components}
        run.components = {name: component for name, component in run.components.items() if name in names}


def select(step: Step) -> None:
    """After load.yml: choose the hosts to inspect."""
    run, first_host = step.run, next(iter(step.hosts))
    if run.errors:
        raise Failure("Nothing was changed.")
    for name, component in run.components.items():
        told = step.variable(first_host, f"{name}_wanted") if "load" in component.files else None
        run.wanted[name] = read_wanted(component, told)
    fleet = step.fleet()
    if not fleet.keys() & run.nodes.keys():
        raise Failure(
            f"No node was found: the cluster at {step.client.session.server} has no Node {listing(run.nodes)}. "
            "Check the context, or set each host's k8s_node_name."
        )
    run.offline = frozenset(name for name, node in fleet.items() if not node.ready)
    open_changes = frozenset(lock.open_changes(lock.read(step.client)))
    inspections: Json = {component.name: {} for component in run.in_use if "inspect" in component.files}
    for node in run.nodes.values():
        state = fleet.get(node.name)
        unfinished = bool(state and state.unfinished)
        if not (run.in_use or unfinished or run.settings.recover):
            node.pass_over(Pass(SKIPPED, "no component is in use"))
        elif passed := before_contact(state, run.settings, open_changes):
            node.pass_over(passed)
        else:
            # An unfinished node may be in the middle of a reboot.
            patience = run.settings.ready_timeout if unfinished else 0
            step.assignments[node.host] = {"components": inspections, "patience": patience}


def plan(step: Step) -> None:
    """After inspect.yml: decide, show the plan, and have the hosts stage."""
    run = step.run
    fleet = step.fleet()
    open_changes = frozenset(lock.open_changes(lock.read(step.client)))
    changes = _decide_nodes(step, fleet, open_changes)
    work = {node.name: node.work for node in run.having(PENDING) if node.work}
    applied = {entry.name for one in work.values() for entry in one.entries}
    policies = [run.settings.on_failure, *(run.wanted[name].on_failure for name in run.components if name in applied)]
    run.settings = replace(run.settings, on_failure=next(filter(None, policies), "rollback_node"))
    run.domains = list(
        dict.fromkeys(domain for found in changes.values() for one in found.values() for domain in one.domains)
    )
    change, run.done_earlier = planner.continued_change(fleet, changes, work, open_changes)
    run.change = change or run.id
    run.digest = planner.digest(run.all_hosts, {one.name: _wanted_hashes(run, one.name, changes) for one in run.in_use})
    order = (planner.newest_first if run.settings.undoing else planner.forward_order)(fleet, work)
    done = len(run.all_hosts) if run.settings.undoing else len(run.done_earlier)
    room = step.room(fleet)
    batches = planner.make_batches(
        fleet, work, order, room, planner.batch_sizes(run.settings, len(run.all_hosts), done)
    )
    run.batches = batches.batches
    for name, blocker in batches.no_room.items():
        run.defer(run.nodes[name], f"no room: {blocker}")
    step.show("\n".join(plan_text.describe(run, room, changes, _drain_obstacles(step), detail=step.diff)))
    if run.settings.expect_plan not in ("", run.digest):
        raise Failure(
            f"The plan is {run.digest}, and rollout_expect_plan is {run.settings.expect_plan}: the wanted state or the "
            "set of hosts has changed since. Nothing was changed. Review the plan above, and approve its digest."
        )
    if batches.no_room and not run.batches:
        raise Failure(
            f"The limits leave no room for any node: {next(iter(batches.no_room.values()))}. "
            "Bring those back, raise the limit, or for offline nodes set rollout_count_offline=false."
        )
    if not (run.check_mode or run.over_budget):
        step.assign((node for node in run.having(PENDING) if node.work and node.work.start == journal.APPLY), "stage")


def staged(step: Step) -> None:
    """After stage.yml: drop the hosts that failed, and open the change."""
    run = step.run
    for node in run.having(PENDING):
        if failure := step.failure_of(node):
            fail_untouched(run, node, failure)
    kept = ([name for name in batch if run.nodes[name].outcome == PENDING] for batch in run.batches)
    run.batches = [batch for batch in kept if batch]
    if run.batches and not (run.check_mode or run.over_budget or run.settings.undoing):
        run.lock.mark_change(step.client, run.change, is_open=True)


def fail_untouched(run: Run, node: NodeRecord, failure: HostFailure) -> None:
    if failure.unreachable and run.settings.on_unreachable == "skip":
        run.defer(node, failure.message)
    else:
        node.fail(failure.message)


def _decide_nodes(
    step: Step, fleet: Mapping[str, NodeState], open_changes: frozenset[str]
) -> dict[str, dict[str, Change]]:
    run = step.run
    changes: dict[str, dict[str, Change]] = {}
    for node in run.having(PENDING):
        failure = step.failure_of(node)
        if passed := before_contact(fleet.get(node.name), run.settings, open_changes):
            node.pass_over(passed)
            continue
        # A half-changed host may well fail its inspection, and needs its rollback all the more.
        if failure and not (run.settings.undoing and failure.component):
            fail_untouched(run, node, failure)
            continue
        found = changes[node.name] = {
            one.name: read_change(
                one, step.variable(node.host, f"{one.name}_change") if "inspect" in one.files else None
            )
            for one in ([] if failure else run.in_use)
        }
        decision = decide(fleet[node.name], found, run.components, run.settings)
        if isinstance(decision, Work):
            node.work = decision
        else:
            node.pass_over(decision)
    return changes


def _wanted_hashes(run: Run, component: str, changes: Mapping[str, Mapping[str, Change]]) -> list[str]:
    own = [run.components[component].rollout_id]
    if whole := run.wanted[component].hash:
        return [*own, whole]
    return own + [found[component].hash for found in changes.values() if component in found]


def _drain_obstacles(step: Step) -> dict[str, list[str]]:
    drained = {node.name for node in step.run.having(PENDING) if node.work and node.work.drain}
    if not drained:
        return {}
    budgets, rules = drain.Budgets(step.client.list(BUDGETS)), drain_rules(step.run.settings)

    def obstacle(item: Json) -> tuple[str, str] | None:
        pod = drain.Pod.of(item)
        if pod.node not in drained:
            return None
        verdict = drain.triage([pod], rules)
        found = next(filter(None, [*verdict.objections, *map(budgets.objection, verdict.evict)]), None)
        return (pod.node, found) if found else None

    obstacles: dict[str, list[str]] = {}
    for node, found in step.client.list(PODS, keep=obstacle):
        obstacles.setdefault(node, []).append(found)
    return obstacles
