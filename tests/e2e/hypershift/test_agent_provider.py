"""The real cluster-api-provider-agent binds what the module has approved, and the inventory follows.

NODESMITH_AGENT_PROVIDER names a checkout of it, for its CRDs, with the program `manager` in it.
The test writes what the assisted installer and Cluster API would: the Agents' status, a Cluster and its Machines.
"""

import base64
import json
import os
from pathlib import Path

import pytest

from plugins.module_utils.api import crds
from plugins.module_utils.api.client import Client
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.api.resources import SECRETS, Resource, condition_of
from plugins.module_utils.hypershift.agents import AGENTS
from tests.support import real_programs
from tests.support.agents import ANY, BOUND, CRDS, INSTALLED, NORTH, Platform
from tests.support.commands import Project
from tests.support.foreign_crds import ForeignCrds
from tests.support.watching import eventually

CHECKOUT = os.environ.get("NODESMITH_AGENT_PROVIDER")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.grants("agents"),
    pytest.mark.skipif(not CHECKOUT, reason="set NODESMITH_AGENT_PROVIDER"),
]
PROVIDER = "capi-provider.agent-install.openshift.io"
AGENT_CLUSTERS = Resource(PROVIDER, "v1beta1", "agentclusters", "AgentCluster", custom=True)
AGENT_MACHINES = Resource(PROVIDER, "v1beta1", "agentmachines", "AgentMachine", custom=True)
CLUSTERS = Resource("cluster.x-k8s.io", "v1beta2", "clusters", "Cluster", custom=True)
MACHINES = Resource("cluster.x-k8s.io", "v1beta2", "machines", "Machine", custom=True)
CLUSTER_API = {kind: crds.definition(kind, ANY, ANY, scope="Namespaced") for kind in (CLUSTERS, MACHINES)}
NAMESPACE, TOKEN = "default", "hunter3"


class Story:
    def __init__(self, lab, folder):
        self.client = Client(Connection(kubeconfig=str(lab.kubeconfig)))
        # The provider panics at an address without a prefix length.
        self.platform, self.project = Platform(self.client, ["192.0.2.2/24"]), Project(folder)
        self.source = self.project.write("nodesmith_agents.yml", {"plugin": "nodesmith.kube.agents"})

    def add_cluster(self):
        infrastructure = {"apiGroup": PROVIDER, "kind": AGENT_CLUSTERS.kind, "name": "hosted"}
        self.create(CLUSTERS, {"name": "hosted"}, {"infrastructureRef": infrastructure})
        # The pause keeps the provider from looking for Hive's objects.
        self.create(AGENT_CLUSTERS, {"name": "hosted", "annotations": {"cluster.x-k8s.io/paused": "true"}}, {})
        status = {"ready": True, "clusterDeploymentReference": {"name": "hosted", "namespace": NAMESPACE}}
        self.client.patch(AGENT_CLUSTERS, "hosted", {"status": status}, NAMESPACE, subresource="status")
        headers = [{"name": "Authorization", "value": f"Bearer {TOKEN}"}, {"name": "NodePool", "value": TOKEN}]
        ignition = {"config": {"merge": [{"source": "https://ignition.invalid/worker", "httpHeaders": headers}]}}
        value = base64.b64encode(json.dumps({"ignition": ignition}).encode()).decode()
        secret = {"metadata": {"name": "user-data"}, "data": {"value": value}}
        self.client.create(SECRETS, secret, NAMESPACE)

    def add_machine(self, name):
        metadata = {"name": name, "labels": {"cluster.x-k8s.io/cluster-name": "hosted"}}
        made = self.create(MACHINES, metadata, {"clusterName": "hosted", "bootstrap": {"dataSecretName": "user-data"}})
        owner = {"apiVersion": MACHINES.api_version, "kind": "Machine", "name": name, "uid": made["metadata"]["uid"]}
        self.create(AGENT_MACHINES, {"name": name, "ownerReferences": [owner]}, {"agentLabelSelector": NORTH})

    def create(self, kind, metadata, spec):
        return self.client.create(kind, {"metadata": metadata, "spec": spec}, NAMESPACE)

    def machine(self, name):
        return self.client.get(AGENT_MACHINES, name, NAMESPACE)

    def finds_none(self, name):
        return condition_of(self.machine(name), "AgentReserved").get("reason") == "NoSuitableAgents"

    def prepare(self, name, **options):
        return self.project.play([{"nodesmith.kube.agent": {"name": name, "namespace": NAMESPACE, **options}}])

    def hosts(self):
        listed = self.project.inventory("--inventory", self.source)
        assert TOKEN not in json.dumps(listed)
        hosts = listed["_meta"]["hostvars"]
        for name, variables in hosts.items():
            assert name in listed[f"agent_{variables['k8s_agent_status']}"]["hosts"]
        return hosts

    def states(self):
        return {name: variables["k8s_agent_status"] for name, variables in self.hosts().items()}


