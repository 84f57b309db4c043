"""The earlier release sets a lab up, and this code takes it over. The tests are one story, and run in order.

The release installs everything, changes a pool's template, and is killed in the second batch of a change to all else.
Every run has only the rights of that release's rbac/, until the changelog's upgrade step gives it today's.
"""

import json
import re
from contextlib import contextmanager

import pytest

from lab import kata_standin, yurthub_standin
from plugins.module_utils.api.client import Client
from plugins.module_utils.api.connection import Connection
from tests.e2e.host_tasks import Agent, mesh
from tests.e2e.workers import pools
from tests.support import accounts
from tests.support.rollouts import Rollouts
from tests.support.watching import assert_nothing_left_over, eventually
from tests.upgrade import release

# The killed run has finished the first, and leaves the other two half-changed.
CANARY, SECOND, THIRD = NODES = ("worker-1", "worker-2", "worker-3")
EDGE = (CANARY, SECOND)
PREFIX = "192.0.2.0/24"
OLD = {"kata_version": "3.20.0", "yurthub_version": "v1.7.0", "frr_networks": []}
NEW = {"kata_version": "4.1.0", "yurthub_version": "v1.7.1", "frr_networks": [PREFIX]}
MARKER = {"rollout_role": "marker", "rollout_id": "v2"}  # a user's role, in which a run can be held
AGENT = "sha256sum /usr/local/lib/nodesmith-agent.pyz; systemctl show --property=MainPID nodesmith-agent"
OWN_FILES = "cat /etc/containerd/config.toml /var/lib/kubelet/kubeadm-flags.env"


def template(pods):
    return {
        "labels": {"example.com/pods": pods},
        "taints": ["example.com/pool=edge:NoSchedule"],
        "kubelet": {"maxPods": pods},
    }


class Story:
    def __init__(self, lab, folder):
        self.lab, self.client = lab, Client(Connection(kubeconfig=str(lab.kubeconfig)))
        self.pool = pools.Story(lab, folder)
        self.project = self.pool.project
        self.rollouts = Rollouts(self.project, None, lambda node: lab.root(node) / "var/tmp/marker")
        self.rollouts.usual |= {
            **kata_standin.variables(folder / "archives", ["3.20.0", "4.1.0"]),
            **yurthub_standin.variables(folder / "archives", ["v1.7.0", "v1.7.1"]),
            **mesh(lab, NODES),
            "host_agent_underlay_interface": "eth0",
            "rollout_role": "",
            "rollout_serial": [3],
            "rollout_max_unavailable": 3,
            "rollout_max_per_domain": 3,
        }
        self.original = self.on_each(OWN_FILES)

    @contextmanager
    def earlier_release(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(self.project.environment, "ANSIBLE_COLLECTIONS_PATH", str(release.COLLECTIONS))
            yield

    def run(self, playbook, *nodes, **variables):
        """Under --limit a change stays open, so that a later run can take it back."""
        return self.rollouts.run(f"--limit={','.join(nodes or NODES)}", playbook=playbook, **variables).ok()

    def declare(self, number):
        spec = {"id": number, "vni": 10000 + number, "mtu": 1400, "createMacVLANInterface": True}
        return {"nodesmith.kube.layer2_network": {"name": f"n{number}", "spec": spec}}

    def on_each(self, command):
        return [self.lab.exec(node, command) for node in NODES]

    def has(self, node):
        """What runs on the node, in the terms of OLD and NEW, and its networks."""
        hub = self.lab.exec(node, "systemctl -q is-active yurthub && tail -n 1 /usr/local/bin/yurthub", check=False)
        return {
            "kata_version": self.lab.exec(node, "cat /opt/kata/VERSION").strip(),
            "yurthub_version": hub.strip("# \n"),
            "frr_networks": re.findall(r"^ +network (\S+)", self.lab.exec(node, "vtysh -c 'show run'"), re.MULTILINE),
            "networks": sorted(name for name in Agent(self.lab, node).links() if name.startswith("l2.")),
        }

    def assert_has(self, wanted, *nodes):
        listed = self.project.inventory()["_meta"]["hostvars"]
        for node in nodes:
            others = {"networks": ["l2.1", "l2.2"] if wanted == NEW else ["l2.1"]}
            assert self.has(node) == wanted | others | ({} if node in EDGE else {"yurthub_version": ""}), node
            assert listed[node]["k8s_kata_version"] == wanted["kata_version"], node
            assert listed[node]["k8s_yurt_status"] == ("converted" if node in EDGE else "unconverted"), node

    def assert_kata_starts_a_pod(self, node, version):
        spec = {
            "nodeName": node,
            "runtimeClassName": "kata-qemu",
            "containers": [{"name": "main", "image": self.lab.pod_image}],
        }
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "kata"}, "spec": spec}
        self.lab.kubectl("create", "--filename=-", stdin=json.dumps(pod))
        self.lab.kubectl("wait", "--for=condition=Ready", "pod/kata", "--timeout=60s")
        assert f"/{version}-" in self.lab.exec(node, "tail -n 1 /run/kata-standin.log")
        self.lab.kubectl("delete", "pod", "kata")

    def agents(self):
        """Each agent's confirmed, previous and pending config."""
        answers = [Agent(self.lab, node).call("Status") for node in NODES]
        return [(answer["hash"], answer["previous_hash"], answer["pending"], answer["error"]) for answer in answers]

    def connect_pods(self):
        for number, node in enumerate(NODES, start=1):
            self.lab.exec(
                node,
                "ip netns add pod; ip link add pod link vlan.1 netns pod type macvlan mode bridge;"
                f"ip -n pod address add 10.9.0.{number}/24 dev pod; ip -n pod link set pod up",
            )
        for number in (2, 3):
            self.lab.exec(CANARY, f"ip netns exec pod ping -c1 -w60 10.9.0.{number}")

    @contextmanager
    def losing_no_packet(self):
        """From the first node to each of the others, over the first network."""
        for number in (2, 3):
            output = f"--property=StandardOutput=truncate:/run/ping{number}"
            self.lab.exec(CANARY, f"systemd-run -u ping{number} {output} ip netns exec pod ping -i0.05 10.9.0.{number}")
        try:
            yield
        finally:
            self.lab.exec(CANARY, "systemctl stop ping2 ping3")
        for number in (2, 3):
            output = self.lab.exec(CANARY, f"cat /run/ping{number}")
            answered = {int(one) for one in re.findall(r"bytes from .* icmp_seq=(\d+)", output)}
            assert len(answered) > 100
            assert set(range(1, max(answered))) - answered == set()
            self.lab.exec(CANARY, f"ip netns exec pod ping -c1 -W2 10.9.0.{number}")


