"""The modules, the inventory and the playbook beside the real network operator. One story, in order.

NODESMITH_NETWORK_OPERATOR names a checkout of it, for its CRDs, with the program `operator` in it.
A stand-in answers for the operator's agents on the nodes.
"""

import json
import os
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from plugins.module_utils.api.client import Client, pinned
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.api.errors import Conflict, NotFound
from plugins.module_utils.api.resources import name_of
from plugins.module_utils.network import maps, plan
from plugins.module_utils.network.dialects import CURRENT, read_inputs
from plugins.module_utils.network.validate import parse_settings
from tests.e2e.host_tasks import mesh
from tests.support import real_programs
from tests.support.commands import Project
from tests.support.watching import eventually

CHECKOUT = os.environ.get("NODESMITH_NETWORK_OPERATOR")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.grants("network", "wanted-state"),
    pytest.mark.skipif(not CHECKOUT, reason="set NODESMITH_NETWORK_OPERATOR"),
]
HOSTS = ("worker-1", "worker-2")
VRFS = {"red": {"vni": 5000, "rt": "65000:5000"}}
REFUSED_MTU = 1313
ZONE_A = {"matchLabels": {"topology.kubernetes.io/zone": "zone-a"}}
STORAGE = {"id": 100, "vni": 10100, "mtu": 1400}
GATEWAY = {"vrf": "red", "anycastMac": "02:00:00:00:00:01", "anycastGateways": ["10.1.1.1/24", "fd01::1/64"]}
ROUTES = {
    "red": {
        "vrf": "red",
        "seq": 10,
        "export": [{"cidr": "10.1.2.0/24", "action": "deny"}, {"cidr": "10.1.0.0/16", "le": 32, "action": "permit"}],
        "import": [{"cidr": "172.16.0.0/12", "ge": 16, "le": 24, "action": "permit"}],
        "aggregate": ["10.1.0.0/20"],
        "community": "65000:7",
    },
    "more-red": {"vrf": "red", "seq": 5, "export": [{"cidr": "fd01::/32", "le": 128, "action": "permit"}]},
    "blue": {
        "vrf": "blue",
        "seq": 1,
        "vni": 6000,
        "routeTarget": "65000:6000",
        "nodeSelector": ZONE_A,
        "communities": ["65000:8", "65000:9"],
        "export": [{"cidr": "10.2.0.0/16", "action": "permit"}],
    },
}


@contextmanager
def agents_stand_in(client):
    ended = threading.Event()

    def answer(config):
        revision = config["spec"]["revision"]
        if config.get("status", {}).get("lastAppliedRevision") == revision:
            return
        status = {"configStatus": "provisioned", "errorMessage": None, "lastAppliedRevision": revision}
        if any(net["mtu"] == REFUSED_MTU for net in config["spec"].get("layer2s", {}).values()):
            status.update(configStatus="invalid", errorMessage="the link does not take this MTU")
        patch = pinned({"status": {**status, "lastUpdate": client.timestamp()}}, config)
        with suppress(Conflict, NotFound):
            client.patch(CURRENT.configs, name_of(config), patch, subresource="status")

    def follow():
        while not ended.wait(0.3):
            for config in client.list(CURRENT.configs):
                answer(config)

    thread = threading.Thread(target=follow)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


class Story:
    def __init__(self, lab, folder):
        self.lab, self.project, self.operator = lab, Project(folder), ExitStack()
        self.client = Client(Connection(kubeconfig=str(lab.kubeconfig)))
        self.client.field_manager = "agent"

    def start_operator(self):
        settings = self.project.write("operator.yaml", {"vrfConfig": VRFS})
        command = [Path(CHECKOUT, "operator"), "--disable-cert-rotation", "--webhook-addr=127.0.0.1:7443"]
        command += ["--health-addr=127.0.0.1:7085", "--metrics-addr=0"]
        log = self.project.folder / "operator.log"
        self.operator.enter_context(real_programs.running(self.lab, log, *command, OPERATOR_CONFIG=settings))
        self.operator.enter_context(agents_stand_in(self.client))

    def write(self, module, name, spec=None, **more):
        given = {"spec": json.loads(json.dumps(spec))} if spec else {"state": "absent"}
        options = {"name": name, "wait": True, "wait_timeout": 90, **given, **more}
        return self.project.play([{f"nodesmith.kube.{module}": options}])

    def specs(self):
        return {name_of(config): config["spec"] for config in self.client.list(CURRENT.configs)}

    def mtus(self):
        return {spec["layer2s"]["100"]["mtu"] for spec in self.specs().values()}

    def group(self, name):
        return sorted(self.project.inventory().get(name, {}).get("hosts", []))

    def roll_out(self, **variables):
        variables.update(mesh(self.lab, HOSTS), rollout_hosts=",".join(HOSTS), rollout_soak_seconds=0)
        return self.project.playbook("nodesmith.kube.network", host_agent_underlay_interface="eth0", **variables)


