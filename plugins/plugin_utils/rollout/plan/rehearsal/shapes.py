"""What a pod asks of its node and of its neighbours. The pods of a workload share one shape."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from .....module_utils.api.labels import Selector, SelectorIndex
from .....module_utils.api.resources import labels_of
from .....module_utils.cluster.pods import demand
from .....module_utils.schema import Json
from .nodes import CORDON, Choice, Machines, amounts, choice_of, tolerates

HARD = "requiredDuringSchedulingIgnoredDuringExecution"
WHOLE = 1000  # of a node's pods, or of a port
PORT = "host port "  # a resource of which every node has one
NAMESPACE_LABEL = "kubernetes.io/metadata.name"
_FIELDS = ("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "overhead", "resources")
_FIELDS_OF_CONTAINERS = ("resources", "ports", "restartPolicy")


@dataclass(eq=False)
class Term:
    """Pods that are counted in each domain, such as a zone."""

    conditions: Sequence[tuple[Selector, Sequence[Selector]]]  # each for the pod's labels, and for its namespace's
    domain_of: Mapping[str, str]  # by node

    def matches(self, namespace: str, labels: Mapping[str, str]) -> bool:
        return all(
            selector.matches(labels) and any(one.matches({NAMESPACE_LABEL: namespace}) for one in namespaces)
            for selector, namespaces in self.conditions
        )


@dataclass(frozen=True)
class Spread:
    term: Term
    most_skew: int
    least_domains: int
    sizes: Mapping[str, int]  # nodes in each domain
    heeds_cordons: bool


@dataclass(eq=False)
class Shape:
    requests: Mapping[str, int]
    choices: Sequence[Choice] = ()
    tolerations: Sequence[Json] = ()
    ignores_cordons: bool = False
    together: Sequence[Term] = ()
    apart: Sequence[Term] = ()
    spreads: Sequence[Spread] = ()
    unmodelled: list[str] = field(default_factory=list)


class Shapes:
    def __init__(self, machines: Machines) -> None:
        self._machines, self._index = machines, SelectorIndex[Term]()
        self._shapes: dict[str, Shape] = {}
        self._terms: dict[str, Term] = {}
        self._sizes: dict[int, Counter[str]] = {}

    def of(self, pod: Json, *, moves: bool) -> Shape:
        """Of a pod that stays, only what it takes and whom it keeps away matters."""
        spec, namespace = pod["spec"], pod["metadata"]["namespace"]
        if not moves:
            own = {"affinity": {"podAntiAffinity": spec.get("affinity", {}).get("podAntiAffinity", {})}}
            spec = {**spec, **own, "nodeSelector": {}, "topologySpreadConstraints": ()}
        containers: Sequence[Json] = (*spec.get("initContainers", ()), {}, *spec["containers"])
        spreads = [_keyed(one, labels_of(pod)) for one in spec.get("topologySpreadConstraints", ())]
        parts = [[one.get(name) for name in _FIELDS_OF_CONTAINERS] for one in containers]
        key = repr((namespace, [spec.get(name) for name in _FIELDS], parts, spreads))
        if key not in self._shapes:
            self._shapes[key] = self._shape(spec, namespace, spreads)
        return self._shapes[key]

    def terms_matching(self, namespace: str, labels: Mapping[str, str]) -> tuple[Term, ...]:
        """Once all shapes are known."""
        found = self._index.find({**labels, NAMESPACE_LABEL: namespace}) if self._terms else ()
        return tuple(term for term in found if term.matches(namespace, labels))

    def _shape(self, spec: Json, namespace: str, spreads: Sequence[Json]) -> Shape:
        affinity, tolerations = spec.get("affinity", {}), spec.get("tolerations", ())
        choices = [choice_of(one) for one in filter(None, [affinity.get("nodeAffinity", {}).get(HARD)])]
        if labels := spec.get("nodeSelector"):
            choices.append([[{"key": key, "operator": "In", "values": [value]} for key, value in labels.items()]])
        together, apart = (affinity.get(kind, {}).get(HARD, ()) for kind in ("podAffinity", "podAntiAffinity"))
        shape = Shape(_requests(spec), choices, tolerations, tolerates(tolerations, CORDON))
        # The scheduler counts only the pods that match every affinity term.
        shape.together = [self._term(together, namespace, one["topologyKey"]) for one in together]
        shape.apart = [self._term([one], namespace, one["topologyKey"]) for one in apart]
        hard = [one for one in spreads if one["whenUnsatisfiable"] == "DoNotSchedule"]
        keyed: Choice = [[{"key": one["topologyKey"], "operator": "Exists"} for one in hard]]
        shape.spreads = [self._spread(one, namespace, shape, keyed) for one in hard]
        selectors = (one.get("namespaceSelector") or {} for one in (*together, *apart))
        if any(one.get("matchExpressions") or {*one.get("matchLabels", ())} - {NAMESPACE_LABEL} for one in selectors):
            shape.unmodelled.append("affinity by the labels of namespaces")
        return shape

    def _spread(self, given: Json, namespace: str, shape: Shape, keyed: Choice) -> Spread:
        heeds_taints = given.get("nodeTaintsPolicy") == "Honor"
        choices = [keyed, *(shape.choices if given.get("nodeAffinityPolicy") != "Ignore" else ())]
        term = self._term(
            [given], namespace, given["topologyKey"], choices, shape.tolerations if heeds_taints else None
        )
        if id(term.domain_of) not in self._sizes:
            self._sizes[id(term.domain_of)] = Counter(term.domain_of.values())
        sizes, heeds_cordons = self._sizes[id(term.domain_of)], heeds_taints and not shape.ignores_cordons
        return Spread(term, given["maxSkew"], given.get("minDomains", 1), sizes, heeds_cordons)

    def _term(
        self,
        given: Sequence[Json],
        namespace: str,
        key: str,
        choices: Sequence[Choice] = (),
        tolerations: Sequence[Json] | None = None,
    ) -> Term:
        name = repr((given, namespace, key, choices, tolerations))
        if name not in self._terms:
            conditions = [(_selector(one.get("labelSelector")), [*_namespaces(one, namespace)]) for one in given]
            term = self._terms[name] = Term(conditions, self._machines.select(choices, tolerations, key))
            selector = given[0].get("labelSelector")
            if selector is not None and not {"namespaces", "namespaceSelector"} & given[0].keys():
                selector = {**selector, "matchLabels": {NAMESPACE_LABEL: namespace, **selector.get("matchLabels", {})}}
            self._index.add(_selector(selector), term)
        return self._terms[name]


def _selector(given: Json | None) -> Selector:
    """None matches nothing."""
    return Selector({"matchLabels": {"": ""}} if given is None else given, "A pod's selector")


def _namespaces(term: Json, own: str) -> Iterator[Selector]:
    if "namespaceSelector" in term:
        yield _selector(term["namespaceSelector"])
    for name in term.get("namespaces") or (() if "namespaceSelector" in term else [own]):
        yield _selector({"matchLabels": {NAMESPACE_LABEL: name}})


def _keyed(spread: Json, labels: Mapping[str, str]) -> Json:
    own = {key: labels[key] for key in spread.get("matchLabelKeys", ()) if key in labels}
    if not own or "labelSelector" not in spread:
        return spread
    selector = spread["labelSelector"]
    return {**spread, "labelSelector": {**selector, "matchLabels": {**selector.get("matchLabels", {}), **own}}}


def _requests(spec: Json) -> dict[str, int]:
    def of(part: Json) -> Counter[str]:
        return Counter(amounts(part.get("resources", {}).get("requests")))

    total = Counter({**demand(spec, of), **of(spec)}) + Counter(amounts(spec.get("overhead")))
    sidecars = (one for one in spec.get("initContainers", ()) if one.get("restartPolicy") == "Always")
    for port in (port for one in (*sidecars, *spec["containers"]) for port in one.get("ports", ())):
        if port.get("hostPort"):
            name, address = f"{PORT}{port['hostPort']}/{port.get('protocol', 'TCP')}", port.get("hostIP", "0.0.0.0")
            total.update({name: WHOLE} if address == "0.0.0.0" else {name: 1, f"{name} on {address}": WHOLE})
    return {**total, "pods": WHOLE}
