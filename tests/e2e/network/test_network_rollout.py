"""network.yml on two real nodes. The tests share the first rollout, whose network lasts until the last ones."""

import json
import re
import subprocess
import threading

import pytest

from plugins.module_utils.network.dialects import NODE_CONFIG
from tests.e2e.host_tasks import Agent, mesh
from tests.support.commands import Project
from tests.support.watching import eventually

pytestmark = pytest.mark.grants("network", "crds", "wanted-state")

CANARY, OTHER = NODES = ("worker-1", "worker-2")
TAINT = "node.schiff.telekom.de/uninitialized"
KIND = "Layer2NetworkConfiguration"
MAC = "02:00:00:00:00:09"


def manifest(number, **more):
    spec = {"id": number, "vni": 10000 + number, "mtu": 1400, **more}
    return {
        "apiVersion": NODE_CONFIG.configs.api_version,
        "kind": KIND,
        "metadata": {"name": f"n{number}"},
        "spec": spec,
    }


class Fabric:
    def __init__(self, lab, folder):
        self.lab, self.project = lab, Project(folder, ANSIBLE_TIMEOUT=4)
        self.variables = {
            **mesh(lab, NODES),
            "host_agent_underlay_interface": "eth0",
            "rollout_hosts": ",".join(NODES),
            "rollout_soak_seconds": 0,
        }

    def run(self, *arguments, **variables):
        return self.project.playbook("nodesmith.kube.network", *arguments, **{**self.variables, **variables})

    def declare(self, number, **more):
        self.lab.kubectl("apply", "-f", "-", stdin=json.dumps(manifest(number, **more)))

    def declare_taking(self, address):
        """A network that gives the node this address, so that nothing reaches its real owner any more."""
        self.declare(9, anycastMac=MAC, anycastGateways=[f"{address}/32"])

    def statuses(self):
        configs = json.loads(self.lab.kubectl("get", "nodeconfigs", "-o", "json"))["items"]
        return [config.get("status", {}).get("configStatus") or "pending" for config in configs]

    def networks(self, node):
        return sorted(map(int, re.findall(r"^l2\.(\d+)", self.lab.exec(node, "ip -brief link"), re.MULTILINE)))

    def agent_log(self, node):
        return self.lab.exec(node, "journalctl -u nodesmith-agent -o cat")

    def pings(self):
        return "ok" in self.lab.exec(CANARY, "ip netns exec pod ping -c1 -W1 10.9.0.2 && echo ok", check=False)

    def assert_in_service(self):
        assert "SchedulingDisabled" not in self.lab.kubectl("get", "nodes")
        assert self.pings()


@pytest.fixture(scope="module")
def rolled_out(lab, tmp_path_factory):
    fabric = Fabric(lab, tmp_path_factory.mktemp("network"))
    try:
        fabric.project.play([{"nodesmith.kube.network_crds": {}}]).ok()
        fabric.declare(1, createMacVLANInterface=True)
        lab.kubectl("taint", "node", OTHER, f"{TAINT}:NoSchedule")
        fabric.pods = lab.kubectl("get", "pods", "-o", "name")
        fabric.run().ok()
        for number, node in enumerate(NODES, start=1):
            lab.exec(
                node,
                "ip netns add pod; ip link add pod link vlan.1 netns pod type macvlan mode bridge;"
                f"ip -n pod address add 10.9.0.{number}/24 dev pod; ip -n pod link set pod up",
            )
        eventually(fabric.pings)
        yield fabric
    finally:
        kinds = [NODE_CONFIG.configs, *NODE_CONFIG.inputs.values()]
        lab.kubectl("delete", "crd", "--ignore-not-found", *(kind.full_name for kind in kinds))
        lab.reset(*NODES)


@pytest.fixture
def fabric(rolled_out):
    yield rolled_out
    rolled_out.lab.kubectl("delete", KIND, "n8", "n9", "--ignore-not-found")


def test_the_first_rollout_provisions_without_a_drain_and_a_second_changes_nothing(lab, fabric):
    assert fabric.statuses() == ["provisioned"] * 2
    assert TAINT not in lab.kubectl("get", "node", OTHER, "-o", "jsonpath={.spec.taints}")
    assert lab.kubectl("get", "pods", "-o", "name") == fabric.pods
    assert re.findall(r" changed=(\d+)", fabric.run().ok().output) == ["0", "0"]


