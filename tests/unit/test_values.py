import datetime

import pytest

from plugins.module_utils.api.connection import Connection, choose
from plugins.module_utils.api.labels import SELECTOR_SCHEMA, Selector
from plugins.module_utils.errors import Failure
from plugins.module_utils.schema import coerce
from plugins.module_utils.text import table

AWX = {
    "K8S_AUTH_HOST": "https://awx",
    "K8S_AUTH_API_KEY": "t",
    "K8S_AUTH_VERIFY_SSL": "True",
    "K8S_AUTH_SSL_CA_CERT": "/ca",
}


@pytest.mark.parametrize(
    ("arguments", "inherited", "expected"),
    [
        ({}, None, Connection(host="https://awx", api_key="t", validate_certs=True, ca_cert="/ca")),
        ({}, Connection(context="east"), Connection(context="east")),
        ({"api_key": "own"}, Connection(context="east"), Connection(context="east", api_key="own")),
        ({"kubeconfig": "/k"}, Connection(context="east"), Connection(kubeconfig="/k")),
    ],
)
def test_own_arguments_then_the_inventory_then_the_environment(arguments, inherited, expected):
    assert choose(arguments, AWX, inherited) == expected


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


def test_a_table_cell_cannot_fake_a_line_or_move_the_cursor():
    assert table(["A", "B"], [["x\ny\x1b[2J", None]]) == ["A        B", "x y [2J  -"]
