from dataclasses import fields

import pytest

from plugins.module_utils.errors import Failure
from plugins.plugin_utils.rollout.plan import approval
from plugins.plugin_utils.rollout.plan.run import Run
from plugins.plugin_utils.rollout.plan.settings import Settings, read_settings

QUERY = {"url": "https://prometheus.example.com", "query": "errors", "max": 1}
ANOTHER = {
    "retires": ["pods"],
    "control_plane": True,
    "control_plane_order": "first",
    "serial": 2,
    "max_unavailable": 2,
    "topology_key": "rack",
    "max_per_domain": 2,
    "count_offline": False,
    "max_failures": 1,
    "on_unreachable": "skip",
    "on_failure": "leave",
    "drain": "never",
    "drain_ignore_daemonsets": False,
    "drain_ignore_mirror_pods": False,
    "drain_delete_emptydir_data": True,
    "drain_evict_bare_pods": True,
    "drain_grace_period": 0,
    "drain_heed_requests": True,
    "protected_pods": "app=db",
    "rehearsal": "off",
    "gates": [{"name": "errors", "prometheus": QUERY}],
    "windows": [{"start": "01:00", "end": "02:00"}],
    "freezes": [{"start": "2027-12-20", "end": "2028-01-02"}],
    "confirm_seconds": 9999,
    "skip_checks": "units",
    "probe_pod": {"containers": []},
    "devices": False,
    "soak_seconds": 0,
    "unattended": True,
    "allow_removal": True,
    "undo": "role",
    "undo_paths": "/srv",
    "inspect": "role",
    "id": "v2",
    "recover": "finish",
}


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    monkeypatch.setattr(approval, "ROUNDS", 1)


def digest(cluster="k", hosts="ab", hashes="11", given=None, **settings):
    read = read_settings({f"rollout_{name}": value for name, value in settings.items()})
    run = Run("run", None, read, {}, {}, [], cluster, False, "user")
    vars(run).update(given or {})
    return approval.digest(run, hosts, {"c": hashes})


def test_each_setting_is_bound_or_known_to_be_free():
    assert {one.name for one in fields(Settings)} == {*ANOTHER, *approval.FREE_SETTINGS, *approval.BOUND_BY_CONTENT}
    assert [name for name, value in ANOTHER.items() if digest(**{name: value}) == digest()] == []


def test_what_runs_and_where_is_bound():
    others = [digest(cluster="other"), digest(hosts="a"), digest(hashes="2")]
    for given in ({"tags": {"skipped": ["slow"]}}, {"has_own_serial": True}, {"inputs": {"c": {"b": "1"}}}):
        others.append(digest(given=given))
    assert len({digest(), *others}) == 7


def test_progress_waits_and_a_rotated_token_are_not():
    assert digest() == digest(hosts="ba", hashes="1", max_batches=1, deadline="2h", drain_timeout=5, gates=[])
    first, rotated = (digest(gates=[{"name": "a", "prometheus": {**QUERY, "token": token}}]) for token in "12")
    assert first == rotated != digest(gates=[{"name": "a", "prometheus": {**QUERY, "max": 2, "token": "1"}}])


def test_a_digest_of_the_older_kind_is_refused():
    with pytest.raises(Failure, match="Plan again with --check"):
        digest(expect_plan="plan-4efa7ed7f2ab289e")
