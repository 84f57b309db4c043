"""The steps that take an admitted batch from its drain to done, rolled back or stranded."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

from ....module_utils.api.client import in_parallel
from ....module_utils.api.errors import NotFound
from ....module_utils.api.resources import NODES
from ....module_utils.cluster import drain as draining
from ....module_utils.cluster import journal
from ....module_utils.cluster.nodes import is_cordoned, slim
from ....module_utils.errors import listing
from ..checks import supplies
from ..checks.heartbeat import HEARTBEAT_SECONDS, await_healthy
from ..plan.run import CHANGED, FAILED, IN_PROGRESS, ROLLED_BACK, STRANDED, NodeRecord
from ..plan.settings import drain_rules
from ..plan.work import needs_drain
from . import marks
from .step import LEFT_THE_PLAY, Step

SOAK_HEALTH_SECONDS = 40  # a node that was healthy gets no time to recover, only time for a heartbeat


def drain(step: Step) -> None:
    nodes = step.run.having(IN_PROGRESS)
    for node in _evict(step, [node for node in nodes if node.drains]):
        _give_up_drain(step, node)
    drained = {node.name: node for node in step.run.having(IN_PROGRESS) if node.drains}
    for name, current in step.client.find_many(NODES, drained, keep=slim).items():
        if not is_cordoned(current):
            drained[name].fail("Someone uncordoned the node during its drain, so new pods may run on it.")
            _give_up_drain(step, drained[name])
    for node in _starting_with(step, journal.ROLLBACK):
        node.to_undo = _components(node)
    for_each(_starting_with(step, journal.APPLY), lambda node: marks.enter(step.client, step.run, node, journal.APPLY))
    step.assign(_starting_with(step, journal.APPLY), "main")


def applied(step: Step) -> None:
    _take_host_failures(step, during_apply=True)
    _finish_removals(step)
    for_each(_going_forward(step), lambda node: marks.enter(step.client, step.run, node, journal.VERIFY))
    undisturbed = {node.name for node in _going_forward(step) if node.work and not node.work.heartbeat}
    _fail_unhealthy(step, step.run.settings.ready_timeout, undisturbed=undisturbed)
    step.assign(_going_forward(step), "verify")


def verified(step: Step) -> None:
    """After each round of verify.yml: uncordon the nodes that passed, and after the soak, finish them."""
    _take_host_failures(step)
    _fail(step, supplies.await_return(step.client, step.run, _going_forward(step)))

    def advance(node: NodeRecord) -> None:
        if node.phase == journal.VERIFY and step.run.settings.soak_seconds:
            marks.enter(step.client, step.run, node, journal.SOAK, cordon=False)
        else:
            _close(step, node, journal.DONE, CHANGED)

    for_each(_going_forward(step), advance)


def soak(step: Step) -> None:
    if not _going_forward(step):
        return
    seconds = step.run.settings.soak_seconds
    # A heartbeat from the soak's last seconds will do, so a healthy node costs no further wait.
    step.client.wait_for(lambda: False, seconds - HEARTBEAT_SECONDS)
    _fail_unhealthy(step, min(SOAK_HEALTH_SECONDS, step.run.settings.ready_timeout), min(seconds, HEARTBEAT_SECONDS))
    step.assign(_going_forward(step), "verify")


def undo(step: Step) -> None:
    """Before rollback.yml: take the failed nodes out of service, and leave there those that cannot go back."""
    run = step.run
    for node in _to_undo(step):
        without = [name for name in node.to_undo or () if "rollback" not in run.components[name].files]
        if node.host not in step.hosts or (node.failed and run.settings.on_failure == "leave"):
            _strand(step, node)
        elif without:
            _strand(step, node, f"{listing(without)} has no rollback.yml.")
    # Pods may have come back during the soak.
    refilled = [node for node in _to_undo(step) if node.failed and needs_drain(node.entries, run.settings)]
    for_each(
        _to_undo(step),
        lambda node: marks.enter(step.client, run, node, journal.ROLLBACK, cordon=node in refilled or None),
    )
    for node in _evict(step, refilled):
        _strand(step, node)
    step.assign(_to_undo(step), "rollback")


def undone(step: Step) -> None:
    for node in _to_undo(step):
        if failure := step.failure_of(node):
            node.fail(failure.message, failure.public)
            _strand(step, node)
    names = [node.name for node in _to_undo(step)]
    for name, cause in await_healthy(step.client, names, step.run.settings.ready_timeout).items():
        _strand(step, step.run.nodes[name], f"After the rollback: {cause}")
    for name, cause in supplies.await_return(step.client, step.run, _to_undo(step)).items():
        _strand(step, step.run.nodes[name], f"After the rollback: {cause}")
    for_each(_to_undo(step), lambda node: _close(step, node, journal.ROLLED_BACK, ROLLED_BACK))


def strand_leftovers(step: Step) -> None:
    """Between batches: a role's `meta` task can end the play for a whole batch, and no step of it runs any more."""
    for node in step.run.having(IN_PROGRESS):
        _strand(step, node, LEFT_THE_PLAY)


