"""Drain random clusters under the real scheduler and controllers, and compare that with the rehearsal.

A stand-in for the kubelets makes a pod Ready once it is bound. `python -m tests.rehearsal.judge FIRST COUNT` counts.
"""

import json
import re
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from lab.apiserver import ApiServer
from plugins.module_utils.api.client import Client, in_parallel
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.api.errors import Conflict, NotFound
from plugins.module_utils.api.resources import BUDGETS, NAMESPACES, NODES, PODS, Resource, condition_of, name_of
from plugins.module_utils.cluster import marks
from plugins.module_utils.cluster.checks import View
from plugins.module_utils.cluster.drain import Drain
from plugins.module_utils.cluster.eviction import HOSTNAME, Rules
from plugins.module_utils.cluster.nodes import is_cordoned, is_ready
from plugins.module_utils.cluster.volumes import CLAIMS, VOLUMES
from plugins.plugin_utils.rollout.plan.rehearsal.nodes import CORDON
from plugins.plugin_utils.rollout.plan.rehearsal.rehearsal import Rehearsal
from plugins.plugin_utils.rollout.steps.rehearsing import read_scene
from tests.rehearsal.clusters import RandomCluster

REPLICA_SETS = Resource("apps", "v1", "replicasets", "ReplicaSet")
STATEFUL_SETS = Resource("apps", "v1", "statefulsets", "StatefulSet")
QUIET_SECONDS = 2.6  # a pod that did not fit is tried again after one, by a timer that ticks once in one
# What the scheduler says of the nodes that a Pending pod cannot use.
CAUSES = {
    "requests": "Insufficient",
    "pod count": "Too many pods",
    "taints": "untolerated taint",
    "node affinity": "Pod's node affinity",
    "pod affinity": "pod affinity rules",
    "pod anti-affinity": "anti-affinity rules",
    "topology spread": "topology spread",
    "host ports": "free ports",
}


@dataclass
class Batch:
    by_plan: bool  # an alarm, from the state before the run
    by_gate: bool  # and from that before this batch
    blocked: bool = False
    causes: set = field(default_factory=set)


@contextmanager
def control_plane(folder):
    settings = folder / "scheduler.json"
    connection = {"kubeconfig": str(folder / "admin.conf"), "qps": 500, "burst": 500}
    kind = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    settings.write_text(json.dumps({**kind, "clientConnection": connection, "podMaxBackoffSeconds": 1}))
    flags = {
        "kube-scheduler": [f"--config={settings}"],
        "kube-controller-manager": [
            "--kube-api-qps=500",
            "--node-monitor-period=300ms",
            "--pvclaimbinder-sync-period=1s",
            "--node-monitor-grace-period=1h",
            "--node-startup-grace-period=1h",
        ],
        "kube-apiserver": ["--disable-admission-plugins=StorageObjectInUseProtection"],
    }
    with ApiServer(folder, controllers=True, scheduler=True, flags=flags) as server:
        yield Client(Connection(kubeconfig=str(server.kubeconfig)))