def test_a_manifest_is_previewed_down_to_the_devices(fabric):
    path = fabric.project.write("new.yaml", manifest(9))
    preview = fabric.run("--check", "--diff", host_agent_manifests=[path]).ok().text
    assert "add layer-2 network 9" in preview
    assert "+ vxlan vx.10009" in preview
    assert (fabric.networks(CANARY), fabric.statuses()) == ([1], ["provisioned"] * 2)


def test_a_bad_input_is_refused_before_any_host_is_touched(fabric):
    fabric.declare(9, vrf="absent")
    run = fabric.run().failed(f"{KIND} n9: spec names the VRF absent")
    assert "Compare the host" not in run.text


def test_a_config_that_cuts_the_canary_off_undoes_itself_and_is_not_tried_again(lab, fabric):
    fabric.declare_taking(lab.control_address)
    untouched = fabric.agent_log(OTHER)
    fabric.run(host_agent_confirm_seconds=5).failed("undid the config itself: it was not confirmed in time")
    assert fabric.statuses() == ["invalid", "pending"]
    assert fabric.networks(CANARY) == [1]
    fabric.assert_in_service()

    restored = fabric.agent_log(CANARY)
    assert f"this config failed on {CANARY}" in fabric.run().text
    assert (fabric.agent_log(CANARY), fabric.agent_log(OTHER)) == (restored, untouched)


@pytest.mark.slow
def test_a_failed_check_on_the_second_node_takes_the_first_back_too(lab, fabric):
    fabric.declare(9)
    agents = [lab.exec(node, "cat /etc/nodesmith/agent.json") for node in NODES]
    run = fabric.run(
        host_agent_check_interfaces=f"{{{{ ['eth9'] if inventory_hostname == '{OTHER}' else ['eth0'] }}}}",
        host_agent_check_wait_timeout=0,
    )
    run.failed(OTHER, "check interface failed for eth9: it does not exist")
    assert fabric.statuses() == ["pending", "invalid"]
    assert [fabric.networks(node) for node in NODES] == [[1], [1]]
    assert "Confirmed" in fabric.agent_log(CANARY).rpartition("Applying")[2]
    assert [lab.exec(node, "cat /etc/nodesmith/agent.json") for node in NODES] == agents
    fabric.assert_in_service()


@pytest.mark.slow
def test_an_api_outage_is_not_the_configs_fault(lab, fabric):
    def outage():
        """The checks wait for the interface `gate`, which comes up once the API server is down."""
        eventually(lambda: 8 in fabric.networks(CANARY), 120)
        lab.stop_apiserver()
        try:
            lab.exec(CANARY, "ip link add gate up type veth peer name gate2; ip link set gate2 up")
            eventually(lambda: 8 not in fabric.networks(CANARY), 60)
        finally:
            lab.start_apiserver()

    fabric.declare(8)
    beside = threading.Thread(target=outage)
    beside.start()
    run = fabric.run(host_agent_check_interfaces=["gate"])
    beside.join()
    run.failed("check api_server failed", "not marked invalid: run again")
    assert "invalid" not in fabric.statuses()
    assert "2 of 2 nodes to change" in fabric.run("--check").ok().text


@pytest.mark.slow
def test_a_run_that_is_killed_before_the_confirmation_is_undone_and_then_resumed(lab, fabric):
    fabric.declare(8, nodeSelector={"matchLabels": {"storage": "fast"}})
    lab.kubectl("label", "node", CANARY, "storage=fast")
    variables = {**fabric.variables, "host_agent_confirm_seconds": 5, "host_agent_check_interfaces": ["late"]}
    command = ("ansible-playbook", "nodesmith.kube.network", "-e", json.dumps(variables))
    with fabric.project.start(*command, stdout=subprocess.DEVNULL) as process:
        eventually(lambda: 8 in fabric.networks(CANARY), 120)
        process.kill()
    lab.exec(CANARY, "ip link add late up type veth peer name late2; ip link set late2 up")  # now the checks pass
    eventually(lambda: 8 not in fabric.networks(CANARY))
    assert fabric.statuses()[0] == "provisioning"
    fabric.run(ansible_pipelining=False).ok()
    assert ([fabric.networks(node) for node in NODES], fabric.statuses()) == ([[1, 8], [1]], ["provisioned"] * 2)


