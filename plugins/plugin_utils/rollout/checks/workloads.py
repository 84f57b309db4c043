"""Pods that land on a changed node start there, and those that a drain has evicted run again before the next batch."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable

from ....module_utils.api.client import Client, in_parallel
from ....module_utils.api.resources import PODS
from ....module_utils.cluster import journal, pods
from ....module_utils.cluster.checks import WAIT, Check, Verdict, View
from ....module_utils.cluster.pods import NO_REPLICAS, PodState
from ....module_utils.errors import listing
from ....module_utils.schema import Json
from ....module_utils.text import grouped


class Workloads(Check):
    name = "workloads"
    unmet = "Pods that landed on the node did not start"
    ends_the_run = True

    def __init__(self, settings: Json) -> None:
        self._seconds = settings["rollout_ready_timeout"]
        self._evicted: dict[tuple[str, str], int] = {}  # by namespace and workload: its Ready pods before the drain
        self._homes: dict[tuple[str, str], Counter[str]] = {}  # of those workloads: the pods evicted from each node
        self._short: dict[tuple[str, str], set[str]] = {}  # those that lack pods: the nodes of their Ready ones
        self._ran: set[tuple[str, str]] = set()  # of those workloads, with the revision

    def baseline(self, view: View, node: str) -> Json:
        return {"since": view.client.timestamp()}

    def draining(self, view: View) -> None:
        for key, ready in _about_to_be_evicted(view).items():
            self._evicted.setdefault(key, len(ready))
            self._homes.setdefault(key, Counter()).update(pod.node for pod in ready if pod.node in view.names)
            self._ran.update((pod.workload, pod.revision) for pod in ready)

    def clear(self, view: View) -> Verdict:
        evicted = dict(self._evicted)
        found = _by_workload(view.client, (namespace for namespace, _workload in evicted))
        causes = []
        self._short = {}
        for key, before in evicted.items():
            ready = [pod for pod in found.get(key, ()) if pod.ready]
            waiting = [pod for pod in found.get(key, ()) if not (pod.ready or pod.gone)]
            # A pod may have nowhere to run until its node is back, as within a batch in lockstep.
            excused = sum(self._homes[key][node] for node in view.out)
            if len(ready) + excused < before and waiting:
                causes.append(
                    f"{key[1]} has {len(ready)} of its {before} Ready pods ({waiting[0]}: {waiting[0].trouble})"
                )
            elif excused:
                self._short[key] = {pod.node for pod in ready}.difference(view.out)
            else:
                del self._evicted[key]
                del self._homes[key]
                if len(ready) < before:
                    view.warn(
                        f"{key[1]} has {len(ready)} of its {before} Ready pods, and makes no more. Was it scaled down?"
                    )
        return Verdict(WAIT, f"evicted pods do not run again: {listing(causes, 5)}") if causes else Verdict()

    def admit(self, view: View, node: str) -> Verdict:
        """Where nodes flow, a workload keeps its last Ready pods until those that it has lost are replaced."""
        if view.out and view.terms[node].drains:
            for (_namespace, workload), nodes in self._short.items():
                if nodes == {node}:
                    return Verdict(WAIT, f"it has the last Ready pods of {workload}")
        return Verdict()

    def seconds(self, baselines: Collection[Json], soaked: bool) -> float:
        return self._seconds if any(baselines) else 0

    def judge(self, view: View, node: str, before: Json) -> Verdict:
        if not before or view.terms[node].phase != journal.SOAK:
            return Verdict()
        landed = [pod for pod in pods.on_node(view.client, node) if pod.scheduled >= before["since"]]
        stuck = [pod for pod in landed if pod.kind and not (pod.started or pod.gone)]
        # A pod that runs nowhere, such as that of someone's bad deploy, says nothing about this node.
        siblings = _by_workload(view.client, (pod.namespace for pod in stuck))
        causes = [
            f"{pod} ({pod.trouble})"
            for pod in stuck
            if (pod.workload, pod.revision) in self._ran
            or any(
                other.started and other.node != node and other.revision == pod.revision
                for other in siblings.get((pod.namespace, pod.workload), ())
            )
        ]
        return Verdict(WAIT, f"{listing(causes)}.") if causes else Verdict()


def _about_to_be_evicted(view: View) -> dict[tuple[str, str], list[PodState]]:
    """Return all Ready pods of each workload that is about to lose a Ready pod to the drain."""
    drained = [node for node in view.names if view.terms[node].drains]
    there = [pod for some in in_parallel(lambda node: pods.on_node(view.client, node), drained) for pod in some]
    keys = {(pod.namespace, pod.workload) for pod in there if pod.ready and pod.kind not in NO_REPLICAS}
    found = _by_workload(view.client, (namespace for namespace, _workload in keys))
    return {key: [pod for pod in found.get(key, ()) if pod.ready] for key in keys}


def _by_workload(client: Client, namespaces: Iterable[str]) -> dict[tuple[str, str], list[PodState]]:
    lists = in_parallel(lambda namespace: client.list(PODS, namespace, keep=PodState.of), set(namespaces))
    return grouped(((pod.namespace, pod.workload), pod) for found in lists for pod in found)
