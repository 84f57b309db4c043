"""A half-upgraded cluster, as the inventory, the gate and the playbook see it. No host is reached."""

import threading

import pytest

from plugins.module_utils.api.resources import PODS
from plugins.module_utils.cluster import servers
from plugins.module_utils.cluster.checks import FAIL, PASS, WAIT, Terms, View
from plugins.module_utils.cluster.fleet import read_fleet
from plugins.module_utils.errors import Failure
from plugins.module_utils.upgrading.check import Skew

ROLE = {"node-role.kubernetes.io/control-plane": ""}
SERVERS = {"control-1": ("v1.34.0", []), "control-2": ("v1.34.0@sha256:" + "0" * 64, ["--emulated-version=kube=1.33"])}


@pytest.fixture
def half_upgraded(cluster, client):
    cluster.add_node("worker-1", status={"nodeInfo": {"kubeletVersion": "v1.33.4"}})
    for node, (tag, flags) in SERVERS.items():
        cluster.add_node(node, ROLE, status={"nodeInfo": {"kubeletVersion": "v1.33.4"}})
        container = {"name": "server", "image": f"mirror:5000/kube-apiserver:{tag}", "command": ["server", *flags]}
        metadata = {"name": node, "labels": {"component": "kube-apiserver"}}
        client.create(
            PODS, {"metadata": metadata, "spec": {"nodeName": node, "containers": [container]}}, "kube-system"
        )
    yield
    for node in SERVERS:
        client.delete(PODS, node, "kube-system", at_once=True)


def test_the_inventory_and_status_show_the_versions(half_upgraded, project):
    listed = project.inventory()

    hosts = listed["_meta"]["hostvars"]
    versions = {name: variables["k8s_api_server_version"] for name, variables in hosts.items()}
    assert versions == {"control-1": "1.34.0", "control-2": "1.34.0 as 1.33", "worker-1": ""}
    assert sorted(listed["kubelet_1_33_4"]["hosts"]) == sorted(hosts)
    assert "1.33.4 1.34.0 as 1.33" in project.playbook("nodesmith.kube.status").ok().text


@pytest.mark.parametrize(
    ("node", "after", "state"),
    [
        ("worker-1", {"upgrade": "1.34.0"}, FAIL),
        ("worker-1", {"upgrade": "1.33.9"}, PASS),
        ("worker-1", {"mine": "1.34.0"}, PASS),
        ("control-2", {"upgrade": "1.34.0"}, PASS),
    ],
)
def test_a_worker_gets_no_minor_version_that_an_api_server_lacks(half_upgraded, client, node, after, state):
    view = View(client, [node], read_fleet(client), terms={node: Terms(after=after)})
    assert Skew({}).admit(view, node).state == state


def test_a_worker_waits_for_a_server_whose_pod_is_missing(half_upgraded, cluster, client):
    cluster.add_node("control-3", ROLE)
    view = View(client, ["worker-1"], read_fleet(client), terms={"worker-1": Terms(after={"upgrade": "1.33.9"})})

    verdict = Skew({}).admit(view, "worker-1")

    assert (verdict.state, "control-3" in verdict.reason) == (WAIT, True)


def test_a_missing_pod_is_waited_for_and_then_refused(half_upgraded, cluster, client, monkeypatch):
    cluster.add_node("etcd-1", {"node-role.kubernetes.io/etcd": ""})
    pod = client.get(PODS, "control-2", "kube-system")
    again = {"metadata": {"name": "control-2", "labels": pod["metadata"]["labels"]}, "spec": pod["spec"]}
    client.delete(PODS, "control-2", "kube-system", at_once=True)
    with monkeypatch.context() as patched:
        patched.setattr(servers, "POD_RETURNS_WITHIN", 0)
        with pytest.raises(Failure, match="The version of the API server on control-2 is unknown"):
            servers.read_all(client)

    threading.Timer(0.5, client.create, (PODS, again, "kube-system")).start()

    assert sorted(servers.read_all(client)) == ["control-1", "control-2"]


def test_the_playbook_refuses_before_it_reaches_a_host(half_upgraded, cluster, project):
    project.playbook("nodesmith.kube.upgrade").failed("upgrade_version is not set", "1.34.0, 1.34.0 as 1.33")
    project.playbook("nodesmith.kube.upgrade", upgrade_verison="1.34.0").failed("Did you mean upgrade_version")
    project.playbook("nodesmith.kube.upgrade", upgrade_version="1.35.0").failed("would skip a minor version")
    cluster.add_node("other", status={"nodeInfo": {"kubeletVersion": "v1.33.4+k3s1"}})
    project.playbook("nodesmith.kube.upgrade", upgrade_version="1.34.0").failed("k3s manages this cluster")
