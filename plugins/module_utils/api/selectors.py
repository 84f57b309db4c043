"""A LabelSelector that a user gives to a module, which then writes it into an object."""

from __future__ import annotations

from ..errors import Failure
from ..schema import Json, coerce
from .labels import OPERATORS, SELECTOR_SCHEMA, Selector, label_changes

_SPELLING = {operator.lower(): operator for operator in OPERATORS}


def canonical(given: Json, where: str) -> Json:
    """As a controller needs it. A CRD takes any operator and any label, and its object would then wait for ever."""
    selector = coerce(given, SELECTOR_SCHEMA, where)
    Selector(selector, where)
    # Dropping a term would widen the selector, perhaps to everything.
    for key, value in (*given.items(), *(given.get("matchLabels") or {}).items()):
        if value is None:
            raise Failure(f"{where}: {key} has no value. Give it one, or leave it out.")
    label_changes(selector.get("matchLabels", {}))
    for expression in selector.get("matchExpressions", []):
        expression["operator"] = _SPELLING[expression["operator"].lower()]
        for value in expression.get("values") or [""]:
            label_changes({expression["key"]: value})
    return {key: value for key, value in selector.items() if value}


def as_text(given: Json, where: str) -> str:
    """As a query takes it. A mapping without a LabelSelector's fields is one of labels."""
    selector = canonical(given if given.keys() & SELECTOR_SCHEMA["properties"] else {"matchLabels": given}, where)
    forms = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}
    terms = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
    for one in selector.get("matchExpressions", ()):
        terms.append(forms[one["operator"]].format(one["key"], ",".join(one.get("values", ()))))
    if not terms:
        raise Failure(f"{where} has an empty selector, which matches everything. Give it a label.")
    return ",".join(terms)


def keys_of(selector: Json) -> list[str]:
    return [*(selector.get("matchLabels") or ()), *(one["key"] for one in selector.get("matchExpressions") or ())]
