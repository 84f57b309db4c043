"""One shared device on real kubelets, with Akri's agent as a DaemonSet.

The agent is a stand-in, unless NODESMITH_AKRI names a folder with `agent` and `debug-echo-discovery-handler`.
"""

import json
import os
import shutil
from pathlib import Path

import pytest
import yaml

from plugins.module_utils.api.client import Client, in_parallel
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.api.resources import NODES, PODS, is_deleted
from plugins.module_utils.cluster.nodes import is_ready
from plugins.module_utils.devices.instances import INSTANCES, Instance, Offer
from tests.support.akri import AKRI_CRDS, AgentStandIn
from tests.support.commands import Project
from tests.support.rollouts import Rollouts
from tests.support.watching import FlowWatcher, assert_nothing_left_over, eventually

pytestmark = pytest.mark.grants("devices")

REAL = os.environ.get("NODESMITH_AKRI")
FIRST, SECOND = HOSTS = ("worker-1", "worker-2")
HOME = "/opt/akri"
CAMERA = {"capacity": 1, "discoveryHandler": {"name": "debugEcho", "discoveryDetails": '{"descriptions": ["door"]}'}}


class Akri:
    def __init__(self, lab, project):
        self.lab, self.project, self.client = lab, project, Client(Connection(kubeconfig=str(lab.kubeconfig)))

    def install(self, node):
        home = self.lab.root(node) / HOME.lstrip("/")
        shutil.copytree(REAL or Path(__file__).parent, home)
        access = yaml.safe_load(self.lab.kubeconfig.read_text())
        access["users"][0]["user"] = {"token": self.lab.kubectl("create", "token", "akri").strip()}
        (home / "kubeconfig").write_text(json.dumps(access))
        self.lab.exec(node, "mkdir /var/lib/akri" if REAL else "apt-get update && apt-get install --yes python3-grpcio")
        self.lab.kubectl("label", "node", node, "akri=agent", "akri-handler=yes")

    def workload(self, kind, name, container, **pod):
        labels = {"app.kubernetes.io/name": name, "test": "akri"}
        pod = {"containers": [{"name": "main", "image": self.lab.pod_image, **container}], **pod}
        template = {"metadata": {"labels": labels}, "spec": {**pod, "terminationGracePeriodSeconds": 1}}
        spec = {"selector": {"matchLabels": labels}, "template": template}
        body = {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "labels": labels}, "spec": spec}
        self.lab.kubectl("create", "--filename=-", stdin=json.dumps(body))

    def run_on_hosts(self, name, command, selector):
        """The lab's one image has no libraries, so the program runs in the node's files."""
        given = {
            "KUBECONFIG": f"{HOME}/kubeconfig",
            "DISCOVERY_HANDLERS_DIRECTORY": "/var/lib/akri",
            "DEBUG_ECHO_INSTANCES_SHARED": "true",
            "RUST_LOG": "info",
        }
        node = {"name": "AGENT_NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}
        container = {
            "command": ["chroot", "/host", *command.split()],
            "env": [node, *({"name": key, "value": value} for key, value in given.items())],
            "volumeMounts": [{"name": "host", "mountPath": "/host"}],
            "securityContext": {"privileged": True},
        }
        volumes = [{"name": "host", "hostPath": {"path": "/"}}]
        self.workload("DaemonSet", name, container, volumes=volumes, nodeSelector=selector)

    def instance(self):
        return next(iter(self.client.list(INSTANCES, keep=Instance.of)), None)

    def offering(self):
        instance = self.instance()
        offers = {node: Offer.of(self.client.get(NODES, node)) for node in (instance.nodes if instance else ())}
        return sorted(node for node, offer in offers.items() if instance.works_on(node, offer))

    def pods(self, name):
        return self.client.list(PODS, label_selector=f"app.kubernetes.io/name={name}")

    def viewers(self):
        return [pod["spec"]["nodeName"] for pod in self.pods("viewer") if is_ready(pod) and not is_deleted(pod)]

    def unplug(self, node):
        self.lab.exec(node, "echo OFFLINE > /tmp/debug-echo-availability.txt")

    def playbook(self, name, **variables):
        return self.project.playbook(f"nodesmith.kube.{name}", "--limit", ",".join(HOSTS), **variables)


@pytest.fixture(scope="module")
def akri(lab, tmp_path_factory):
    running = Akri(lab, Project(tmp_path_factory.mktemp("akri")))
    lab.kubectl("create", "serviceaccount", "akri")
    lab.kubectl("create", "clusterrolebinding", "akri", "--clusterrole=cluster-admin", "--serviceaccount=default:akri")
    with AKRI_CRDS.installed(running.client):
        in_parallel(running.install, HOSTS)
        agent = f"{HOME}/agent" if REAL else f"/usr/bin/python3 {HOME}/agent_standin.py"
        running.run_on_hosts("akri-agent", agent, {"akri": "agent"})
        if REAL:
            running.run_on_hosts("akri-echo", f"{HOME}/debug-echo-discovery-handler", {"akri-handler": "yes"})
        running.project.play([{"nodesmith.kube.device_config": {"name": "camera", "spec": CAMERA}}]).ok()
        eventually(lambda: running.offering() == list(HOSTS))
        yield running
        lab.kubectl("delete", "daemonsets,deployments", "--selector=test=akri", "--cascade=foreground")
        AgentStandIn(running.client).clear()
    lab.kubectl("delete", "serviceaccount/akri", "clusterrolebinding/akri")
    lab.reset(*HOSTS)


def test_the_nodes_that_have_the_device_are_a_group(akri):
    assert akri.project.inventory()["device_camera"]["hosts"] == list(HOSTS)


def test_a_slot_that_the_agent_never_frees_is_repaired_and_taken_by_the_other_node(akri, lab):
    wants = {"resources": {"limits": {akri.instance().resource: 1}}}
    akri.workload("Deployment", "viewer", wants)
    (holder,) = eventually(akri.viewers)
    lab.kubectl("cordon", holder)
    lab.kubectl("delete", "pods", "--selector=app.kubernetes.io/name=viewer")
    assert not akri.client.wait_for(akri.viewers, 45 if REAL else 2)  # the agent says that it waits 20 s

    akri.playbook("devices_repair", devices_grace_period=1).ok()
    assert eventually(akri.viewers) != [holder]
    lab.kubectl("uncordon", holder)


def test_a_rollout_that_restarts_kubelets_keeps_the_device_in_use(akri, lab, tmp_path):
    """Each node's change waits until the other serves the device's one user."""
    ask = "kubectl get pods -l app.kubernetes.io/name=viewer --field-selector=status.phase=Running -o name | grep ."
    awaiting = {"ansible.builtin.shell": ask, "delegate_to": "localhost", "become": False, "retries": 20, "delay": 1}
    restart = {"ansible.builtin.command": "systemctl restart kubelet"}
    with FlowWatcher(lab.kubeconfig) as watcher:
        rollouts = Rollouts(Project(tmp_path), watcher, None)
        rollouts.project.write("roles/restart/tasks/main.yml", [awaiting, restart])
        wide = {"rollout_serial": "100%", "rollout_max_unavailable": "100%", "rollout_max_per_domain": "100%"}
        timely = {"rollout_device_timeout": 60 if REAL else 18}
        rollouts.run(rollout_role="restart", rollout_id="1", rollout_hosts=list(HOSTS), **wide, **timely).ok()
    assert (watcher.most, akri.offering(), len(akri.viewers())) == (1, list(HOSTS), 1)
    assert sum("so its pod" in warning for warning in rollouts.report()["warnings"]) == 2
    assert_nothing_left_over(akri.client)


@pytest.mark.slow
def test_an_instance_is_removed_on_request_once_no_node_has_its_device(akri, lab):
    lab.kubectl("delete", "deployment", "viewer")
    akri.unplug(FIRST)
    eventually(lambda: akri.instance().nodes == (SECOND,))
    akri.playbook("devices", devices_remove_stale=True).ok()
    assert akri.offering() == [SECOND]

    # The last agent is down as the device goes, and Akri's controller takes its node off the Instance.
    lab.kubectl("label", "node", SECOND, "akri-")
    eventually(lambda: len(akri.pods("akri-agent")) == 1)
    akri.unplug(SECOND)
    akri.client.patch(INSTANCES, akri.instance().name, {"spec": {"nodes": []}}, "default")
    assert "no node has it" in akri.playbook("devices").ok().text
    assert akri.instance().deletable.finalizers.by_agents == {SECOND}
    akri.playbook("devices", devices_remove_stale=True).ok()
    assert not akri.instance()

    lab.exec(FIRST, "rm /tmp/debug-echo-availability.txt")
    eventually(lambda: akri.offering() == [FIRST])
