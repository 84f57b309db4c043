"""Where the probe Pod goes, and whom it may call."""

from types import SimpleNamespace

import pytest

from plugins.module_utils.api.resources import NETWORK_POLICIES, PODS
from plugins.plugin_utils.rollout.plan.settings import Settings
from plugins.plugin_utils.rollout.steps.live_fleet import LiveFleet
from plugins.plugin_utils.rollout.steps.probes import Probes, sweep

DNS = {"metadata": {"name": "dns", "labels": {"k8s-app": "kube-dns"}}}


@pytest.fixture
def run():
    """It stands in for a run in which the node `busy` is being changed."""
    return SimpleNamespace(settings=Settings(), locked=True, having=lambda outcome: [SimpleNamespace(name="busy")])


@pytest.fixture
def probes(run, client, monkeypatch):
    # Other tests apply rbac/ to this server, and with no controller a namespace is never removed.
    monkeypatch.setattr("plugins.plugin_utils.rollout.steps.probes.NAMESPACE", "never-made")
    return Probes(run, client, LiveFleet(client, ""))


def test_without_its_namespace_the_probe_runs_in_default_and_a_sweep_takes_nothing_else(cluster, client, run, probes):
    cluster.add_node("a")
    cluster.add_pod("web", "a")
    assert "uid" in probes.start("a", "pause:1")
    assert len(client.list(PODS, "default")) == 2
    sweep(run, client)
    assert cluster.pod_names() == {"web"}


def test_a_peer_has_a_network_of_its_own_on_a_node_that_is_not_being_changed(cluster, client, probes):
    cluster.add_nodes(["a", "busy", "other"])
    pods = [("a", "Job", {}), ("busy", "StatefulSet", {}), ("other", "DaemonSet", {"hostNetwork": True})]
    for number, (node, owner, spec) in enumerate([*pods, ("other", "ReplicaSet", {})]):
        cluster.add_pod(f"pod-{number}", node, owner=owner, spec=spec)
        client.patch(PODS, f"pod-{number}", {"status": {"podIP": f"10.0.0.{number}"}}, "default", subresource="status")
    assert probes.targets("a")["pods"] == {"ReplicaSet default/owner": ["10.0.0.3", 0]}


def test_dns_is_not_judged_while_its_last_pod_waits_for_a_node(cluster, client, probes):
    cluster.add_node("a")
    assert probes.targets("a")["has_dns"], "it may be served by something else"
    client.create(PODS, {**DNS, "spec": {"containers": [{"name": "dns", "image": "dns"}]}}, "kube-system")
    try:
        assert client.wait_for(lambda: not probes.targets("a")["has_dns"], 5)
    finally:
        client.delete(PODS, "dns", "kube-system", at_once=True)


@pytest.mark.parametrize(
    ("selector", "selects"),
    [
        ({}, True),
        ({"matchLabels": {"app": "web"}}, False),
        ({"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["web"]}]}, True),
    ],
)
def test_only_a_policy_that_selects_the_probe_is_waited_for(cluster, client, probes, selector, selects):
    cluster.add_node("a")
    probes.start("a", "pause:1")
    assert not probes.may_have_policy("a")

    client.create(NETWORK_POLICIES, {"metadata": {"name": "some"}, "spec": {"podSelector": selector}}, "default")
    try:
        assert probes.may_have_policy("a") == selects
    finally:
        client.delete(NETWORK_POLICIES, "some", "default")