@pytest.mark.slow
def test_drift_is_repaired_and_a_direct_config_is_applied(lab, fabric):
    spec = {"layer2": [manifest(1, createMacVLANInterface=True)["spec"], manifest(7)["spec"]]}
    tasks = [{"nodesmith.kube.node_config": {"name": CANARY, **more}} for more in ({"state": "absent"}, {"spec": spec})]
    fabric.project.play(tasks).ok()
    lab.exec(OTHER, "ip link delete vx.10001")
    try:
        assert "repair devices or FRR" in fabric.run().ok().text
        assert ([fabric.networks(node) for node in NODES], fabric.statuses()) == ([[1, 7], [1]], ["provisioned"] * 2)
        eventually(fabric.pings)
    finally:
        lab.kubectl("delete", "nodeconfig", CANARY)


@pytest.mark.slow
def test_a_second_network_and_a_new_agent_cost_the_first_no_packet(lab, fabric):
    """The canary has that network on trial already, as after a run that was killed."""
    agent = Agent(lab, CANARY)
    agent.apply("left", manifest(1, createMacVLANInterface=True)["spec"], manifest(2)["spec"], seconds=600)
    on_trial = agent.links()["l2.2"]["ifindex"]
    lab.exec(CANARY, "systemd-run -u pinger -p StandardOutput=file:/opt/ping ip netns exec pod ping -qi0.05 10.9.0.2")
    fabric.declare(2)
    fabric.run(host_agent_check_interfaces=["eth0"]).ok()
    assert agent.links()["l2.2"]["ifindex"] == on_trial
    assert json.loads(lab.exec(CANARY, "cat /etc/nodesmith/agent.json"))["check_interfaces"] == ["eth0"]
    assert ([fabric.networks(node) for node in NODES], fabric.statuses()) == ([[1, 2], [1, 2]], ["provisioned"] * 2)
    lab.exec(CANARY, "systemctl kill -s INT pinger")
    summary = eventually(lambda: re.search(r"(\d+) packets transmitted, (\d+)", lab.exec(CANARY, "cat /opt/ping")))
    sent, received = map(int, summary.groups())
    assert sent > 100
    assert received == sent


@pytest.fixture(scope="module")
def jump(lab):
    yield lab.add_host("jump")
    lab.remove("jump")


@pytest.mark.slow
def test_a_connection_that_is_open_already_cannot_confirm(lab, fabric, jump):
    """New connections go through the jump host, which the config cuts off. The shared one is direct, and survives."""
    fabric.project.run("ansible", CANARY, "-m", "raw", "-a", "true").ok()
    before = fabric.networks(CANARY)
    fabric.declare_taking(jump)
    run = fabric.run(ansible_ssh_common_args="-o ProxyJump=jump", host_agent_confirm_seconds=5)
    run.failed("stopped answering over SSH", "undid the config itself")
    assert (fabric.networks(CANARY), fabric.statuses()[0]) == (before, "invalid")


@pytest.mark.slow
def test_the_last_network_goes_only_on_request_and_a_jump_host_can_confirm(lab, fabric, jump):
    lab.kubectl("delete", KIND, "--all")
    fabric.run().failed("host_agent_remove_all=true")
    assert fabric.pings()
    fabric.run(host_agent_remove_all=True, ansible_ssh_common_args="-o ProxyJump=jump").ok()
    assert not fabric.pings()
    assert ([fabric.networks(node) for node in NODES], fabric.statuses()) == ([[], []], ["provisioned"] * 2)
    assert f"from {jump} " in lab.exec(OTHER, "journalctl -u ssh -o cat")


@pytest.mark.slow
def test_the_agent_is_removed_and_a_failed_first_install_can_be_retried(lab, fabric):
    fabric.run("--limit", CANARY, host_agent_state="absent").ok()
    assert "nodesmith-agent" not in lab.exec(CANARY, "systemctl list-unit-files")
    lab.reset(CANARY)
    fabric.declare(9)
    fabric.run("--limit", CANARY, host_agent_check_interfaces=["eth9"], host_agent_check_wait_timeout=0).failed(
        "1 rolled back"
    )
    assert (fabric.networks(CANARY), fabric.statuses()[0]) == ([], "invalid")
    fabric.run("--limit", CANARY, host_agent_retry_invalid=True).ok()
    assert (9 in fabric.networks(CANARY), fabric.statuses()[0]) == (True, "provisioned")
