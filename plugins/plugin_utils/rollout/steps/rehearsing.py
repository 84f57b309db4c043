"""Read the cluster for a rehearsal, and carry its findings into the run."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils.api.errors import Forbidden
from ....module_utils.api.resources import BUDGETS, NODES, PODS
from ....module_utils.cluster import eviction
from ....module_utils.cluster.checks import View
from ....module_utils.cluster.drain import Orphans, pods_to_drain
from ....module_utils.cluster.pods import DAEMON_SET, STATIC, PodState, owner_of
from ....module_utils.cluster.volumes import VOLUMES
from ....module_utils.schema import Json
from ..checks.node_pods import own_pods
from ..plan.rehearsal.nodes import Machine
from ..plan.rehearsal.rehearsal import BLOCKED, Rehearsal
from ..plan.rehearsal.scene import Scene, reach_of
from ..plan.run import IN_PROGRESS, PENDING, NodeRecord, Run
from ..plan.settings import drain_rules
from .step import APPLY_ACCOUNTS, Step


def read(step: Step, view: View) -> Scene | None:
    """If a node of the view's terms is to be drained. A rollback waits for no prediction."""
    run = step.run
    if run.settings.rehearsal == "off" or not any(_is_rehearsed(run.nodes[name], view) for name in view.terms):
        return None
    try:
        return read_scene(view)
    except Forbidden as refusal:
        why = f"The drains cannot be rehearsed. {refusal} {APPLY_ACCOUNTS} Or set rollout_rehearsal=off."
        run.cannot_know(why, "rehearsal")
        return None


def prepare(run: Run, view: View, scene: Scene | None) -> Rehearsal | None:
    drained = {node.name: node.work for node in run.having(PENDING, IN_PROGRESS) if _is_rehearsed(node, view)}
    drained.update({name: run.nodes[name].work for name in view.out if run.nodes[name].drains})
    leaving = {name for name, work in drained.items() if work and (work.removes or work.parks)}
    return (
        Rehearsal(scene, drained, leaving, drain_rules(run.settings), steers=bool(run.with_change)) if scene else None
    )


def for_gate(step: Step, view: View, admitted: Sequence[NodeRecord]) -> Rehearsal | None:
    if not any(_is_rehearsed(node, view) for node in admitted):
        return None
    return prepare(step.run, view, read(step, view))


def fitting(rehearsal: Rehearsal | None, view: View, admitted: Sequence[NodeRecord]) -> list[NodeRecord]:
    """Where nodes flow: return those whose drains fit beside each other, and beside the nodes that are out."""
    if not rehearsal:
        return list(admitted)
    kept, _hopeless = rehearsal.trim([*view.out, *(node.name for node in admitted)])
    return [node for node in admitted if node.name in kept]


def objections(run: Run, rehearsal: Rehearsal | None, view: View, batch: Sequence[NodeRecord]) -> dict[str, str]:
    """At the gate: the nodes that must wait, and why."""
    names = [node.name for node in batch if _is_rehearsed(node, view)]
    if not names or not rehearsal:
        return {}
    if not (blocked := rehearsal.foresee(names).blocked):
        return {}
    if run.settings.rehearsal == "enforce":
        kept, _hopeless = rehearsal.trim(names, [BLOCKED])
        return {
            name: f"its drain would block: {blocked.get(name) or next(iter(blocked.values()))}"
            for name in names
            if name not in kept
        }
    for name in blocked.keys() - {name for forecast in run.forecasts for name in forecast.blocked}:
        run.warn(f"By the cluster's state before its batch, the drain of {name} would block: {blocked[name]}.")
    return {}


def read_scene(view: View) -> Scene:
    client, drained = view.client, {name for name, terms in view.terms.items() if terms.drains}
    scene = Scene(client.list(NODES, keep=Machine.of), client.now())

    own: dict[str, list[PodState]] = {}

    orphans = Orphans(client)

    def add(given: Json) -> eviction.Pod | None:
        if given["spec"].get("nodeName") in drained:
            given = orphans.disowned(given)
        pod = scene.add_pod(given)
        if pod.node in view.terms and owner_of(given)[0] in (DAEMON_SET, STATIC):
            own.setdefault(pod.node, []).append(PodState.of(given))
        return pod if pod.node in drained else None

    view.know(pods_to_drain, client.list(PODS, keep=add))
    view.know(own_pods, own)
    volumes = {}
    if any(member.claims for member in scene.members):
        volumes = dict(client.list(VOLUMES, keep=reach_of))
    scene.complete(client.list(BUDGETS), volumes)
    return scene


def _is_rehearsed(node: NodeRecord, view: View) -> bool:
    return node.drains and node.name in view.fleet and node.is_asked(view.fleet[node.name])
