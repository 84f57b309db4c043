import datetime

import pytest

from plugins.module_utils.api.labels import SELECTOR_SCHEMA, Selector
from plugins.module_utils.errors import Failure
from plugins.module_utils.schema import coerce


def test_a_selector_as_typed():
    typed = {
        "matchLabels": {"gpu": True, "since": datetime.date(2026, 1, 2), "gone": None},
        "matchExpressions": {"key": "rack", "operator": "in", "values": [7]},
    }
    assert coerce(typed, SELECTOR_SCHEMA, "s", partial=True) == {
        "matchLabels": {"gpu": "true", "since": "2026-01-02", "gone": None},
        "matchExpressions": [{"key": "rack", "operator": "in", "values": ["7"]}],
    }


@pytest.mark.parametrize(
    ("operator", "values", "matched"),
    [
        ("in", ["1"], ["1"]),
        ("In", ["1", "2"], ["1", "2"]),
        ("NotIn", ["1"], ["2", None]),
        ("Exists", [], ["1", "2"]),
        ("DoesNotExist", [], [None]),
    ],
)
def test_selector_operators(operator, values, matched):
    selector = Selector({"matchExpressions": [{"key": "k", "operator": operator, "values": values}]}, "s")
    assert [value for value in ("1", "2", None) if selector.matches({"k": value} if value else {})] == matched


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        ({"matchExpressions": [{"key": "k", "operator": "Near"}]}, "'Near' is no selector operator"),
        ({"matchExpressions": [{"key": "k", "operator": "In"}]}, "needs values"),
        ({"rack": "7"}, "Put labels under matchLabels"),
    ],
)
def test_a_wrong_selector_never_matches_silently(selector, message):
    with pytest.raises(Failure, match=message):
        Selector(selector, "s")
