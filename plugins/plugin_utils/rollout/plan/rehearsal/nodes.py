"""The nodes of a rehearsal, and which of them a pod could use if they were empty."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from math import ceil

from .....module_utils.api.resources import labels_of, name_of
from .....module_utils.cluster.nodes import is_cordoned
from .....module_utils.schema import Json

CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
NAME = "metadata.name"  # kept among the labels, so that matchFields is one more expression
_FACTORS = {
    **{f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
    **{letter.strip(): Decimal(1000) ** power for power, letter in enumerate("num kMGTPE", -3)},
}

Choice = Sequence[Sequence[Json]]  # a node must match all expressions of one of these lists


@cache
def thousandths(quantity: str) -> int:
    number, suffix = re.findall(r"^(.*?)([KMGTPE]i|[numkMGTPE]?)$", quantity)[0]
    return ceil(Decimal(number) * _FACTORS[suffix] * 1000)


def amounts(quantities: Mapping[str, str] | None) -> dict[str, int]:
    return {name: thousandths(quantity) for name, quantity in (quantities or {}).items()}


def choice_of(node_selector: Json) -> Choice:
    """A term without expressions matches no node."""
    terms = node_selector.get("nodeSelectorTerms") or ()
    return list(filter(None, ([*term.get("matchExpressions", ()), *term.get("matchFields", ())] for term in terms)))


def tolerates(tolerations: Iterable[Json], taint: Json) -> bool:
    return any(
        one.get("effect", taint["effect"]) == taint["effect"]
        and one.get("key", taint["key"]) == taint["key"]
        and (one.get("operator") == "Exists" or one.get("value", "") == taint.get("value", ""))
        for one in tolerations
    )


@dataclass(frozen=True)
class Machine:
    name: str
    labels: Mapping[str, str]
    taints: Sequence[Json]  # those that keep a pod away, but for the cordon's
    allocatable: Mapping[str, int]
    cordoned: bool

    @classmethod
    def of(cls, node: Json) -> Machine:
        taints = node.get("spec", {}).get("taints") or ()
        return cls(
            name_of(node),
            {**labels_of(node), NAME: name_of(node)},
            [one for one in taints if one["effect"] != "PreferNoSchedule" and one["key"] != CORDON["key"]],
            amounts(node.get("status", {}).get("allocatable")),
            is_cordoned(node),
        )

    def is_in(self, choice: Choice) -> bool:
        return any(all(map(self._has, expressions)) for expressions in choice)

    def repels(self, tolerations: Sequence[Json]) -> str:
        return next((taint["key"] for taint in self.taints if not tolerates(tolerations, taint)), "")

    def _has(self, expression: Json) -> bool:
        value, operator, values = self.labels.get(expression["key"]), expression["operator"], expression.get("values")
        if operator in ("Gt", "Lt"):
            numbers = [int(one) for one in (value or "", *(values or ())) if re.fullmatch(r"-?[0-9]+", one)]
            return len(numbers) == 2 and (numbers[0] > numbers[1] if operator == "Gt" else numbers[0] < numbers[1])
        return (value in values if values else value is not None) == (operator in ("In", "Exists"))


class Machines:
    def __init__(self, machines: Iterable[Machine]) -> None:
        self.by_name = {machine.name: machine for machine in machines}
        self._by_label: dict[tuple[str, str], list[str]] = {}
        self._answers: dict[str, dict[str, str]] = {}
        for machine in self.by_name.values():
            for label in machine.labels.items():
                self._by_label.setdefault(label, []).append(machine.name)

    def select(
        self, choices: Sequence[Choice], tolerations: Sequence[Json] | None, key: str = NAME
    ) -> Mapping[str, str]:
        """Each node that is in all choices and has the label `key`, with its value. No tolerations ignores taints."""
        question = repr((choices, tolerations, key))
        if question not in self._answers:
            fewest = min((self._narrowed(choice) for choice in choices), key=len, default=self.by_name)
            self._answers[question] = {
                machine.name: machine.labels[key]
                for machine in map(self.by_name.__getitem__, fewest)
                if key in machine.labels
                and all(map(machine.is_in, choices))
                and (tolerations is None or not machine.repels(tolerations))
            }
        return self._answers[question]

    def _narrowed(self, choice: Choice) -> Sequence[str] | Mapping[str, Machine]:
        """Every local volume has a choice of its own, and must not cost a look at each node."""
        named = [next((one for one in expressions if one["operator"] == "In"), {}) for expressions in choice]
        if not all(named):
            return self.by_name
        return [
            name for one in named for value in one["values"] for name in self._by_label.get((one["key"], value), ())
        ]