def undo_is_due(step: Step) -> bool:
    return bool(_to_undo(step))


def for_each(nodes: Sequence[NodeRecord], write: Callable[[NodeRecord], None]) -> None:
    in_parallel(lambda node: _unless_deleted(node, write), nodes)


def _unless_deleted(node: NodeRecord, write: Callable[[NodeRecord], None]) -> None:
    try:
        write(node)
    except NotFound:
        node.fail("Its Node was deleted during the change.")
        node.outcome = STRANDED


def _going_forward(step: Step) -> list[NodeRecord]:
    return [node for node in step.run.having(IN_PROGRESS) if node.to_undo is None]


def _to_undo(step: Step) -> list[NodeRecord]:
    return [node for node in step.run.having(IN_PROGRESS) if node.to_undo is not None]


def _starting_with(step: Step, start: str) -> list[NodeRecord]:
    return [node for node in step.run.having(IN_PROGRESS) if node.start == start]


def _components(node: NodeRecord) -> tuple[str, ...]:
    return tuple(entry.name for entry in node.entries)


def _evict(step: Step, nodes: Sequence[NodeRecord]) -> list[NodeRecord]:
    """Returns the nodes that could not be drained, marked as failed."""
    settings = step.run.settings
    names, touched = [node.name for node in nodes], {node.name for node in nodes if node.phase != journal.DRAIN}
    drains = draining.drain(step.client, names, drain_rules(settings), settings.drain_timeout, step.show, touched)
    for node, result in zip(nodes, drains):
        if result.failure:
            node.fail(result.failure)
    return [node for node, result in zip(nodes, drains) if result.failure]


def _give_up_drain(step: Step, node: NodeRecord) -> None:
    if node.phase == journal.DRAIN:
        _close(step, node, journal.DRAIN_FAILED, FAILED)
    elif node.found_in == journal.DONE:  # it was to be rolled back, and works as it is
        _close(step, node, journal.DONE, FAILED)
        if step.run.rolling_back:
            step.run.defer(node, node.reason)
    else:
        _strand(step, node)


def _take_host_failures(step: Step, *, during_apply: bool = False) -> None:
    for node in _going_forward(step):
        if failure := step.failure_of(node):
            node.fail(failure.message, failure.public)
            names = node.to_undo = _components(node)
            resumed = node.found_in and node.found_in not in (*journal.CLOSED, journal.DRAIN)
            if during_apply and failure.component and not resumed:  # the later ones never began
                node.to_undo = names[: names.index(failure.component) + 1]


def _finish_removals(step: Step) -> None:
    """A Node that is gone has no journal, heartbeat or cordon."""
    removed = {node.name: node for node in _going_forward(step) if node.work and node.work.removes}
    left = step.client.find_many(NODES, removed, keep=slim)
    _fail(step, dict.fromkeys(left, "The change was to remove the node, but its Node still exists."))
    for node in (node for name, node in removed.items() if name not in left):
        node.outcome = CHANGED
        node.note_cordon(False)
        node.note("removed")
        marks.announce(step.client, step.run, node, "RolloutChanged", f"Removed by {listing(_components(node))}")


def _fail_unhealthy(step: Step, seconds: int, pause: int = 0, undisturbed: Collection[str] = ()) -> None:
    names = [node.name for node in _going_forward(step)]
    _fail(step, await_healthy(step.client, names, seconds, pause, undisturbed))


def _fail(step: Step, causes: Mapping[str, str]) -> None:
    for name, cause in causes.items():
        node = step.run.nodes[name]
        node.fail(cause)
        node.to_undo = _components(node)


def _strand(step: Step, node: NodeRecord, reason: str = "") -> None:
    if reason or not node.failed:
        node.fail(reason or "Ansible lost the host before its rollback.")
    _close(step, node, journal.FAILED, STRANDED)


def _close(step: Step, node: NodeRecord, phase: str, outcome: str) -> None:
    def write(node: NodeRecord) -> None:
        marks.enter(step.client, step.run, node, phase, cordon=phase == journal.FAILED)
        node.outcome, node.to_undo = outcome, None
        event = "Rollout" + outcome.title().replace("_", "")
        marks.announce(step.client, step.run, node, event, node.public_reason or listing(_components(node)))

    _unless_deleted(node, write)
