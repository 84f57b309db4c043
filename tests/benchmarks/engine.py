"""How the rollout's own time grows with the fleet. The role does nothing, and a stand-in sends the heartbeats."""

import itertools
import json

from plugins.module_utils.api.resources import LEASES, NODES, PODS, name_of
from plugins.module_utils.cluster import journal
from plugins.plugin_utils.rollout.checks.heartbeat import HEARTBEAT_NAMESPACE
from tests.benchmarks.fleet import client_of
from tests.benchmarks.measuring import Row, in_turns, memory_row, seconds, timed
from tests.support.heartbeats import HeartbeatStandIn
from tests.support.watching import NodeWatcher, phase_of

_IDS = (f"bench-{number}" for number in itertools.count())


class Kubelets(NodeWatcher):
    """Beats for the nodes that are being verified. It knows them by a watch: lists would cost more than the rollout."""

    def __init__(self, server):
        super().__init__(server.kubeconfig)
        self._phases = {}
        self.heartbeats = HeartbeatStandIn(client_of(server), None, seconds=0.5)
        self.heartbeats.due = lambda: {name for name, phase in self._phases.copy().items() if phase == journal.VERIFY}

    def _see(self, node):
        self._phases[name_of(node)] = phase_of(node)


def _roll_out(project, *arguments):
    variables = {"rollout_role": "empty", "rollout_id": next(_IDS), "rollout_soak_seconds": 0}
    sample = timed(project, "ansible-playbook", "nodesmith.kube.rollout", *arguments, "-e", json.dumps(variables))
    sample.extra["id"] = variables["rollout_id"]
    return sample


def plan_rows(bench):
    def plan(size):
        sample = _roll_out(bench.project(size), "--check")
        assert f"{size} of {size} nodes to change" in sample.output, sample.output[-3000:]
        return sample

    large, small = in_turns(bench.runs, lambda: plan(5000), lambda: plan(500))
    return [
        Row("Plan for 5,000 nodes, 50,000 pods", "500 nodes, 5,000 pods", seconds(large), seconds(small), at_most=12),
        memory_row("  its memory", large, 500),
    ]


def rollout_rows(bench):
    def roll_out(size):
        client = bench.client(size)
        client.request("delete", LEASES, "", HEARTBEAT_NAMESPACE)
        kubelets = Kubelets(bench.server(size))
        with kubelets, kubelets.heartbeats:
            sample = _roll_out(bench.project(size))
        records = client.list(NODES, keep=journal.read)
        assert [(one.phase, one.components[0].hash) for one in records] == [(journal.DONE, sample.extra["id"])] * size
        return sample

    for client in map(bench.client, (50, 500)):  # no kubelet would end them
        for team in {pod["metadata"]["namespace"] for pod in client.list(PODS)}:
            client.request("delete", PODS, "", team, query={"gracePeriodSeconds": "0"})
    large, small = in_turns(bench.runs, lambda: roll_out(500), lambda: roll_out(50))
    return [Row("An empty role over 500 nodes", "50 nodes", seconds(large), seconds(small), at_most=12)]
