"""How many nodes may be unavailable at once, and which nodes use that room."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from ....module_utils.cluster.checks import Domain
from ....module_utils.cluster.fleet import NodeState
from ....module_utils.errors import listing
from ....module_utils.text import grouped
from .settings import Settings

IN_THIS_BATCH = "in this batch"


@dataclass(eq=False)
class Limit:
    title: str
    most: int
    counts_running: bool  # it guards what runs on the nodes, such as etcd, which a cordon does not stop
    changing: int = 0
    only_batch: bool = False
    users: dict[str, str] = field(default_factory=dict)  # node, and why it counts

    def __str__(self) -> str:
        users = listing(f"{node} ({why})" for node, why in sorted(self.users.items()))
        return f"{self.title} allows {self.most} unavailable, used up by {users}"


class Room:
    """`offline` names the nodes that were NotReady before the run began."""

    def __init__(
        self, fleet: Mapping[str, NodeState], settings: Settings, domains: Iterable[Domain], offline: Collection[str]
    ) -> None:
        self._fleet = fleet
        self._limits: dict[str, list[Limit]] = {name: [] for name in fleet}
        # Both have only nodes that a rollout has begun. A node goes from the first to the second when it is taken.
        self._serving = {name for name, node in fleet.items() if node.serves_unproven}
        self._out = {name for name, node in fleet.items() if node.unfinished} - self._serving
        workers = [node for node in fleet.values() if node.worker]
        excused = () if settings.count_offline else offline
        counted = [node.name for node in workers if node.ready or node.unfinished or node.name not in excused]
        self.total = self._add("rollout_max_unavailable", settings.max_unavailable.of(len(workers)), counted)
        self._add("the control plane", 1, [node.name for node in fleet.values() if node.goes_alone], True)
        members = grouped((node.domain, node.name) for node in workers if node.domain)
        self.per_domain = {
            domain: self._add(f"rollout_max_per_domain in {domain}", settings.max_per_domain.of(len(names)), names)
            for domain, names in sorted(members.items())
        }
        for extra in domains:
            # Changing a lacking node takes nothing away. An unfinished one is expected back with what it lacks.
            idle = {name for name in extra.lacking if not fleet[name].unfinished}
            names = [name for name in extra.nodes - idle if name in fleet]
            limit = self._add(extra.name, extra.max_unavailable, names, extra.counts_running)
            limit.users.update({name: fleet[name].trouble or "without it" for name in idle})
            if extra.only_batch:
                limit.only_batch, limit.users = True, {}

    def likeness(self, name: str, drain: bool) -> object:
        """Nodes with the same likeness have room, or lack it, together."""
        node = self._fleet[name]
        serving = (node.serves_unproven, node.serves_unproven and drain)
        return tuple(self._limits[name]), self._is_paid_for(name, drain), node.cordoned, serving

    def blocker(self, name: str, drain: bool) -> Limit | None:
        if self._fleet[name].serves_unproven:
            return next((limit for limit in self._limits[name] if self._is_full_for_serving(limit, name, drain)), None)
        if self._is_paid_for(name, drain):
            return None
        return next((limit for limit in self._limits[name] if self._is_full(limit, name)), None)

    def take(self, name: str) -> None:
        self._serving.discard(name)
        self._out.add(name)
        for limit in self._limits[name]:
            limit.users.setdefault(name, IN_THIS_BATCH)
            limit.changing += 1

    def _is_paid_for(self, name: str, drain: bool) -> bool:
        """A node that is dead, or that a rollout has emptied or will not drain, can get no less available."""
        node = self._fleet[name]
        return not node.ready or (node.unfinished and (node.cordoned or not drain))

    def _is_full(self, limit: Limit, name: str) -> bool:
        if self._fleet[name].cordoned and not limit.counts_running:
            return limit.changing >= limit.most  # it is charged already, but its pods may well still run
        others = len(limit.users)
        if name in limit.users:
            others -= 1
        return others >= limit.most

    def _is_full_for_serving(self, limit: Limit, name: str, drain: bool) -> bool:
        """A run that has died may leave more nodes in their soak than the limit, so they do not hold each other up.

        One that is only verified again needs room all the same, since it is drained at once if it fails. As for any
        rollback, it does not wait for what others have taken out.
        """
        others = limit.users.keys() - self._serving - {name}
        if not drain:
            others &= self._out
        return len(others) >= limit.most

    def give_back(self, name: str, stays_out: bool = False) -> None:
        node = self._fleet[name]
        self._out.discard(name)
        for limit in self._limits[name]:
            limit.changing -= 1
            if stays_out and not limit.only_batch:
                limit.users[name] = "in maintenance"
            elif node.cordon_is_ours or limit.only_batch or not node.cordoned:
                limit.users.pop(name, None)

    def _add(self, title: str, most: int, members: Iterable[str], counts_running: bool = False) -> Limit:
        limit = Limit(title, most, counts_running)
        for name in members:
            self._limits[name].append(limit)
            if trouble := self._fleet[name].trouble:
                limit.users[name] = trouble
        return limit
