"""The engine on a real API server. Its hosts are local connections, and a stand-in sends the kubelets' heartbeats."""

import json
import shutil
import sys
import threading
from datetime import UTC, datetime

import pytest

from plugins.module_utils.resources import LEASES, NODES, name_of
from plugins.module_utils.rollout.lock import MICRO_TIME
from tests.support.commands import ROOT
from tests.support.watching import NodeWatcher, eventually, phase_of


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


class Rollouts:
    """Rolls out the role `marker` from a project's roles/ folder."""

    def __init__(self, project, cluster, watcher, heartbeats):
        self.project, self.cluster, self.watcher, self.heartbeats = project, cluster, watcher, heartbeats
        self.hosts = project.folder / "hosts"
        self.hosts.mkdir()
        shutil.copytree(ROOT / "tests/support/roles", project.folder / "roles")
        local = {"ansible_connection": "local", "ansible_become": False, "ansible_python_interpreter": sys.executable}
        project.write(
            "inventory/group_vars/all.yml", {**local, "ansible_pipelining": True, "marker_folder": str(self.hosts)}
        )

    def command(self, *arguments, playbook="rollout", **variables):
        usual = {"rollout_role": "marker", "rollout_soak_seconds": 0, "rollout_report_dir": "reports"}
        name = playbook if "." in playbook else f"nodesmith.kube.{playbook}"
        return ["ansible-playbook", name, *arguments, "-e", json.dumps({**usual, **variables})]

    def run(self, *arguments, **variables):
        return self.project.run(*self.command(*arguments, **variables))

    def start_until(self, node, step, **variables):
        """Start a rollout, and return once it is held in this step of this node."""
        self.steer(node, f"hold-{step}")
        process = self.project.start(*self.command(**variables))
        eventually(lambda: process.poll() is not None or step in self.steps(node), f"{node} to reach {step}")
        assert process.poll() is None, process.communicate()[0]
        return process

    def kill(self, process):
        process.kill()
        self.stop_steering()
        return process.communicate()[0]  # the keeper has the output open until it has unlocked

    def steer(self, node, how):
        (self.hosts / f"{node}.{how}").touch()

    def stop_steering(self):
        for file in (*self.hosts.glob("*.fail-*"), *self.hosts.glob("*.hold-*")):
            file.unlink()

    def cut_off(self, node):
        self.project.write(
            f"inventory/host_vars/{node}.yml",
            {"ansible_connection": "ssh", "ansible_host": "127.0.0.1", "ansible_port": 1},
        )

    def log(self):
        log = self.hosts / "log"
        return [tuple(line.split()) for line in log.read_text().splitlines()] if log.exists() else []

    def steps(self, node):
        return [step for name, step in self.log() if name == node]

    def order(self, step):
        return [name for name, logged in self.log() if logged == step]

    def upgraded(self):
        return sorted(file.stem for file in self.hosts.glob("*.version") if file.read_text() != "v1\n")

    def report(self):
        return json.loads(
            max((self.project.folder / "reports").glob("*.json"), key=lambda file: file.stat().st_mtime).read_text()
        )

    def node(self, name):
        return next(node for node in self.report()["nodes"] if node["name"] == name)

    def outcomes(self):
        return {node["name"]: node["outcome"] for node in self.report()["nodes"]}


@pytest.fixture
def rollouts(server, client, cluster, project):
    heartbeats = HeartbeatStandIn(client)
    heartbeats.start()
    with NodeWatcher(server.kubeconfig) as watcher:
        running = Rollouts(project, cluster, watcher, heartbeats)
        yield running
        running.stop_steering()
    heartbeats.ended.set()
    heartbeats.join()
