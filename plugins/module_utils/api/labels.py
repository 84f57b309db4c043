"""Label syntax and label selectors, as Kubernetes defines them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, Generic, TypeVar

from ..errors import Failure
from ..schema import TEXT, Json, list_of, map_of, object_of, text

T = TypeVar("T")
NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
DNS_SUBDOMAIN = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*"
NAME_RULE = "at most 63 letters, digits, '-', '_' or '.', and begin and end with a letter or digit"
OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")

_EXPRESSION = object_of("key", "operator", key=TEXT, operator=TEXT, values=list_of(TEXT))
SELECTOR_SCHEMA = object_of(matchLabels=map_of(TEXT), matchExpressions=list_of(_EXPRESSION))


def label_key(key: Any, where: str) -> str:
    key = text(key, where)
    prefix, slash, name = key.rpartition("/")
    if slash and (len(prefix) > 253 or not re.fullmatch(DNS_SUBDOMAIN, prefix)):
        raise Failure(
            f"{where}: the prefix of the label key {key!r} must be a lower-case DNS name, such as example.com."
        )
    if not re.fullmatch(NAME, name):
        raise Failure(f"{where}: the label key {key!r} must have {NAME_RULE}.")
    return key


def label_changes(labels: Mapping[Any, Any]) -> dict[str, str | None]:
    """Valid labels from what a user typed. None asks for removal."""
    changes: dict[str, str | None] = {}
    for key, given in labels.items():
        value = None if given is None else text(given, f"The value of the label {key}")
        if value and not re.fullmatch(NAME, value):
            raise Failure(f"The value {value!r} of the label {key} must be empty or have {NAME_RULE}.")
        changes[label_key(key, "labels")] = value
    return changes


class Selector:
    """A LabelSelector. An empty one matches everything. Operators may be in any letter case."""

    def __init__(self, selector: Json | None, where: str) -> None:
        selector = selector or {}
        if unknown := sorted(set(selector) - set(SELECTOR_SCHEMA["properties"])):
            raise Failure(f"{where} has the unknown field {unknown[0]!r}. Put labels under matchLabels.")
        self._terms = [(key, "In", [value]) for key, value in (selector.get("matchLabels") or {}).items()]
        self._terms += [_term(expression, where) for expression in selector.get("matchExpressions") or []]

    @property
    def alternatives(self) -> list[list[tuple[str, str]]]:
        """Whatever matches has one label of each of these lists."""
        return [[(key, value) for value in values] for key, operator, values in self._terms if operator == "In"]

    def matches(self, labels: Mapping[str, str]) -> bool:
        return next(self.objections(labels), None) is None

    def objections(self, labels: Mapping[str, str]) -> Iterator[str]:
        """Why the labels do not match, a term at a time."""
        for key, operator, values in self._terms:
            found = labels.get(key) in values if values else key in labels
            if found != (operator in ("In", "Exists")):
                has = f"its label {key} is {labels[key]!r}" if key in labels else f"it has no label {key}"
                if operator == "In":
                    yield f"{has}, and the selector wants {' or '.join(map(repr, values))}"
                else:
                    yield f"{has}, which the selector {'wants' if operator == 'Exists' else 'excludes'}"


class SelectorIndex(Generic[T]):
    """Finds the few of many selectors that match some labels, without trying all."""

    def __init__(self) -> None:
        self._by_label: dict[tuple[str, str] | None, list[tuple[Selector, T]]] = {}

    def add(self, selector: Selector, item: T) -> None:
        def crowding(labels: list[tuple[str, str]]) -> int:
            return sum(len(self._by_label.get(label, ())) for label in labels)

        for label in set(min(selector.alternatives, key=crowding, default=[])) or (None,):
            self._by_label.setdefault(label, []).append((selector, item))

    def find(self, labels: Mapping[str, str]) -> list[T]:
        candidates = (entry for label in (None, *labels.items()) for entry in self._by_label.get(label, ()))
        return [item for selector, item in candidates if selector.matches(labels)]


def _term(expression: Json, where: str) -> tuple[str, str, list[str]]:
    key, given, values = expression["key"], expression["operator"], expression.get("values") or []
    operator = next((known for known in OPERATORS if known.lower() == given.lower()), None)
    if not operator:
        raise Failure(f"{where}: {given!r} is no selector operator. Use one of {', '.join(OPERATORS)}.")
    if bool(values) != (operator in ("In", "NotIn")):
        raise Failure(f"{where}: the operator {operator} on {key} {'takes no' if values else 'needs'} values.")
    return key, operator, values
