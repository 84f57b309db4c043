"""Play one batch's drain in one world: evict what the budgets let go, place the replacements, and again."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from .....module_utils.cluster import eviction
from .scene import Budget, Member
from .world import ELSEWHERE, NOWHERE, World


@dataclass
class Drained:
    came_from: dict[Member, str]  # all that had to go
    held: list[Member] = field(default_factory=list)
    pending: list[Member] = field(default_factory=list)
    without_replica: list[str] = field(default_factory=list)  # workloads, if only for a moment
    seconds: float = 0


def drain(world: World, nodes: Sequence[str], rules: eviction.Rules) -> Drained:
    """The nodes are cordoned already."""
    result = Drained({one: node for node in nodes for one in world.on[node] if one.moves})
    refused = {node for one, node in result.came_from.items() if eviction.objection(one.pod, rules)}
    waiting = [one for one, node in result.came_from.items() if node not in refused]
    world.chance.shuffle(waiting)
    before = {one.workload: world.serving[one.workload] for one in waiting if one.has_replicas}
    hasty = world.chance.random() < 0.5  # the scheduler may be quicker than the next eviction
    freed: set[tuple[Budget, str]] = set()  # a budget, and a node on which it holds no more pods
    while waiting:
        starting: Counter[object] = Counter()  # placed in this wave, and not Ready yet
        held, slowest = [], 0.0
        for member in waiting:
            node = result.came_from[member]
            if not (any((budget, node) in freed for budget in member.budgets) or _may_go(world, member, starting)):
                held.append(member)
                continue
            freed.update((budget, node) for budget in member.budgets if budget.frees_whole_node)
            world.move(member, NOWHERE if member.pod.controller else None)
            slowest = max(slowest, member.start_seconds)
            if before.get(member.workload) and world.serving[member.workload] == starting[member.workload]:
                result.without_replica.append(member.workload)
            if hasty and member.pod.controller not in ("", "StatefulSet") and _place(world, member) and member.healthy:
                starting.update((member.workload, *member.budgets))
        settle(world)
        result.seconds += slowest
        if len(held) == len(waiting):
            break
        waiting = held
    result.held = [*waiting, *(one for one in result.came_from if eviction.objection(one.pod, rules))]
    result.pending = [one for one in result.came_from if world.node_of.get(one) == NOWHERE]
    return result


def settle(world: World) -> None:
    """Place the pending pods that fit. One may make room for another, by affinity or spread."""
    while pending := sorted(world.on[NOWHERE], key=lambda one: (-one.priority, _ordinal(one))):
        hopeless: set[object] = set()
        for member in pending:
            # A StatefulSet makes its pods in order, unless it is told otherwise.
            alike = member.workload if member.pod.controller == "StatefulSet" else (member.workload, member.shape)
            if alike not in hopeless and not _place(world, member):
                hopeless.add(alike)
        if len(world.on[NOWHERE]) == len(pending) or not any(map(_depends_on_others, world.on[NOWHERE])):
            return


def _place(world: World, member: Member) -> bool:
    node = world.place_for(member)
    if not node and member.assumed:
        node = ELSEWHERE
    if node:
        world.move(member, node)
    return bool(node)


def _may_go(world: World, member: Member, starting: Counter[object]) -> bool:
    """As the eviction API decides."""
    if not member.budgets or (member.pod.phase == "Pending" and not member.healthy):
        return True
    budget = member.budgets[0]
    spare = world.serving[budget] - starting[budget] - budget.needed
    return len(member.budgets) == 1 and (spare > 0 if member.healthy else budget.spares_unready or spare >= 0)


def _ordinal(member: Member) -> int:
    suffix = member.pod.name.rpartition("-")[2]
    return int(suffix) if member.pod.controller == "StatefulSet" and suffix.isdigit() else 0


def _depends_on_others(member: Member) -> bool:
    return bool(member.shape.together or member.shape.spreads)


def cordon(world: World, nodes: Collection[str]) -> set[str]:
    """Returns those that were not cordoned before."""
    new = set(nodes) - world.cordoned
    world.cordoned |= new
    return new
