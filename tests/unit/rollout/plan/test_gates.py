from datetime import UTC, datetime

import pytest

from plugins.module_utils.errors import Failure
from plugins.plugin_utils.rollout.plan import gates
from plugins.plugin_utils.rollout.plan.presets import POSTGRES_HEALTHY, PRESETS
from plugins.plugin_utils.rollout.plan.settings import read_settings

SERVER = {"url": "https://prometheus.example.com/"}
QUERY = {**SERVER, "query": "errors"}
NODE = {"api_version": "v1", "kind": "Node"}
NOON = datetime(2027, 1, 1, 12, tzinfo=UTC)


def settings_with(**gate):
    return read_settings({"rollout_gates": [{"name": "mine", **gate}]})


@pytest.mark.parametrize(
    ("gate", "cause"),
    [
        ({}, "must have one of prometheus, alerts, object, preset, and has none"),
        ({"preset": "ceph"}, "one of rook_ceph, longhorn, cloudnative_pg"),
        ({"prometheus": QUERY}, "needs min or max, or else compare"),
        ({"prometheus": {**QUERY, "maximum": 1}}, "unknown field maximum"),
        ({"prometheus": {**QUERY, "max": "0,01"}}, "must be a number"),
        ({"prometheus": {**QUERY, "max": "nan"}}, "must be a number"),
        ({"prometheus": {**QUERY, "compare": {"margin": "-5%"}}}, "negative"),
        ({"alerts": {"url": "https://me:s3cret@example.com"}}, "A login goes into token"),
        ({"alerts": {"url": "file:///etc/passwd"}}, "a server's address"),
        ({"alerts": {"url": "http://example.com", "token": "Bearer s3cret"}}, "Give the token alone"),
        ({"alerts": {**SERVER, "headers": "X-Key: s3cret"}}, "must give each name a value"),
        ({"alerts": {**SERVER, "headers": {"X-Key:s3cret": None}}}, "must give each name a value"),
        ({"alerts": {**SERVER, "headers": ["X-Key: s3cret"]}}, "must be a mapping"),
        ({"alerts": {**SERVER, "headers": {"X-Key s3cret": "a"}}}, "a name that no header has"),
        ({"alerts": {**SERVER, "headers": {"X-Key": "s3cret\nand more"}}}, "X-Key is empty, or has a line break"),
        ({"alerts": {**SERVER, "token": "a", "headers": {"authorization": "s3cret"}}}, "Keep one of them"),
        ({"object": NODE}, "needs a condition"),
        ({"object": {**NODE, "kind": "Secret", "field": "data.key", "equals": "x"}}, "names a Secret"),
    ],
)
def test_a_bad_gate_is_refused_by_name_and_without_its_secret(gate, cause):
    with pytest.raises(Failure, match=rf"rollout_gates\[0\] \(mine\).*{cause}") as refusal:
        settings_with(**gate)
    assert "s3cret" not in str(refusal.value)


def test_headers_are_hidden_where_the_settings_are_shown():
    settings = settings_with(prometheus={**QUERY, "max": 1, "headers": {"X-Scope-OrgID": "s3cret"}})
    assert "s3cret" not in str(settings.shown())


def test_every_series_must_be_within_the_bounds():
    samples = [({"job": "web"}, 0.5), ({"job": "db"}, 0.01), ({}, float("-inf"))]
    assert (
        gates.out_of_bounds({"min": 0, "max": 0.01}, samples)
        == "{job=web} is 0.5, over 0.01, the value is -inf, under 0"
    )


@pytest.mark.parametrize(
    ("compare", "own", "lag", "is_worse"),
    [
        ({"margin": "20%"}, 119, 0, False),
        ({"margin": "20 %"}, 121, 0, True),
        ({"margin": "20%"}, 160, 50, False),
        ({"margin": 5}, 10, 0, False),
        ({"margin": 5, "worse": "lower"}, 94, 0, True),
    ],
)
def test_a_node_is_compared_with_the_unchanged_ones_and_with_its_own_past(compare, own, lag, is_worse):
    compare = settings_with(prometheus={**QUERY, "compare": compare}).gates[0]["prometheus"]["compare"]
    series = {"new:9100": own, "done": 500, "x": 90, "y": 100, "z": 900}
    values = gates.by_node(compare, [({"node": node}, value) for node, value in series.items()])
    peers = gates.peers_value(values, ["new"], ["new", "done"])
    assert bool(gates.worse_than_peers(compare, values["new"], peers, lag)) == is_worse


def test_the_last_batch_is_compared_with_the_nodes_that_have_passed():
    assert gates.peers_value({"last": 9, "done": 1}, ["last"], ["last", "done"]) == 1


def test_a_condition_about_an_earlier_generation_does_not_count():
    wanted = settings_with(object={**NODE, "condition": "Ready"}).gates[0]["object"]
    status = {"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}
    assert not gates.unfit(wanted, {"metadata": {"generation": 1}, "status": status})
    assert "earlier version" in gates.unfit(wanted, {"metadata": {"generation": 2}, "status": status})
    assert "missing" in gates.unfit(wanted, {"metadata": {}})


@pytest.mark.parametrize(
    ("preset", "status", "cause"),
    [
        ("rook_ceph", {"ceph": {"health": "HEALTH_OK", "lastChecked": "2027-01-01T12:00:30Z"}}, ""),
        (
            "rook_ceph",
            {"ceph": {"health": "HEALTH_OK", "lastChecked": "2027-01-01T11:59:30Z"}},
            "Rook has not checked it since 12:00:00 UTC",
        ),
        ("rook_ceph", {"ceph": {"health": "HEALTH_WARN", "details": {"OSD_DOWN": {}}}}, "it has HEALTH_WARN OSD_DOWN"),
        ("rook_ceph", None, "it has no health"),
        ("longhorn", {"state": "detached", "robustness": "unknown"}, ""),
        ("longhorn", {"state": "detached", "robustness": "faulted"}, "it is faulted"),
        ("longhorn", {"state": "attached", "robustness": "degraded"}, "it is degraded"),
        ("cloudnative_pg", {"phase": POSTGRES_HEALTHY, "readyInstances": 3}, ""),
        ("cloudnative_pg", {"phase": POSTGRES_HEALTHY, "readyInstances": 2}, "2 of its 3 instances are ready"),
        ("cloudnative_pg", {"phase": "Failing over", "readyInstances": 3}, "its phase is Failing over"),
    ],
)
def test_the_presets(preset, status, cause):
    assert PRESETS[preset].unfit({"metadata": {}, "spec": {"instances": 3}, "status": status}, NOON) == cause
