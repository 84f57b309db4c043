"""Where each pod of a scene is, and where the scheduler's filters would let it go. Every move can be taken back."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from random import Random

from .scene import Member, Scene
from .shapes import PORT, WHOLE, Spread, Term

NOWHERE, ELSEWHERE = "", "/"  # pending, and running where the model cannot tell
FEW_NODES = 100  # up to here the scheduler scores them all
GUESSES = 12  # in a larger cluster, before each node is tried in turn
CORDONED = "cordoned"


class Exhausted(Exception):
    """The rehearsal would take too long."""


def _unlisted_capacity(resource: str) -> int:
    """A node has each host port once, and none of any other resource that it does not list."""
    return WHOLE if resource.startswith(PORT) else 0


class Effort:
    def __init__(self, looks: int) -> None:
        self._left = looks

    def spend(self, looks: int) -> None:
        self._left -= looks
        if self._left < 0:
            raise Exhausted


class World:
    def __init__(self, scene: Scene, awaiting: Collection[str], seed: int, effort: Effort) -> None:
        """The scheduler breaks ties by chance, so worlds of different seeds place pods differently."""
        self.chance, self._noise, self._effort = Random(seed), min(seed, 4) / 8, effort
        self._machines = machines = scene.machines
        self.cordoned = {name for name, machine in machines.by_name.items() if machine.cordoned}
        self.node_of: dict[Member, str] = {}
        self.on: dict[str, dict[Member, None]] = {name: {} for name in (NOWHERE, ELSEWHERE, *machines.by_name)}
        self.serving: Counter[object] = Counter()  # Ready pods, by budget and by workload
        self._free = {name: dict(machine.allocatable) for name, machine in machines.by_name.items()}
        self._counted: dict[Term, Counter[str]] = defaultdict(Counter)  # by domain
        self._repelling: dict[Term, Counter[str]] = defaultdict(Counter)  # the pods that have this anti-affinity
        self._allowed: dict[object, tuple[Mapping[str, str], Sequence[str]]] = {}
        self._lists: dict[int, Sequence[str]] = {}
        self._shunned: set[str] = set()
        self._awaiting, self._preferred = set(awaiting), [name for name in machines.by_name if name not in awaiting]
        self._moves: list[tuple[Member, str | None]] = []
        for member in scene.members:
            self._enter(member, member.pod.node, 1)

    def move(self, member: Member, node: str | None) -> None:
        """None ends it for good."""
        self._moves.append((member, self.node_of.get(member)))
        self._put(member, node)

    def rewind(self) -> None:
        while self._moves:
            self._put(*self._moves.pop())

    def keep(self, changed: Collection[str], *, steers: bool) -> None:
        """From the first changed node on, the rollout steers pods away from the nodes that still wait."""
        self._moves, self._shunned = [], self._awaiting if steers else set()
        self._preferred += [name for name in changed if name in self._awaiting]
        self._awaiting.difference_update(changed)

    def place_for(self, member: Member) -> str:
        allowed, names = self._nodes_for(member)
        obstacle = self._obstacles(member)
        if len(names) <= FEW_NODES:
            self._effort.spend(len(names))
            fitting = [name for name in names if not obstacle(name)]
            return max(fitting, key=lambda name: self._score(member, name), default=NOWHERE)
        for looks, name in enumerate(self._search(names), 1):  # noqa: B007
            if name in allowed and not obstacle(name):
                break
        else:
            name = NOWHERE
        self._effort.spend(looks)
        return name

    def why_nowhere(self, member: Member) -> Counter[str]:
        """How many nodes each cause rules out."""
        shape, obstacle = member.shape, self._obstacles(member)
        self._effort.spend(3 * len(self._machines.by_name))
        causes: Counter[str] = Counter()
        for name, machine in self._machines.by_name.items():
            if name in self.cordoned and not shape.ignores_cordons:
                causes[CORDONED] += 1
            elif taint := machine.repels(shape.tolerations):
                causes[f"with the taint {taint}"] += 1
            elif not all(map(machine.is_in, shape.choices)):
                causes["outside its node selector or affinity"] += 1
            elif not all(map(machine.is_in, member.volumes)):
                causes["out of its volume's reach"] += 1
            elif found := obstacle(name):
                causes[found] += 1
        return causes

    def _search(self, names: Sequence[str]) -> Iterator[str]:
        draw = self.chance.random
        for some in (self._preferred, names) if self._shunned and self._preferred else (names,):
            for _guess in range(GUESSES):
                yield some[int(draw() * len(some))]
        start = int(draw() * len(names))
        yield from itertools.chain(itertools.islice(names, start, None), itertools.islice(names, start))

    def _nodes_for(self, member: Member) -> tuple[Mapping[str, str], Sequence[str]]:
        key, shape = member if member.volumes else member.shape, member.shape
        if key not in self._allowed:
            allowed = self._machines.select([*member.volumes, *shape.choices], shape.tolerations)
            if id(allowed) not in self._lists:
                self._effort.spend(len(allowed))
                self._lists[id(allowed)] = list(allowed)
            self._allowed[key] = allowed, self._lists[id(allowed)]
        return self._allowed[key]

    def _obstacles(self, member: Member) -> Callable[[str], str]:
        shape, counted = member.shape, self._counted
        cordoned = () if shape.ignores_cordons else self.cordoned
        shunned = [(term.domain_of, counted[term]) for term in shape.apart]
        shunned += [(term.domain_of, self._repelling[term]) for term in member.terms if self._repelling.get(term)]
        # The first of a group that wants to be together may go anywhere.
        first = all(term in member.terms and not counted[term] for term in shape.together)
        spreads = [(one.term.domain_of, *self._most_in_a_domain(member, one)) for one in shape.spreads]

        def obstacle(node: str) -> str:
            if node in cordoned:
                return CORDONED
            free = self._free[node]
            for name, amount in shape.requests.items():
                available = free[name] if name in free else _unlisted_capacity(name)
                if available < amount:
                    return "full of pods" if name == "pods" else f"without free {name}"
            for domain_of, counts, most in spreads:
                if node not in domain_of or counts[domain_of[node]] > most:
                    return "ruled out by its topology spread"
            for term in shape.together:
                if node not in term.domain_of or not (first or counted[term][term.domain_of[node]]):
                    return "ruled out by its pod affinity"
            for domain_of, counts in shunned:
                if domain_of.get(node) in counts:
                    return "ruled out by pod anti-affinity"
            return ""

        return obstacle

    def _most_in_a_domain(self, member: Member, spread: Spread) -> tuple[Counter[str], int]:
        """Return the number of pods in each domain, and the most that a domain may have if it is to take `member`."""
        term, domains = spread.term, len(spread.sizes)
        counts = self._counted[term]
        if spread.heeds_cordons:
            away = [name for name in self.cordoned if name in term.domain_of]
            self._effort.spend(len(away) + len(counts))
            counts = counts - Counter(term.domain_of[at] for at in away for one in self.on[at] if term in one.terms)
            domains -= sum(
                spread.sizes[it] == count for it, count in Counter(map(term.domain_of.__getitem__, away)).items()
            )
        least = min(counts.values()) if len(counts) == domains >= spread.least_domains else 0
        most = least + spread.most_skew
        if term in member.terms:
            most -= 1  # The pod counts towards its own spread.
        return counts, most

    def _score(self, member: Member, node: str) -> float:
        """Score a node roughly as the scheduler does: it prefers no taint, few of the pod's own kind, and much room."""
        free, whole = self._free[node], self._machines.by_name[node].allocatable
        room = sum(
            (free[it] - member.shape.requests.get(it, 0)) / whole[it] for it in ("cpu", "memory") if whole.get(it)
        )
        siblings = sum(other.workload == member.workload for other in self.on[node])
        taint_penalty = 3 if node in self._shunned else 0
        return room / 2 - siblings / 3 - taint_penalty + self._noise * self.chance.random()

    def _put(self, member: Member, node: str | None) -> None:
        if member in self.node_of:
            self._enter(member, self.node_of[member], -1)
        if node is not None:
            self._enter(member, node, 1)

    def _enter(self, member: Member, node: str, count: int) -> None:
        """Put a pod on a node if `count` is 1, or take it off if `count` is -1."""
        if count > 0:
            self.node_of[member], self.on[node][member] = node, None
        else:
            del self.node_of[member], self.on[node][member]
        if node == NOWHERE:
            return
        free = self._free.get(node, {})
        for name, amount in member.shape.requests.items():
            available = free[name] if name in free else _unlisted_capacity(name)
            free[name] = available - count * amount
        for terms, tallies in ((member.terms, self._counted), (member.shape.apart, self._repelling)):
            for term in terms:
                domain = term.domain_of.get(node)
                if domain is not None:
                    tallies[term][domain] += count
                    if not tallies[term][domain]:
                        del tallies[term][domain]
        if member.healthy:
            for key in (member.workload, *member.budgets):
                self.serving[key] += count
