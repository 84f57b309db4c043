"""A network's node selector: a label selector with the operator's additions Gt, Lt and '!'."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ..api.labels import Selector
from ..errors import Failure
from ..schema import Json

_NUMBER = re.compile(r"-?[0-9]{1,19}")
_SIGNS = {"gt": 1, "lt": -1}


class NodeSelector:
    def __init__(self, selector: Json | None, where: str) -> None:
        selector = selector or {}
        self._bounds = []
        standard = []
        for expression in selector.get("matchExpressions") or []:
            key, operator, values = expression["key"], expression["operator"], expression.get("values") or []
            if operator.lower() not in _SIGNS:
                standard.append({**expression, "operator": "DoesNotExist"} if operator == "!" else expression)
            elif len(values) == 1 and _NUMBER.fullmatch(values[0]):
                self._bounds.append((key, _SIGNS[operator.lower()], int(values[0])))
            else:
                raise Failure(f"{where}: the operator {operator} on {key} takes one whole number.")
        self._standard = Selector({**selector, "matchExpressions": standard}, where)

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self._standard.matches(labels) and all(
            _NUMBER.fullmatch(labels.get(key, "")) and (int(labels[key]) - bound) * sign > 0
            for key, sign, bound in self._bounds
        )
