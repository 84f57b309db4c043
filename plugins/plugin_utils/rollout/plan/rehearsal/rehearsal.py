"""Play a rollout's batches one after the other, cutting each down until it fits."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from .....module_utils.cluster import eviction
from .....module_utils.errors import listing
from .....module_utils.text import grouped
from .draining import Drained, cordon, drain, settle
from .scene import Member, Scene
from .world import NOWHERE, Effort, Exhausted, World

MOST_WORLDS, PODS_IN_ALL_WORLDS = 8, 4000
MOST_LOOKS = 3_000_000  # at a node, for a pod
MOST_EXPLAINED = 10  # workloads of one batch
BLOCKED, PENDING, NO_REPLICA = "blocked", "pending", "no replica"

Troubles = dict[tuple[str, str], list[str]]  # by kind and workload: the batch's nodes that have its pods


@dataclass(frozen=True)
class Forecast:
    nodes: tuple[str, ...]
    blocked: Mapping[str, str] = field(default_factory=dict)  # node, and why
    certain: bool = True  # it blocks however the scheduler chooses
    pending: Sequence[str] = ()
    without_replica: Sequence[str] = ()
    moves: int = 0
    seconds: float = 0  # of the drain


class Rehearsal:
    def __init__(
        self, scene: Scene, drained: Collection[str], leaving: Collection[str], rules: eviction.Rules, *, steers: bool
    ) -> None:
        """Of the `drained` nodes, those that are `leaving` never take pods again. It `steers` if some are done."""
        self.scene, self._rules, self._leaving = scene, rules, leaving
        self._drained = set(drained) & scene.machines.by_name.keys()
        self.forecasts: list[Forecast] = []
        self._alone: dict[str, Troubles] = {}
        self._lowest_priority = min((member.priority for member in scene.members), default=0)
        count, effort = min(MOST_WORLDS, PODS_IN_ALL_WORLDS // (len(scene.members) + 1)), Effort(MOST_LOOKS)
        self._worlds = [World(scene, self._drained, seed, effort) for seed in range(count or 1)]
        try:
            for world in self._worlds:
                settle(world)
                world.keep((), steers=steers)
        except Exhausted:
            self._give_up()

    def trim(
        self, batch: Sequence[str], kinds: Collection[str] = (BLOCKED, PENDING, NO_REPLICA)
    ) -> tuple[list[str], list[str]]:
        """Return the nodes that can go together, and those that would block even alone. The rest are for later."""
        kept, hopeless = list(batch), list[str]()
        try:
            while kept:
                troubles = self._try(kept)
                if not troubles:
                    break
                involved = dict.fromkeys(node for nodes in troubles.values() for node in nodes)
                alone = {node: troubles if len(kept) == 1 else self._try_alone(node) for node in involved}
                stuck = {node for node, found in alone.items() if any(kind == BLOCKED for kind, _workload in found)}
                hopeless += [node for node in kept if node in stuck]
                avoidable = (
                    nodes
                    for trouble, nodes in troubles.items()
                    if trouble[0] in kinds and not any(trouble in alone[node] for node in nodes)
                )
                dropped = stuck or _to_drop(kept, avoidable)
                if not dropped:
                    break
                kept = [node for node in kept if node not in dropped]
        except Exhausted:
            self._give_up()
        return kept, hopeless

    def foresee(self, batch: Sequence[str]) -> Forecast:
        """Without going on from there."""
        return self._play(batch, keep=False)

    def play(self, batch: Sequence[str]) -> None:
        self.forecasts.append(self._play(batch, keep=True))
        self._alone = {}

    def _play(self, batch: Sequence[str], *, keep: bool) -> Forecast:
        nodes, found = [node for node in batch if node in self._drained], list[Forecast]()
        try:
            for world in self._worlds:
                cordoned = cordon(world, nodes)
                found.append(self._forecast(batch, world, drain(world, nodes, self._rules)))
                world.cordoned -= cordoned.difference(self._leaving if keep else ())
                if keep:
                    settle(world)
                    world.keep(nodes, steers=True)
                world.rewind()
        except Exhausted:
            self._give_up()
        blocking = [one for one in found if one.blocked]
        worst = next(iter(blocking or found), Forecast(tuple(batch)))
        return replace(worst, certain=len(blocking) in (0, len(found)))

    def _try(self, batch: Sequence[str]) -> Troubles:
        nodes, troubles = [node for node in batch if node in self._drained], Troubles()
        if not nodes:
            return troubles
        for world in self._worlds:
            cordoned = cordon(world, nodes)
            result = drain(world, nodes, self._rules)
            world.cordoned -= cordoned
            world.rewind()
            homes = grouped((member.workload, node) for member, node in result.came_from.items())
            found = {BLOCKED: [member.workload for member in result.held]}
            if world is self._worlds[0]:  # only a block is worth a smaller batch if it merely may happen
                found.update({PENDING: [one.workload for one in result.pending], NO_REPLICA: result.without_replica})
            troubles.update({(kind, name): list(dict.fromkeys(homes[name])) for kind in found for name in found[kind]})
        return troubles

    def _try_alone(self, node: str) -> Troubles:
        if node not in self._alone:
            self._alone[node] = self._try([node])
        return self._alone[node]

    def _forecast(self, batch: Sequence[str], world: World, result: Drained) -> Forecast:
        causes = grouped((result.came_from[one], self._why_held(world, one)) for one in result.held)
        for member in (one for one in result.pending if one.priority > self._lowest_priority):
            self.scene.note("preemption", member.workload)
        return Forecast(
            tuple(batch),
            {node: listing(dict.fromkeys(found), 3) for node, found in causes.items()},
            pending=list(_explained(world, result.pending)),
            without_replica=sorted(set(result.without_replica)),
            moves=sum(world.node_of.get(one) != node for one, node in result.came_from.items()),
            seconds=result.seconds,
        )

    def _why_held(self, world: World, member: Member) -> str:
        if objection := eviction.objection(member.pod, self._rules):
            return objection
        names = listing(budget.name for budget in member.budgets)
        if len(member.budgets) > 1:
            return f"{member.workload} is under several budgets ({names}), which the eviction API refuses"
        waits = any(member.budgets[0] in other.budgets for other in world.on[NOWHERE])
        why = "while another of its pods is Pending" if waits else "which allows no disruption"
        return f"{member.workload} is held by the budget {names}, {why}"

    def _give_up(self) -> None:
        self._worlds = []
        self.scene.note(f"the batches from number {len(self.forecasts) + 1} on, which would take too long")


def _to_drop(batch: Sequence[str], troubles: Iterator[list[str]]) -> set[str]:
    """The later half of each trouble's nodes. The first node always stays."""
    dropped: set[str] = set()
    for nodes in troubles:
        if dropped.isdisjoint(nodes):
            culprits = batch if nodes == [batch[0]] else nodes
            dropped.update(culprits[len(culprits) // 2 :])
    return dropped


def _explained(world: World, pending: Sequence[Member]) -> Iterator[str]:
    by_workload = list(grouped((member.workload, member) for member in pending).items())
    for workload, members in by_workload[:MOST_EXPLAINED]:
        causes = listing(f"{count} {cause}" for cause, count in world.why_nowhere(members[0]).most_common())
        yield f"{len(members)} of {workload} (nodes: {causes})"
    if rest := by_workload[MOST_EXPLAINED:]:
        yield f"{sum(len(members) for _workload, members in rest)} of {len(rest)} more workloads"
