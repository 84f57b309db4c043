"""The engine on a real API server. Its hosts are local connections, and a stand-in sends the kubelets' heartbeats."""

import sys
import threading
from datetime import UTC, datetime

import pytest

from plugins.module_utils.resources import LEASES, NODES, name_of
from plugins.module_utils.rollout.lock import MICRO_TIME
from tests.support.rollouts import Rollouts
from tests.support.watching import NodeWatcher, phase_of


class HeartbeatStandIn(threading.Thread):
    def __init__(self, client):
        super().__init__()
        self.client, self.silent, self.ended = client, set(), threading.Event()

    def run(self):
        leases = set()
        while not self.ended.wait(0.2):
            for node in self.client.list(NODES):
                name = name_of(node)
                if phase_of(node) not in ("verify", "soak", "rollback") or name in self.silent:
                    continue
                if name not in leases:
                    leases.add(name_of(self.client.create(LEASES, {"metadata": {"name": name}}, "kube-node-lease")))
                self.client.patch(
                    LEASES, name, {"spec": {"renewTime": datetime.now(UTC).strftime(MICRO_TIME)}}, "kube-node-lease"
                )


class LocalRollouts(Rollouts):
    """All hosts share one folder, so its log has their steps in order."""

    def __init__(self, project, watcher, heartbeats):
        self.hosts, self.heartbeats = project.folder / "hosts", heartbeats
        super().__init__(project, watcher, lambda node: self.hosts)
        self.hosts.mkdir()
        local = {"ansible_connection": "local", "ansible_become": False, "ansible_python_interpreter": sys.executable}
        project.write(
            "inventory/group_vars/all.yml", {**local, "ansible_pipelining": True, "marker_folder": str(self.hosts)}
        )

    def cut_off(self, node):
        closed_port = {"ansible_connection": "ssh", "ansible_host": "127.0.0.1", "ansible_port": 1}
        self.project.write(f"inventory/host_vars/{node}.yml", closed_port)

    def order(self, step):
        return [name for name, logged in self.log() if logged == step]

    def upgraded(self):
        return sorted(file.stem for file in self.hosts.glob("*.version") if file.read_text() != "v1\n")


@pytest.fixture
def rollouts(server, client, cluster, project):
    heartbeats = HeartbeatStandIn(client)
    heartbeats.start()
    with NodeWatcher(server.kubeconfig) as watcher:
        running = LocalRollouts(project, watcher, heartbeats)
        yield running
        running.stop_steering()
    heartbeats.ended.set()
    heartbeats.join()
