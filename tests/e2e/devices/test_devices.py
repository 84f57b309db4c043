"""The device playbooks on a real kubelet and a real /sys. A test plugin and the test stand in for Akri's agent."""

import json
import shutil
from pathlib import Path

import pytest

from plugins.module_utils.api.client import Client
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.api.resources import NODES, PODS, condition_of, labels_of
from plugins.module_utils.cluster.checks import View
from plugins.module_utils.devices.check import read_supplies
from plugins.module_utils.devices.instances import CONFIGURATIONS, local_instance_name
from tests.support.akri import AKRI_CRDS, AgentStandIn
from tests.support.commands import Project
from tests.support.watching import eventually

pytestmark = pytest.mark.grants("devices")

NODE = "worker-1"
NULL, ZERO = (local_instance_name("memory", f"/devices/virtual/mem/{name}", NODE) for name in ("null", "zero"))


@pytest.fixture(scope="module")
def akri(lab):
    client = Client(Connection(kubeconfig=str(lab.kubeconfig)))
    with AKRI_CRDS.installed(client):
        handler = {"name": "udev", "discoveryDetails": json.dumps({"udevRules": ['KERNELS=="null|zero"']})}
        client.create(
            CONFIGURATIONS, {"metadata": {"name": "memory"}, "spec": {"discoveryHandler": handler}}, "default"
        )
        agent = AgentStandIn(client)
        agent.discover(NULL, [NODE], 3)
        yield agent
    lab.reset(NODE)


@pytest.fixture
def run(tmp_path):
    def playbook(name, **variables):
        return Project(tmp_path).playbook(f"nodesmith.kube.{name}", "--limit", NODE, **variables)

    return playbook


def report_of(finished):
    printed = finished.ok().output.rpartition("TASK [Report]")[2].partition("=> ")[2]
    return json.JSONDecoder().raw_decode(printed)[0]["msg"]


def test_discovery_finds_the_missing_and_the_stale_instance(akri, run):
    akri.discover("memory-000000", [NODE])
    report = report_of(run("devices", devices_label=True))
    assert [(it["instance"], it["devnodes"]) for it in report["missing"]] == [(ZERO, ["/dev/zero"])]
    assert [it["instance"] for it in report["stale"]] == ["default/memory-000000"]
    assert labels_of(akri.client.get(NODES, NODE))["device.nodesmith.kube/memory"] == "2"


def test_a_slot_whose_pod_is_gone_is_freed_unless_the_kubelet_cannot_be_asked(lab, akri, run):
    client = akri.client

    def works():
        return any(supply.working for supply in read_supplies(View(client, [NODE])).values())

    def start(name, **container):
        containers = [{"name": "main", "image": lab.pod_image, **container}]
        spec = {"nodeName": NODE, "terminationGracePeriodSeconds": 0, "containers": containers}
        client.create(PODS, {"metadata": {"name": name}, "spec": spec}, "default")

    def allocated(pod):
        """From the kubelet's checkpoint, so not by the socket under test."""
        uid = client.get(PODS, pod, "default")["metadata"]["uid"]
        checkpoint = json.loads(lab.exec(NODE, "cat /var/lib/kubelet/device-plugins/kubelet_internal_checkpoint"))
        (entry,) = (it for it in checkpoint["Data"]["PodDeviceEntries"] if it["PodUID"] == uid)
        return next(iter(entry["DeviceIDs"].values()))[0]

    shutil.copy(Path(__file__).with_name("plugin_for_device_tests.py"), lab.root(NODE) / "opt")
    lab.exec(NODE, "apt-get update && apt-get install --yes python3-grpcio")
    lab.exec(NODE, f"systemd-run python3 /opt/plugin_for_device_tests.py akri.sh/{NULL}=2 akri.sh/memory=1")
    eventually(works)
    users = {"stays": NULL, "goes": NULL, "takes-any": "memory"}
    for pod, resource in users.items():
        start(pod, resources={"limits": {f"akri.sh/{resource}": 1}})
    start("unready", readinessProbe={"exec": {"command": ["false"]}})
    eventually(lambda: all(client.get(PODS, pod, "default")["status"]["phase"] == "Running" for pod in users))
    stays, goes = allocated("stays"), allocated("goes")
    akri.claim(NULL, NODE, {0: NODE, 1: NODE, 2: f"C:{allocated('takes-any')}:{NODE}"})
    client.delete(PODS, "goes", "default")

    report = report_of(run("devices_repair", devices_grace_period=1))
    assert [it["slot"] for it in report["freed"]] == [goes]
    assert akri.usage(NULL).keys() == {stays, f"{NULL}-2"}
    assert condition_of(client.get(PODS, "unready", "default"), "Ready")["status"] == "False"
    assert akri.claim(NULL, "another-node", {goes[-1]: NODE}) == 200

    lab.exec(NODE, "systemctl stop kubelet")
    run("devices_repair", devices_grace_period=1).failed(f"No slot of {NODE} was freed", "does not answer")
    assert len(akri.usage(NULL)) == 3

    # What a rollout waits for: the Instance still lists the node, but nothing has registered with the new kubelet.
    lab.exec(NODE, "systemctl start kubelet")
    eventually(lambda: not works())