@pytest.fixture(scope="module")
def story(lab, tmp_path_factory):
    release.unpack()
    lab.kubectl("scale", "deployment/web", "--replicas=0")  # its budget allows no batch of several nodes
    lab.kubectl("label", "node", *NODES, "--overwrite", "topology.kubernetes.io/zone=zone-a")
    for name in pools.SPARES:
        lab.add_spare(name)
    rbac = release.SOURCE / "rbac"
    grants = [file.stem for file in rbac.glob("grants/*.yml")]
    with accounts.granted(lab, *grants, rbac=rbac), pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", str(accounts.kubeconfig_of(lab, "rollout")))
        yield Story(lab, tmp_path_factory.mktemp("upgrade"))


def test_the_release_installs_everything(story):
    lab = story.lab
    lab.kubectl("label", "node", *NODES, "example.com/kata=true")
    lab.kubectl("label", "node", *EDGE, "apps.openyurt.io/nodepool=north")
    foreign = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "kata-qemu"}}
    foreign |= {"handler": "kata-qemu", "overhead": {"podFixed": {"memory": "160Mi"}}}
    lab.kubectl("create", "--filename=-", stdin=json.dumps(foreign))
    kata = {"name": "cluster", "spec": {"kataConfigPoolSelector": {"matchLabels": {"example.com/kata": True}}}}
    with story.earlier_release():
        story.project.play(
            [{"nodesmith.kube.network_crds": {}}, story.declare(1), {"nodesmith.kube.kata_config": kata}]
        ).ok()
        story.rollouts.run(playbook="site", kata_adopt=True, **OLD).ok()
        story.assert_has(OLD, *NODES)
    story.connect_pods()
    release.save_host(lab, CANARY, "installed")
    release.save_report(story.rollouts.report(), "installed")


def test_the_release_joins_two_workers_and_changes_the_template_of_one(story):
    with story.earlier_release():
        story.pool.run(2, template(40)).ok()
        story.pool.run(2, template(50), rollout_max_batches=1).ok()
    eventually(lambda: story.pool.max_pods() == ["50", "40"])
    release.save_host(story.lab, pools.FIRST, "pooled")
    release.save_cluster(story.lab, "installed")


def test_the_release_is_killed_in_its_second_batch(story):
    rollouts = story.rollouts
    with story.earlier_release():
        story.project.play([story.declare(2)]).ok()
        for node in (SECOND, THIRD):
            rollouts.steer(node, "hold-main")
        process = rollouts.start(
            lambda: all("main" in rollouts.steps(node) for node in (SECOND, THIRD)),
            seconds=400,
            playbook="site",
            rollout_hosts=",".join(NODES),
            rollout_serial=[1, 2],
            **NEW,
            **MARKER,
        )
    release.save_cluster(story.lab, "mid-batch")
    assert "ansible-playbook ended early" in rollouts.kill(process)
    assert rollouts.outcomes() == {CANARY: "changed", SECOND: "stranded", THIRD: "stranded"}
    release.save_host(story.lab, CANARY, "upgraded")
    release.save_host(story.lab, SECOND, "mid-batch")
    release.save_report(rollouts.report(), "killed")


