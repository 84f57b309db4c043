"""A whole run, as the plays of playbooks/rollout.yml in their order, and the decisions between them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil

from ..plan.flow import MOST_HOSTS_IN_A_PLAY
from . import gate, planning, restless, turns, way
from .step import Step
from .turns import Turn, Way

OPEN = "open"


@dataclass(frozen=True)
class Play:
    name: str
    way: Callable[[Step], Way] = lambda step: iter(())  # of each batch, or where nodes flow of each node
    batches: Sequence[Sequence[str]] | None = None  # of nodes; None if all hosts take the way together
    flows: bool = False


def rollout(step: Step) -> Iterator[Play]:
    """`step` has all nodes of the run."""
    run = step.run
    yield Play(OPEN, _open)
    yield _batches(step, "pending_rollback")

    turns.hear(step)
    planning.select(step)
    to_reach = [node.name for node in step.nodes if node.host in step.mail.work] if run.needs_hosts else []
    yield Play("reach", batches=_shares(to_reach))
    yield _on_every_host(step, "inspect")
    yield Play("plan", _plan)
    yield _on_every_host(step, "stage")

    turns.hear(step)
    planning.staged(step)
    yield _batches(step, "apply")
    run.flows = False
    turns.hear(step)
    gate.plan_second_round(step)
    yield _batches(step, "apply_again")
    turns.hear(step)
    gate.review(step)
    yield _batches(step, "roll_back")
    yield Play("inspect_again", partial(_run_assigned, task_file="inspect"), _shares(restless.ask(step)))
    turns.hear(step)
    restless.note(step)
    yield Play("finish", _finish)


def _open(step: Step) -> Way:
    planning.locked(step)
    yield from turns.once(step, "load")
    turns.hear(step)
    planning.loaded(step)


def _plan(step: Step) -> Way:
    turns.hear(step)
    planning.plan(step)
    if not step.run.check_mode:
        yield from turns.once(step, "publish", "planned")


def _finish(step: Step) -> Way:
    if not step.run.check_mode:
        yield from turns.once(step, "publish", "finished")


def _batches(step: Step, name: str) -> Play:
    run = step.run
    batches = [] if run.check_mode else run.batches
    return Play(name, way.change, batches, run.flows)


def _on_every_host(step: Step, task_file: str) -> Play:
    """All hosts or none. A play that loses its every host ends the playbook, which few hosts would make likely."""
    has_work = any(work.get("components") for work in step.work())
    names = [node.name for node in step.nodes] if has_work else []
    return Play(task_file, partial(_run_assigned, task_file=task_file), _shares(names))


def _run_assigned(step: Step, task_file: str) -> Way:
    yield Turn(turns.assigned(step, task_file))


def _shares(names: list[str]) -> list[list[str]]:
    """They are even, since a last share of one host would end the playbook if that host were lost."""
    if not names:
        return []
    size = ceil(len(names) / ceil(len(names) / MOST_HOSTS_IN_A_PLAY))
    return [names[start : start + size] for start in range(0, len(names), size)]
