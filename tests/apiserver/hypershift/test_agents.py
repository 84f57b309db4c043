"""Agents and NodePools. Neither the assisted installer nor HyperShift runs here: the tests write the status."""

import json
import threading

import pytest

from plugins.module_utils.api.client import Client
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.errors import Failure
from plugins.module_utils.hypershift.agents import AGENTS
from plugins.module_utils.hypershift.node_pools import HOSTED_CLUSTERS, NODE_POOLS
from tests.support import accounts
from tests.support.agents import BOUND, CRDS, FREE, INSTALLED, NORTH, SPECS, Platform

POOL = {"name": "edge", "namespace": "default"}


def test_without_the_crds_there_is_nothing_to_read(call):
    assert (call("agent_info")["agents"], call("agent_node_pool_info")["node_pools"]) == ([], [])
    with pytest.raises(Failure, match=r"no CRD agents\.agent-install"):
        call("agent", name="a", approved=True)


@pytest.fixture(scope="class", params=CRDS.sources)
def installed(request, server):
    with CRDS.installed(Client(Connection(kubeconfig=str(server.kubeconfig))), request.param):
        yield


@pytest.fixture
def platform(installed, client):
    hosted = {"metadata": {"name": "hosted"}, "spec": {"platform": {"agent": {"agentNamespace": "default"}}}}
    client.create(HOSTED_CLUSTERS, hosted, "default")
    yield Platform(client)
    for kind in SPECS:
        client.request("delete", kind, "", "default")


