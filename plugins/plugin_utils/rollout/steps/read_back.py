"""A user's role inspects its host once more, so that `changed` and `rolled_back` are what the host shows.

The collection's own roles read back as they verify and undo.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ....module_utils.cluster.journal import Entry
from ..plan.run import CHANGED, FAILED, HostFailure, NodeRecord
from ..plan.work import Pass
from .step import Step


def ask(step: Step, nodes: Iterable[NodeRecord]) -> None:
    for node in nodes:
        if entries := {entry.name: step.run.wanted[entry.name].of(node.name) for entry in _comparable(step, node)}:
            step.work_of(node)["read_back"] = entries


def just_changed(step: Step) -> list[NodeRecord]:
    """None if a rollback_all may follow: its rollback.yml could rely on what the first inspection has registered."""
    if step.run.settings.on_failure == "rollback_all":
        return []
    changed = [node for node in step.nodes if node.outcome == CHANGED and node.batch == step.run.batches_begun]
    return [node for node in changed if node.host in step.hosts]


def judge_changed(step: Step) -> None:
    run = step.run
    for node in just_changed(step):
        for entry, has, needed in _shown(step, node):
            if needed and has == entry.before:
                said = f"{entry.name} has run, but its inspect.yml still finds {has}, not {entry.after}."
                if run.components[entry.name].rollout_id:  # then the id says what is done, and `needed` may be fixed
                    run.warn(f"{node.name}: {said}")
                else:
                    run.pass_over(node, Pass(FAILED))
                    run.fail(node, said, f"{entry.name} has run, but its inspect.yml still finds the earlier state.")


def not_restored(step: Step, nodes: Iterable[NodeRecord]) -> dict[NodeRecord, HostFailure]:
    return {
        node: HostFailure(
            f"rollback.yml of {entry.name} has run, but its inspect.yml finds {has}, not {entry.before}.",
            public=f"rollback.yml of {entry.name} has run, but its inspect.yml still finds the change.",
        )
        for node in nodes
        for entry, has, _needed in _shown(step, node)
        if has == entry.after
    }


def _comparable(step: Step, node: NodeRecord) -> list[Entry]:
    inspecting = {one.name for one in step.run.in_use if one.is_users and one.has_own_inspection}
    versioned = (entry for entry in node.begun if entry.before and entry.after and entry.before != entry.after)
    return [entry for entry in versioned if entry.name in inspecting]


def _shown(step: Step, node: NodeRecord) -> Iterator[tuple[Entry, str, bool]]:
    """An inspection that fails shows nothing."""
    for entry in () if step.failure_of(node) else _comparable(step, node):
        told = step.variable(node.host, f"{entry.name}_change")
        if isinstance(told, dict):
            yield entry, str(told.get("before")), str(told.get("needed")).lower() in ("true", "yes")