class Trial:
    def __init__(self, client, seed):
        self.client, self.cluster, self.namespace = client, RandomCluster(seed), f"seed-{seed}"
        self.waiting = [name for batch in self.cluster.batches for name in batch]

    def run(self):
        """The batches up to the first that blocks, where a rollout would end."""
        try:
            self._build()
            plan, batches = self._rehearsal(steers=False), []
            for names in self.cluster.batches:
                plan.play(names)
            for names, forecast in zip(self.cluster.batches, plan.forecasts, strict=True):
                gate = self._rehearsal(steers=bool(batches)).foresee(names)
                batches.append(Batch(bool(forecast.blocked), bool(gate.blocked)))
                self._drain(names, batches[-1], steers=len(batches) > 1)
                if batches[-1].blocked:
                    break
            return batches
        finally:
            self._clear()

    def _rehearsal(self, steers):
        return Rehearsal(read_scene(View(self.client, ())), self.waiting, (), Rules(), steers=steers)

    def _build(self):
        client = self.client
        client.create(NAMESPACES, {"metadata": {"name": self.namespace}})
        in_parallel(lambda node: client.create(NODES, node), self.cluster.nodes)
        self._await(lambda: not any("not-ready" in str(node["spec"]) for node in client.list(NODES)))
        self._await(lambda: client.list(Resource("", "v1", "serviceaccounts", "ServiceAccount"), self.namespace))
        for workload in self.cluster.workloads:
            self._add(workload)
        self._settle()
        # A cluster in use runs all that it has, so each workload keeps the pods that have found room.
        running = Counter(pod["metadata"]["labels"]["app"] for pod in self._pods() if is_ready(pod))
        for workload in self.cluster.workloads:
            if workload.replicas != running[workload.name]:
                workload.replicas, kind = running[workload.name], STATEFUL_SETS if workload.volumes else REPLICA_SETS
                client.patch(kind, workload.name, {"spec": {"replicas": workload.replicas}}, self.namespace)
            if workload.budget and workload.replicas > 1:
                spec = {**workload.budget, "selector": {"matchLabels": {"app": workload.name}}}
                client.create(BUDGETS, {"metadata": {"name": workload.name}, "spec": spec}, self.namespace)
        self._settle()

    def _add(self, workload):
        labels, container = {"app": workload.name}, {"name": "main", "image": "none", **workload.container}
        pod = {**workload.spec, "containers": [container], "terminationGracePeriodSeconds": 0}
        spec = {"replicas": workload.replicas, "selector": {"matchLabels": labels}}
        spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
        size, common = {"storage": "1Gi"}, {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
        claim = {**common, "resources": {"requests": size}}
        for ordinal, (key, value) in enumerate(workload.volumes):
            name, terms = f"data-{workload.name}-{ordinal}", [{"key": key, "operator": "In", "values": [value]}]
            volume = {**common, "capacity": size, "local": {"path": "/data"}}
            volume["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": terms}]}}
            self.client.create(VOLUMES, {"metadata": {"name": f"{self.namespace}-{name}"}, "spec": volume})
            own = {"metadata": {"name": name}, "spec": {**claim, "volumeName": f"{self.namespace}-{name}"}}
            self.client.create(CLAIMS, own, self.namespace)
        if workload.volumes:
            self._await(
                lambda: all(it["status"]["phase"] == "Bound" for it in self.client.list(CLAIMS, self.namespace))
            )
            spec["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim}]
        kind = STATEFUL_SETS if workload.volumes else REPLICA_SETS
        self.client.create(kind, {"metadata": {"name": workload.name}, "spec": spec}, self.namespace)

    def _drain(self, names, batch, steers):
        client = self.client
        self.waiting = [name for name in self.waiting if name not in names]
        for name in self.waiting if steers else ():
            client.update(NODES, name, lambda node: marks.patch(node, [marks.AWAITING]))
        self._cordon(names, True)
        drains = [Drain(client, name, Rules(), lambda _said: None, False) for name in names]

        def drained():
            in_parallel(Drain.advance, [one for one in drains if not one.ended])
            return all(one.ended for one in drains)

        self._settle(drained)
        batch.blocked = not drained()
        if batch.blocked:
            held = {pod["metadata"]["labels"]["app"] for pod in self._pods() if pod["spec"].get("nodeName") in names}
            batch.causes = {cause for one in self.cluster.workloads if one.name in held for cause in self._causes(one)}
        else:
            self._cordon(names, False)
            self._settle()

    def _causes(self, workload):
        own = (pod for pod in self._pods() if pod["metadata"]["labels"]["app"] == workload.name)
        said = " ".join(condition_of(pod, "PodScheduled").get("message", "") for pod in own)
        yield from (cause for cause, words in CAUSES.items() if words in said) if said.strip() else ["budget alone"]
        if workload.volumes and re.search("PersistentVolume's node affinity|VolumeBinding", said):
            yield "volume on a node" if workload.volumes[0][0] == HOSTNAME else "volume in a zone"

    def _cordon(self, names, cordoned):
        for name in names:
            self.client.update(
                NODES,
                name,
                lambda node: {**(it := marks.patch(node, ())), "spec": {**it["spec"], "unschedulable": cordoned}},
            )
        self._await(
            lambda: all(is_cordoned(it) == (CORDON["key"] in str(it["spec"])) for it in self.client.list(NODES))
        )

    def _settle(self, step=lambda: True):
        """Until all runs and `step` is through, or else until nothing has happened for a while."""
        before, since, wanted = None, 0, sum(workload.replicas for workload in self.cluster.workloads)
        while True:
            done, pods = step(), self._pods()
            in_parallel(self._start, [pod for pod in pods if pod["spec"].get("nodeName") and not is_ready(pod)])
            ready = Counter(pod["metadata"]["labels"]["app"] for pod in pods if is_ready(pod))
            budgets = self.client.list(BUDGETS, self.namespace)
            counted = all(one["status"]["currentHealthy"] == ready[name_of(one)] for one in budgets)
            counted &= all("observedGeneration" in one["status"] for one in budgets)
            if done and counted and ready.total() == wanted == len(pods):
                return
            judged = all(is_ready(pod) or condition_of(pod, "PodScheduled").get("status") == "False" for pod in pods)
            state = [one["metadata"]["resourceVersion"] for one in (*pods, *budgets)]
            if state != before or not (judged and counted):
                before, since = state, time.monotonic()
            elif time.monotonic() - since > QUIET_SECONDS:
                return
            time.sleep(0.05 + min(time.monotonic() - since, 1) / 3)

    def _start(self, pod):
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        with suppress(NotFound, Conflict):
            patch = {"metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]}, "status": status}
            self.client.patch(PODS, name_of(pod), patch, self.namespace, subresource="status")

    def _pods(self):
        return self.client.list(PODS, self.namespace)

    def _await(self, check):
        assert self.client.wait_for(check, 60, lambda _left: time.sleep(0.05)), self.namespace

    def _clear(self):
        for resource in (REPLICA_SETS, STATEFUL_SETS, BUDGETS, PODS, CLAIMS):
            self.client.request("delete", resource, "", self.namespace)
        for resource in (VOLUMES, NODES):
            self.client.request("delete", resource)
        self._await(lambda: not self._pods())


def judge(seeds):
    with tempfile.TemporaryDirectory() as folder, control_plane(Path(folder)) as client:
        return {seed: Trial(client, seed).run() for seed in seeds}


def tally(trials):
    batches = [(seed, batch) for seed, found in trials.items() for batch in found]
    counts = {"clusters": len(trials), "batches": len(batches), "blocked": sum(one.blocked for _seed, one in batches)}
    for who in ("plan", "gate"):
        alarms = [(seed, one, getattr(one, f"by_{who}")) for seed, one in batches]
        counts[who] = {
            "alarms": sum(alarm for _seed, _one, alarm in alarms),
            "false": [seed for seed, one, alarm in alarms if alarm and not one.blocked],
            "missed": [seed for seed, one, alarm in alarms if one.blocked and not alarm],
        }
    return {**counts, "causes": Counter(cause for _seed, one in batches for cause in one.causes)}


if __name__ == "__main__":
    first, count, at_once = int(sys.argv[1]), int(sys.argv[2]), 6  # a trial mostly waits
    with ProcessPoolExecutor(at_once) as pool:
        shares = pool.map(judge, [range(first + offset, first + count, at_once) for offset in range(at_once)])
        for name, value in tally({seed: found for share in shares for seed, found in share.items()}).items():
            print(f"{name}: {value}")
