"""On real hosts: a wrong address changes nothing, and a service's log stays out of the cluster."""

import stat

import pytest

from plugins.module_utils.api.client import Client
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.api.resources import NODES
from plugins.module_utils.cluster import identity, journal, lock
from plugins.module_utils.cluster.identity import Identity
from tests.support.commands import Project
from tests.support.rollouts import Rollouts

BOOT = "cat /proc/sys/kernel/random/boot_id"
SECRET = "7be1c94d"
UNIT = """[Service]
ExecStart=/bin/sh -c 'test -e /run/leaky || exec sleep infinity; cat /run/leaky; sleep 0.5; exit 1'
"""


@pytest.fixture
def client(lab):
    return Client(Connection(kubeconfig=str(lab.kubeconfig)))


@pytest.fixture
def rollouts(lab, tmp_path):
    yield Rollouts(Project(tmp_path), None, None)
    lab.kubectl("delete", "lease", "--namespace", lock.NAMESPACE, lock.NAME, "--ignore-not-found")


def test_a_node_with_another_nodes_address_reboots_neither(lab, client, rollouts):
    nodes = {name: client.get(NODES, name) for name in ("worker-1", "worker-2")}
    assert Identity.of_host(lab.exec("worker-1", identity.COMMAND)) == Identity.of_node(nodes["worker-1"])
    boots = [lab.exec(name, BOOT) for name in nodes]
    # As the inventory would make it from the Node, whose kubelet would correct a false status within seconds.
    address = next(one["address"] for one in nodes["worker-1"]["status"]["addresses"] if one["type"] == "InternalIP")
    rollouts.project.write("host_vars/worker-2.yml", {"ansible_host": address})
    del rollouts.usual["rollout_role"]
    run = rollouts.run(playbook="reboot", rollout_hosts="worker-2", reboot_all=True, rollout_id="wrong-address")
    run.failed("The host worker-2 is not proved to be the machine of the Node worker-2: it calls itself worker-1")
    plain = [{"include_role": {"name": "nodesmith.kube.host_agent"}}]
    rollouts.project.play(plain, hosts="worker-2").failed("is not proved to be the machine of the Node worker-2")
    assert [lab.exec(name, BOOT) for name in nodes] == boots
    assert rollouts.node("worker-2")["timeline"] == []


@pytest.fixture
def leaky(lab, client):
    lab.exec("worker-1", f"cat >/run/systemd/system/leaky.service <<'END'\n{UNIT}END\nsystemctl start leaky")
    yield
    client.patch(
        NODES, "worker-1", {"metadata": {"annotations": {journal.ANNOTATION: None}}, "spec": {"unschedulable": None}}
    )
    lab.reset("worker-1")


def test_the_log_of_a_service_that_fails_in_the_undo_stays_in_the_private_reports(lab, rollouts, leaky):
    # The undo restarts the service, since the role did, and does not take back what is in /run.
    logged = f"postgres://app:{SECRET}@db password={SECRET}"
    tasks = [
        {"copy": {"content": "new", "dest": "/etc/leaky.conf"}},
        {"copy": {"content": f"{logged}\n", "dest": "/run/leaky"}},
        {"shell": "systemctl restart leaky; sleep 1; exit 1"},
    ]
    rollouts.project.write("roles/leak/tasks/main.yml", tasks)
    variables = {"rollout_role": "leak", "rollout_id": "leak", "rollout_undo": "auto", "rollout_drain": "never"}
    rollouts.run(rollout_hosts="worker-1", **variables).failed("leaky.service")
    assert rollouts.outcomes() == {"worker-1": "stranded"}
    in_cluster = lab.kubectl("get", "nodes,events,leases", "-Aojson")
    assert "leak: main.yml failed" in in_cluster and SECRET not in in_cluster
    reports = list((rollouts.project.folder / "reports").iterdir())
    assert [(SECRET in file.read_text(), stat.S_IMODE(file.stat().st_mode)) for file in reports] == [(True, 0o600)] * 2