class TestWithThePlatform:
    def test_each_agent_has_one_status_and_says_why_it_cannot_be_claimed(self, platform, call):
        north = {"site": "north"}
        platform.add("free", labels=north)
        platform.add("south", labels={"site": "south", "broken": "yes"})
        platform.add("new", approved=False, Connected=("False", "AgentIsDisconnected"))
        platform.add("small", labels=north, Validated=("False", "ValidationsFailing"))
        platform.add("reserved", labels={**north, "agentMachineRef": "m1"})
        platform.add("binding", labels=north, Bound=("False", "Binding"))
        platform.add("node", labels=north, spec={"clusterDeploymentName": {"name": "hosted"}}, **BOUND, **INSTALLED)
        platform.add("leaving", labels=north, Bound=("False", "Unbinding"), **INSTALLED)
        platform.add("left", labels=north, Bound=("False", "UnbindingPendingUserAction"), **INSTALLED)
        platform.add_silent("silent")
        selector = {**NORTH, "matchExpressions": [{"key": "broken", "operator": "DoesNotExist"}]}
        result = call("agent_info", selector=selector)
        no_site = "it has no label site, and the selector wants 'north'"
        assert {agent["name"]: (agent["status"], *agent["reasons"]) for agent in result["agents"]} == {
            "free": ("available",),
            "south": (
                "available",
                "its label site is 'south', and the selector wants 'north'",
                "its label broken is 'yes', which the selector excludes",
            ),
            "new": ("unapproved", no_site, "it is not approved", "Connected is False (AgentIsDisconnected: said so)"),
            "small": ("unavailable", "Validated is False (ValidationsFailing: said so)"),
            "reserved": ("claimed", "the AgentMachine m1 has claimed it"),
            "binding": ("claimed", "it is bound to a cluster"),
            "node": ("installed", "it is bound to hosted"),
            "leaving": ("unavailable", "Bound is False (Unbinding: said so)"),
            "left": ("needs_reboot", "it was released, and must boot the discovery image again"),
            "silent": ("unavailable", no_site, *(f"it has no {kind} condition yet" for kind in FREE)),
        }
        assert [agent["name"] for agent in result["agents"] if agent["claimable"]] == ["free"]
        assert "hunter2" not in json.dumps(result)
        with pytest.raises(Failure, match="Put labels under matchLabels"):
            call("agent_info", selector=north)

    def test_an_agent_is_approved_named_and_labelled_in_one_write(self, platform, client, call):
        platform.add("uuid-1", "localhost", approved=False, labels={"old": "x"}, mac="52:54:00:ab:cd:ef")
        edit = {
            "name": "52-54-00-AB-CD-EF",
            "hostname": "edge-1",
            "approved": "yes",
            "labels": {"rack": 7, "old": None},
        }
        dry = call("agent", check_mode=True, **edit)
        assert client.get(AGENTS, "uuid-1", "default")["metadata"]["generation"] == 1
        real = call("agent", **edit)
        assert (dry, real["agents"][0]["status"]) == (real, "available")
        assert real["diff"]["after"] == {
            "default/uuid-1": {"approved": True, "hostname": "edge-1", "labels": {"rack": "7", "old": None}}
        }
        assert not call("agent", **edit)["changed"]
        agent = client.get(AGENTS, "uuid-1", "default")
        assert (agent["metadata"]["generation"], agent["spec"]["ignitionEndpointHTTPHeaders"]) == (
            2,
            {"Authorization": "hunter2"},
        )
        assert "hunter2" not in json.dumps(real)
        held = call("agent", label_selector="rack=7", approved=False)["agents"]
        assert [(it["hostname"], it["status"]) for it in held] == [("edge-1", "unapproved")]

    def test_a_bad_edit_changes_no_agent(self, platform, client, call):
        platform.add("a", "twin")
        platform.add("b", "twin")
        platform.add("node", **BOUND)
        before = client.list(AGENTS)
        for arguments, cause in [
            ({"name": "twin", "approved": False}, "fits the Agents default/a, default/b"),
            ({"name": ["a", "typo"], "approved": False}, "MAC address typo"),
            ({"name": ["a", "node"], "approved": False}, "node is claimed"),
            ({"name": "node", "namespace": "default", "hostname": "other"}, "neither renamed"),
            ({"name": "a", "hostname": "node"}, "default/node has the hostname"),
            ({"name": ["a", "b"], "hostname": "same"}, "one at a time"),
            ({"name": "a", "hostname": "Edge_1"}, "lower-case"),
            ({"name": "a", "labels": {"agentMachineRef": "mine"}}, "provider's claim"),
            ({"label_selector": " ", "approved": False}, "is empty"),
        ]:
            with pytest.raises(Failure, match=cause):
                call("agent", **arguments)
        assert client.list(AGENTS) == before

    def test_a_pools_selector_is_replaced_whole(self, platform, client, call):
        platform.add_pool(platform={"type": "Agent", "agent": {"agentLabelSelector": {"matchLabels": {"old": "x"}}}})
        typed = {"matchLabels": {"rack": 7}, "matchExpressions": [{"key": "site", "operator": "in", "values": "north"}]}
        assert call("agent_node_pool", check_mode=True, **POOL, selector=typed, wait=True)["changed"]
        assert [call("agent_node_pool", **POOL, selector=typed)["changed"] for _run in range(2)] == [True, False]
        assert call("agent_node_pool_info", **POOL)["node_pools"][0]["selector"] == {
            "matchLabels": {"rack": "7"},
            "matchExpressions": [{"key": "site", "operator": "In", "values": ["north"]}],
        }
        for unfinished in ({"matchLabels": {"rack": None}}, {"matchLabels": None}, {"matchExpressions": None}):
            with pytest.raises(Failure, match="has no value"):  # it would match every Agent
                call("agent_node_pool", **POOL, selector=unfinished)
        call("agent_node_pool", **POOL, selector={})
        assert client.get(NODE_POOLS, "edge", "default")["spec"]["platform"] == {"type": "Agent", "agent": {}}

    def test_a_pool_that_is_not_ours_to_scale_is_refused(self, platform, call):
        platform.add_pool("aws", platform={"type": "AWS"})
        platform.add_pool("auto", replicas=None, autoScaling={"min": 1, "max": 3})
        for name, cause in (("aws", "not on the Agent platform"), ("auto", "autoScaling"), ("typo", "was not found")):
            with pytest.raises(Failure, match=cause):
                call("agent_node_pool", name=name, namespace="default", replicas=2)
        assert [pool["name"] for pool in call("agent_node_pool_info")["node_pools"]] == ["auto"]

    def test_the_wait_is_for_this_change_and_a_failure_says_why(self, platform, call):
        platform.add("free", labels={"site": "north"})
        platform.add("new", approved=False, labels={"site": "north"})
        platform.add_pool()
        platform.report(2, 1)  # the right number, but from before the change
        wanted = {**POOL, "replicas": 2, "selector": NORTH, "wait": True}
        result = call("agent_node_pool", **wanted, wait_timeout=0)
        assert (result["failed"], result["changed"]) == (True, True)
        assert "has not acted on the change" in result["msg"]
        assert "1 Agents in default can be claimed. Passed over: new (it is not approved)" in result["warnings"][0]

        platform.report(0, 2, {"type": "AllMachinesReady", "status": "False", "message": "NoSuitableAgents"})
        message = call("agent_node_pool", **wanted, wait_timeout=0)["msg"]
        assert all(
            part in message for part in ("0 nodes are available", "NoSuitableAgents", "new (it is not approved)")
        )
        platform.report(2, 2, {"type": "UpdatingPlatformMachineTemplate", "status": "True"})
        assert "UpdatingPlatformMachineTemplate" in call("agent_node_pool", **wanted, wait_timeout=0)["msg"]

        finishing = threading.Timer(0.3, platform.report, (2, 2))
        finishing.start()
        result = call("agent_node_pool", **wanted, wait_timeout=30)
        finishing.join()
        assert (result["changed"], result["node_pool"]["settled"], "failed" in result) == (False, True, False)

    def test_the_shipped_grant_is_enough(self, server, platform, call):
        platform.add("new", approved=False)
        platform.add_pool()
        with accounts.granted(server, "agents"):
            api_key = accounts.token_of(server, "rollout")
            assert call("agent", name="new", approved=True, hostname="edge-1", api_key=api_key)["changed"]
            scaled = call("agent_node_pool", **POOL, replicas=1, api_key=api_key)
        assert (scaled["changed"], scaled["warnings"]) == (True, [])

    def test_the_loudest_run_shows_no_secret(self, platform, project):
        platform.add("new", approved=False)
        tasks = [{"nodesmith.kube.agent": {"name": "new", "approved": True}}, {"nodesmith.kube.agent_info": {}}]
        output = project.play(tasks, "-vvv", "--diff").ok().output
        assert "+++ after" in output
        assert "hunter2" not in output

    def test_the_inventory(self, platform, client, project):
        platform.add("uuid-1", "edge-1", labels={"rack": "r1"})
        platform.add("uuid-2", "edge-1", approved=False)
        platform.add("uuid-3", "database", approved=False)
        platform.add("uuid-4", "localhost")
        platform.add("uuid-5", "{{ 6*7 }}")
        platform.add("uuid-6", "discovered", spec={"hostname": "worker"}, **BOUND, **INSTALLED)
        platform.add("uuid-7", "ungrouped")
        platform.add("uuid-8", "uuid-4", approved=False)
        static = project.write("hosts.ini", "database\nworker k8s_cluster=hosted ansible_host=127.0.0.9\n")
        options = {"cache": True, "cache_plugin": "jsonfile", "cache_connection": "cache"}
        options["keyed_groups"] = [{"key": "k8s_agent_labels.rack", "prefix": "rack"}]
        options["compose"] = {"said": "k8s_agent_hostname"}
        source = project.write("nodesmith_agents.yml", {"plugin": "nodesmith.kube.agents", **options})
        listed = project.inventory("-i", static, "-i", source)
        assert {group: content["hosts"] for group, content in listed.items() if "hosts" in content} == {
            "agent_available": ["edge-1", "uuid-4", "uuid-5", "uuid-7"],
            "agent_unapproved": ["uuid-2", "uuid-3", "uuid-8"],
            "agent_installed": ["worker"],
            "rack_r1": ["edge-1"],
            "ungrouped": ["database"],
        }
        assert {"agent_unavailable", "agent_claimed", "agent_needs_reboot"} < set(listed["all"]["children"])
        hosts = listed["_meta"]["hostvars"]
        seen = {name: (hosts[name]["ansible_host"], hosts[name]["k8s_cluster"]) for name in ("edge-1", "worker")}
        assert seen == {"edge-1": ("192.0.2.2", client.cluster_id), "worker": ("127.0.0.9", "hosted")}
        assert (hosts["edge-1"]["k8s_agent_name"], hosts["uuid-5"]["said"]) == ("uuid-1", "{{ 6*7 }}")
        (cache,) = (project.folder / "cache").iterdir()
        assert "hunter2" not in json.dumps(listed) + cache.read_text()