def test_a_half_changed_node_is_rolled_back(story):
    with story.losing_no_packet():
        story.run("recover", THIRD, rollout_recover="rollback", **NEW, **MARKER)
    story.assert_has(OLD, THIRD)
    story.assert_kata_starts_a_pod(THIRD, "3.20.0")
    assert story.rollouts.outcomes()[THIRD] == "rolled_back"


def test_a_half_changed_node_is_finished(story):
    """That updates its agent, which must still know the config to which the next test goes back."""
    agents, earlier = story.agents(), story.lab.exec(SECOND, AGENT).splitlines()
    with story.losing_no_packet():
        story.run("recover", **NEW, **MARKER)
    assert story.rollouts.outcomes()[SECOND] == "changed"
    story.assert_has(NEW, CANARY, SECOND)
    story.assert_kata_starts_a_pod(SECOND, "4.1.0")
    assert set(story.lab.exec(SECOND, AGENT).splitlines()).isdisjoint(earlier)
    assert story.agents() == agents
    assert_nothing_left_over(story.client)


def test_the_releases_change_is_taken_back(story):
    """The first node has only the release's records, and the second has been through both."""
    with story.losing_no_packet():
        story.run("recover", rollout_recover="rollback_all", **NEW, **MARKER)
    assert [story.rollouts.outcomes()[node] for node in EDGE] == ["rolled_back"] * 2
    story.assert_has(OLD, *NODES)
    story.assert_kata_starts_a_pod(CANARY, "3.20.0")
    assert_nothing_left_over(story.client)


def test_the_releases_template_change_is_taken_back(story):
    story.rollouts.run(playbook="recover", rollout_recover="rollback_all").ok()
    eventually(lambda: story.pool.max_pods() == ["40", "40"])
    assert story.pool.nodes()[pools.FIRST]["metadata"]["labels"]["example.com/pods"] == "40"


def test_a_new_change_begins_only_after_the_upgrade_step(story):
    refused = story.rollouts.run(playbook="network", **OLD)
    refused.failed("'get' on 'daemonsets'", "apply rbac/read.yml", "Nothing was changed")
    story.lab.kubectl("apply", *(f"--filename={accounts.RBAC / name}" for name in ("read.yml", "rollout.yml")))


def test_the_agent_is_updated_under_traffic_and_keeps_its_state(story):
    devices = "ip -oneline link show group 1853058304 | cut -d' ' -f1,2"
    story.lab.kubectl("delete", "Layer2NetworkConfiguration", "n2")
    before = story.agents(), story.on_each(devices)
    earlier = story.lab.exec(CANARY, AGENT).splitlines()
    with story.losing_no_packet():
        story.run("network", **OLD)
    assert set(story.lab.exec(CANARY, AGENT).splitlines()).isdisjoint(earlier)
    assert (story.agents(), story.on_each(devices)) == before


def test_everything_is_upgraded(story):
    story.pool.run(2, template(60)).ok()
    eventually(lambda: story.pool.max_pods() == ["60", "60"])
    story.project.play([story.declare(2)]).ok()
    with story.losing_no_packet():
        story.run("site", **NEW)
    story.assert_has(NEW, *NODES)
    story.assert_kata_starts_a_pod(CANARY, "4.1.0")
    assert not re.search("changed=[1-9]", (again := story.run("site", **NEW)).output), again.output


def test_the_upgrade_is_taken_back(story):
    with story.losing_no_packet():
        story.run("recover", rollout_recover="rollback_all", **NEW)
    story.assert_has(OLD, *NODES)
    assert_nothing_left_over(story.client)


def test_everything_is_uninstalled(story):
    lab = story.lab
    story.pool.run(0, template(60)).ok()
    assert (story.pool.nodes(), story.pool.claims()) == ({}, {})
    assert [lab.exec(name, "find /etc/kubernetes /var/lib/kubelet -type f") for name in pools.SPARES] == ["", ""]

    lab.kubectl("delete", "kataconfig", "cluster", "--wait=false")
    story.rollouts.run(playbook="site", yurthub_state="absent", host_agent_state="absent").ok()
    story.rollouts.run(playbook="network", frr_state="absent", host_agent_state="absent").ok()
    assert story.on_each(OWN_FILES) == story.original
    programs = "/opt/kata /usr/local/bin/yurthub /usr/local/lib/nodesmith-agent.pyz /usr/bin/vtysh"
    assert (
        story.on_each(f"ls -d {programs}; systemctl list-unit-files | grep -E 'nodesmith|yurthub|frr'; true")
        == [""] * 3
    )
    assert [Agent(lab, node).links() for node in NODES] == [{}] * 3
    assert lab.kubectl("get", "kataconfig,runtimeclass", "--output=name") == ""
    assert not re.search(
        "kata-runtime|openyurt.io/(nodepool|is-edge-worker=true)", lab.kubectl("get", "nodes", "--show-labels")
    )
    lab.kubectl("wait", "--for=condition=Ready", "nodes", "--all")
    assert_nothing_left_over(story.client)
