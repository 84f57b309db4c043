"""The steps of an admitted batch. Each gathers what has happened to its nodes, and gives their hosts the next file."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from ....module_utils.api.resources import NODES
from ....module_utils.cluster import drain as draining
from ....module_utils.cluster.journal import APPLY, CLOSED, COMMIT, DRAIN, ROLLBACK, SOAK, VERIFY
from ....module_utils.cluster.nodes import is_cordoned, slim
from ..plan.run import FAILED, IN_PROGRESS, HostFailure, NodeRecord
from ..plan.settings import drain_rules
from . import transition
from .judging import await_check
from .moves import fail, move
from .step import LEFT_THE_PLAY, Step

SOAK_END_SECONDS = 12  # the checks begin so much before its end, in which kubelet renews its Lease once


def drain(step: Step) -> None:
    run = step.run
    nodes = [node for node in run.having(IN_PROGRESS) if node.to_evict]
    stuck = _evict(step, nodes)
    drained = {node.name: node for node in nodes if node not in stuck}
    for name, current in step.client.find_many(NODES, drained, keep=slim).items():
        if not is_cordoned(current):
            run.fail(drained[name], "Someone uncordoned the node during its drain, so new pods may run on it.")
            stuck.append(drained[name])
    move(step, stuck, transition.NOT_DRAINED)
    for node in stuck:
        if run.rolling_back and node.outcome == FAILED:
            run.defer(node, node.reason)
    move(step, run.in_phase(DRAIN), transition.DRAINED)
    step.assign(run.in_phase(APPLY), "main")


def applied(step: Step) -> None:
    run = step.run
    for node in run.in_phase(APPLY):
        failure = step.failure_of(node)
        if failure and failure.component and node.found_in in ("", DRAIN, *CLOSED):  # the later ones never began
            node.last_begun = failure.component
    _take_host_failures(step, APPLY, VERIFY)
    removed = {node.name: node for node in run.in_phase(APPLY) if node.work and node.work.removes}
    left = step.client.find_many(NODES, removed, keep=slim)
    still_there = HostFailure("The change was to remove the node, but its Node still exists.")
    fail(step, {removed[name]: still_there for name in left})
    move(step, [node for name, node in removed.items() if name not in left], transition.REMOVED)
    move(step, run.in_phase(APPLY), transition.APPLIED)
    undisturbed = {node.name for node in run.in_phase(VERIFY) if node.work and not node.work.heartbeat}
    _check(step, [VERIFY], before_verify=True, undisturbed=undisturbed)
    step.assign(run.in_phase(VERIFY), "verify")


def verified(step: Step) -> None:
    """After each round of verify.yml."""
    _take_host_failures(step, VERIFY, SOAK)
    _check(step, [VERIFY, SOAK], before_verify=False)
    move(step, step.run.in_phase(VERIFY, SOAK), transition.VERIFIED)
    step.assign(step.run.in_phase(COMMIT), "commit")


def soak(step: Step) -> None:
    if step.run.in_phase(SOAK):
        seconds = step.run.settings.soak_seconds
        step.client.wait_for(lambda: False, seconds - SOAK_END_SECONDS)
        _check(step, [SOAK], before_verify=True, soaking=min(seconds, SOAK_END_SECONDS))
        step.assign(step.run.in_phase(SOAK), "verify")


def committed(step: Step) -> None:
    _take_host_failures(step, COMMIT)
    move(step, step.run.in_phase(COMMIT), transition.COMMITTED)


def undo(step: Step) -> None:
    """Before rollback.yml."""
    run, lost = step.run, HostFailure("Ansible lost the host before its rollback.")
    fail(step, {node: lost for node in run.in_phase(ROLLBACK) if node.host not in step.hosts})
    move(step, _evict(step, [node for node in run.in_phase(ROLLBACK) if node.to_evict]), transition.NOT_DRAINED)
    step.assign(run.in_phase(ROLLBACK), "rollback")


def undone(step: Step) -> None:
    _take_host_failures(step, ROLLBACK)
    for before_verify in (True, False):
        _check(step, [ROLLBACK], before_verify=before_verify)
    move(step, step.run.in_phase(ROLLBACK), transition.RESTORED)
    step.assign(step.run.in_phase(COMMIT), "commit")


def strand_leftovers(step: Step) -> None:
    """Between batches: a role's `meta` task can end the play for a whole batch, and no step of it runs any more."""
    fail(replace(step, hosts=()), dict.fromkeys(step.run.having(IN_PROGRESS), HostFailure(LEFT_THE_PLAY)))


def _evict(step: Step, nodes: Sequence[NodeRecord]) -> list[NodeRecord]:
    """Returns the nodes that could not be drained, marked as failed."""
    settings = step.run.settings
    names, touched = [node.name for node in nodes], {node.name for node in nodes if node.phase != DRAIN}
    drains = draining.drain(step.client, names, drain_rules(settings), settings.drain_timeout, step.say, touched)
    for node, result in zip(nodes, drains):
        node.to_evict = False
        if result.failure:
            step.run.fail(node, result.failure)
    return [node for node, result in zip(nodes, drains) if result.failure]


def _take_host_failures(step: Step, *phases: str) -> None:
    fail(step, {node: failure for node in step.run.in_phase(*phases) if (failure := step.failure_of(node))})


def _check(
    step: Step, phases: Sequence[str], *, before_verify: bool, soaking: float = 0, undisturbed: Collection[str] = ()
) -> None:
    run, when = step.run, "After the rollback: " * (ROLLBACK in phases)
    for check in (check for check in run.checks if check.before_verify == before_verify):
        baselines = {node.name: node.journal.baselines.get(check.name, {}) for node in run.in_phase(*phases)}
        causes = await_check(step.client, check, baselines, run.warn, soaking=soaking, undisturbed=undisturbed)
        fail(step, {run.nodes[name]: HostFailure(when + cause) for name, cause in causes.items()})
        soaking = 0