@pytest.fixture(scope="module")
def story(lab, tmp_path_factory):
    told = Story(lab, tmp_path_factory.mktemp("provider"))
    command = [Path(CHECKOUT, "manager"), f"--namespace={NAMESPACE}", f"--agent-namespace={NAMESPACE}"]
    command += ["--metrics-bind-address=0", "--health-probe-bind-address=127.0.0.1:8081"]
    with (
        CRDS.installed(told.client),
        ForeignCrds("cluster-api", CLUSTER_API).installed(told.client),
        real_programs.crds_of(lab, Path(CHECKOUT)),
    ):
        try:
            told.add_cluster()
            with real_programs.running(lab, told.project.folder / "provider.log", *command):
                yield told
        finally:
            for kind in (AGENT_CLUSTERS, AGENT_MACHINES):
                for item in told.client.list(kind):
                    told.client.patch(kind, item["metadata"]["name"], {"metadata": {"finalizers": None}}, NAMESPACE)
            lab.kubectl("delete", "secret", "--ignore-not-found", "user-data", "agent-user-data")


def test_the_provider_finds_no_agent_where_the_inventory_has_none_for_it(story):
    north = {"site": "north"}
    story.platform.add("new", approved=False, mac="52:54:00:12:34:56")
    story.platform.add("south", labels={"site": "south"})
    story.platform.add("small", labels=north, Validated=("False", "ValidationsFailing"))
    story.platform.add("away", labels=north, Connected=("False", "AgentIsDisconnected"))

    story.add_machine("first")

    eventually(lambda: story.finds_none("first"))
    assert story.states() == {"new": "unapproved", "south": "available", "small": "unavailable", "away": "unavailable"}


def test_it_binds_the_agent_that_the_module_has_approved_and_named(story):
    story.prepare("52:54:00:12:34:56", approved=True, hostname="edge-1", labels={"site": "north"}).ok()

    addresses = eventually(lambda: story.machine("first")["status"].get("addresses"))

    host = story.hosts()["edge-1"]
    assert (host["k8s_agent_status"], host["k8s_agent_cluster_deployment"]) == ("claimed", "default/hosted")
    assert host["k8s_agent_reasons"] == ["the AgentMachine first has claimed it"]
    assert {one["address"] for one in addresses} == {host["ansible_host"], "edge-1"}


def test_a_claimed_agent_is_not_unapproved_and_a_label_keeps_the_claim(story):
    before = story.client.get(AGENTS, "new", NAMESPACE)["spec"]

    story.prepare("edge-1", approved=False).failed("claimed")
    story.prepare("edge-1", labels={"rack": "r1"}).ok()

    assert story.client.get(AGENTS, "new", NAMESPACE)["spec"] == before
    assert story.hosts()["edge-1"]["k8s_agent_labels"] == {"site": "north", "rack": "r1", "agentMachineRef": "first"}


def test_the_agent_is_installed_when_its_machine_is_ready(story):
    met = {"SpecSynced": ("True", "SyncOK"), "RequirementsMet": ("True", "AgentInstallationStopped")}

    story.platform.set_conditions("new", **BOUND, **INSTALLED, **met)

    eventually(lambda: story.machine("first")["status"].get("ready"))
    assert story.states()["edge-1"] == "installed"


def test_a_released_agent_is_followed_until_it_is_free_again(story):
    deleting = {"type": "Deleting", "status": "True", "reason": "WaitingForPreTerminateHook", "message": ""}
    status = {"conditions": [{**deleting, "lastTransitionTime": story.client.timestamp()}]}
    story.client.patch(MACHINES, "first", {"status": status}, NAMESPACE, subresource="status")
    eventually(lambda: "clusterDeploymentName" not in story.client.get(AGENTS, "new", NAMESPACE)["spec"])

    story.platform.set_conditions(
        "new", Bound=("False", "UnbindingPendingUserAction"), Validated=("False", "Unbinding")
    )
    assert story.states()["edge-1"] == "needs_reboot"
    story.platform.set_conditions("new")
    assert story.states()["edge-1"] == "available"