@pytest.fixture(scope="module")
def story(lab, tmp_path_factory):
    told = Story(lab, tmp_path_factory.mktemp("operator"))
    try:
        with real_programs.crds_of(lab, Path(CHECKOUT)), told.operator:
            told.start_operator()
            eventually(lambda: sorted(told.specs()) == lab.nodes)
            yield told
    finally:
        lab.reset(*HOSTS)


def test_a_module_waits_until_the_operator_has_brought_its_network_to_every_node(lab, story):
    assert "changed=1" in story.write("layer2_network", "storage", STORAGE).ok().text

    assert story.mtus() == {1400}
    assert story.group("network_provisioned") == lab.nodes
    assert "changed=0" in story.write("layer2_network", "storage", STORAGE).ok().text


def test_the_operator_makes_the_configs_that_the_playbook_would(lab, story):
    for name, spec in ROUTES.items():
        story.write("vrf_route", name, spec).ok()
    story.write("layer2_network", "routed", {"id": 7, "vni": 7, "mtu": 1400, "nodeSelector": ZONE_A, **GATEWAY}).ok()

    nodes = json.loads(lab.kubectl("get", "nodes", "--output=json"))["items"]
    settings = parse_settings({"vrfConfig": VRFS})
    ours = plan.plan(read_inputs(story.client, CURRENT), nodes, {}, settings, lists=False)

    assert len(ours.configs) == 2
    for name, theirs in story.specs().items():
        own = ours.configs[ours.nodes[name].config]
        assert maps.parse_either(own, settings) == maps.parse_either(theirs, settings)


def test_a_rejected_change_fails_with_its_node_and_the_way_back_is_followed(lab, story):
    refused = story.write("layer2_network", "storage", {**STORAGE, "mtu": REFUSED_MTU})

    refused.failed("The operator rejected", "worker-", "the link does not take this MTU")
    story.write("layer2_network", "storage", STORAGE).ok()
    assert story.mtus() == {1400}
    assert story.group("network_provisioned") == lab.nodes


def test_a_change_and_its_way_back_are_both_waited_for(story):
    for mtu in (1450, 1400):
        story.write("layer2_network", "storage", {**STORAGE, "mtu": mtu}).ok()
        assert story.mtus() == {mtu}


def test_a_vrf_that_the_operator_does_not_know_fails_the_wait(story):
    story.write("vrf_route", "green", {"vrf": "green", "seq": 1}, wait_timeout=15).failed("network operator's log")
    story.write("vrf_route", "green").ok()


def test_a_nodes_config_is_left_to_the_operator(story):
    before = story.specs()
    task = {"nodesmith.kube.node_config": {"name": HOSTS[0], "spec": {"layer2s": {}}}}

    story.project.play([task]).failed("NetworkConfigRevision")

    assert story.specs() == before


def test_the_playbook_installs_frr_and_leaves_the_networks_to_the_operator(lab, story):
    before = story.specs()

    story.roll_out().ok()

    for host in HOSTS:
        assert lab.exec(host, "systemctl is-active frr nodesmith-agent", check=False).split() == ["active", "inactive"]
    assert story.specs() == before
    assert story.group("network_provisioned") == lab.nodes


def test_the_playbook_takes_over_what_the_operator_has_left(lab, story):
    story.write("layer2_network", "routed").ok()
    for name in ROUTES:  # A container's kernel may have no VRFs.
        story.write("vrf_route", name).ok()
    story.operator.close()

    story.roll_out(host_agent_operator=False).ok()

    for host in HOSTS:
        assert "mtu 1400" in lab.exec(host, "ip link show vlan.100")
    assert story.group("network_provisioned") == lab.nodes
