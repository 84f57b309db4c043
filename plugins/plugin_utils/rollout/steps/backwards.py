"""Plan the rollbacks that come outside a node's own batch: rollback_all, now or left by an earlier run."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime, timezone

from ....module_utils.api.client import Client
from ....module_utils.cluster import debts, journal, lock
from ....module_utils.cluster.fleet import NodeState, read_fleet
from ....module_utils.errors import listing
from ..plan.run import CHANGED, PENDING, ROLLED_BACK, STRANDED, NodeRecord, Run
from ..plan.work import Pass, Work, undo
from .step import Step


def find_pending_rollback(step: Step) -> None:
    """Choose which rollback_all of an earlier run this one does first, and warn of the others."""
    run = step.run
    late = run.settings.deadline and run.settings.deadline <= datetime.now(timezone.utc)
    for change, components in debts.owed(lock.read(step.client)).items():
        ours = set(components) <= run.components.keys() and not run.check_mode
        holders = _holders(step.fleet().values(), change) if ours else set()
        if ours and (not holders or run.settings.on_failure in ("rollback_node", "leave")):
            debts.record(step.client, run.lock, change, None)
            if holders:
                run.warn(
                    f"The failed change {change} stays on {listing(sorted(holders))}: its rollback_all is given up, "
                    f"since rollout_on_failure is {run.settings.on_failure}."
                )
        elif run.settings.recover == "rollback_all":
            continue
        elif ours and holders & run.nodes.keys() and not run.pending_rollback and not late:
            run.pending_rollback = change
        else:
            run.warn(debts.describe(change, components))


def plan_pending_rollback(step: Step) -> None:
    run = step.run
    change = run.pending_rollback
    if change:
        fleet = step.fleet()
        step.say(f"The change {change} has failed and still owes its rollback_all, which comes first.")
        nodes = [run.nodes[name] for name in run.nodes.keys() & fleet.keys() if _is_in(fleet[name], change)]
        _take_back(step, nodes, "An earlier run owed its rollback_all.")


def close_pending_rollback(step: Step) -> None:
    """Afterwards each node that has gone back is as any other."""
    run = step.run
    change = run.pending_rollback
    if not change:
        return
    left = _holders(step.fleet().values(), change)
    if not left:
        debts.record(step.client, run.lock, change, None)
        run.lock.mark_change(step.client, change, is_open=False)
    run.rolled_back_first = [node.name for node in run.having(ROLLED_BACK)]
    if run.rolled_back_first:
        run.warn(f"First the failed change {change} was taken back on {listing(run.rolled_back_first)}.")
    if run.failed or left & run.nodes.keys():
        run.fail(
            None,
            f"The failed change {change} could not be taken back everywhere, so nothing else was changed. "
            "Remove the cause and run again; or, to go on from here, add rollout_on_failure=rollback_node.",
        )
        return
    for node in run.nodes.values():
        run.start_anew(node)
    run.pending_rollback = ""
    run.rolling_back = False
    run.batches = []
    run.batches_of_pending_rollback = run.batches_begun


def plan_rollback(step: Step) -> None:
    """After the last batch: the nodes that rollback_all takes back, and failed ones that have had no rollback yet."""
    run = step.run
    missed = [node for node in run.having(STRANDED, CHANGED) if _has_missed_its_rollback(step, node)]
    if run.must_roll_back or missed:
        run.defer_pending()
        nodes = [*missed, *(run.with_change if run.must_roll_back else ())]
        _take_back(step, dict.fromkeys(nodes), "The change failed on another node (rollback_all).")


def note_pending_rollback(run: Run, client: Client) -> None:
    if run.must_roll_back and run.with_change and not run.pending_rollback:
        names = {entry.name for node in run.with_change for entry in node.entries} | run.components_earlier
        debts.record(client, run.lock, run.change, sorted(names))


def drop_finished_rollback(run: Run, client: Client) -> None:
    if run.change in debts.owed(lock.read(client)) and not _holders(read_fleet(client).values(), run.change):
        debts.record(client, run.lock, run.change, None)


def _has_missed_its_rollback(step: Step, node: NodeRecord) -> bool:
    """A task had ended the play for its host, or it failed only after it had passed."""
    run = step.run
    if node.outcome == STRANDED and node.phase == journal.SOAK:
        return False  # The limits have left no room for it.
    wanted = node.failed and run.settings.on_failure != "leave" and node.phase != journal.COMMIT
    possible = node.host in step.hosts and not run.cannot_undo(node.entries)
    return wanted and possible and not node.went_back


def _take_back(step: Step, nodes: Iterable[NodeRecord], why: str) -> None:
    run, view = step.run, step.view()
    run.rolling_back, work = True, {}
    for node in nodes:
        record = view.fleet[node.name].journal if node.name in view.fleet else None
        if record and (record.unfinished or record.phase == journal.DONE):
            decision = undo(record, run.components, run.settings)
            if isinstance(decision, Work):
                node.work = work[node.name] = decision
                run.pass_over(node, Pass(PENDING, why))
            else:
                run.defer(node, decision.reason)
    step.put_into_batches(view, work)


def _is_in(node: NodeState, change: str) -> bool:
    return bool(node.journal and node.journal.change == change and (node.unfinished or not node.journal.failed))


def _holders(fleet: Iterable[NodeState], change: str) -> set[str]:
    """The nodes that have finished the change. An unfinished one has a record of its own."""
    return {node.name for node in fleet if _is_in(node, change) and not node.unfinished}
