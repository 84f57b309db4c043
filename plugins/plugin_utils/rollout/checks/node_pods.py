"""The DaemonSet pods and static pods that were Ready are Ready again, and stay so."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator

from ....module_utils.api.client import FEW_OBJECTS, in_parallel
from ....module_utils.api.resources import PODS
from ....module_utils.cluster import pods
from ....module_utils.cluster.checks import WAIT, Check, Verdict, View
from ....module_utils.cluster.pods import DAEMON_SET, STATIC, PodState
from ....module_utils.errors import listing
from ....module_utils.schema import Json
from ....module_utils.text import grouped

STATUS_LAG_SECONDS = 3  # kubelet reports a container's end after its next look at the runtime
STEADY_SECONDS = 15  # a crashing pod is Ready for a moment at each start


class NodePods(Check):
    name = "node_pods"
    unmet = "The node's own pods were not Ready"
    before_verify = True  # among them is the network's agent, without which nothing else can pass

    def __init__(self, settings: Json) -> None:
        self._seconds = settings["rollout_ready_timeout"]
        self._ready_since: dict[tuple[str, int], float] = {}  # by a pod's UID and its count of restarts

    def warnings(self, view: View, planned: Collection[str]) -> Iterator[str]:
        by_node = view.known(own_pods)
        if by_node is None:
            by_node = _lately(View(view.client, planned))
        own = [pod for node, found in by_node.items() if node in planned for pod in found]
        for workload, nodes in grouped((pod.workload, pod.node) for pod in own if not _works(view, pod)).items():
            yield f"{listing(nodes)}: {workload} is not healthy before the change, and will not count against it."

    def baseline(self, view: View, node: str) -> Json:
        return {
            pod.workload: pod.restarts
            for pod in view.once(_lately).get(node, ())
            if (_works(view, pod) or view.terms[node].returns)
            and not (pod.kind == STATIC and view.terms[node].may_remove(str(pod)))
        }

    def seconds(self, baselines: Collection[Json], soaked: bool) -> float:
        return self._seconds + STEADY_SECONDS if any(baselines) else 0

    def begin(self, view: View) -> float:
        return STATUS_LAG_SECONDS

    def judge(self, view: View, node: str, before: Json) -> Verdict:
        now = {pod.workload: pod for pod in sorted(view.once(own_pods).get(node, ()), key=lambda pod: pod.ready)}
        causes = []
        for workload, restarts in before.items():
            pod = now.get(workload)
            if pod:
                if not self._is_steady(pod, restarts):
                    causes.append(f"{pod} ({'it restarts' if pod.ready else pod.trouble})")
            # A DaemonSet that wants a pod here always has one.
            elif workload.startswith(STATIC) and not view.is_retired(node, workload.rpartition(" ")[2]):
                causes.append(f"{workload} (it is gone; if that is meant, name it in rollout_retires)")
        return Verdict(WAIT, f"{listing(causes)}.") if causes else Verdict()

    def _is_steady(self, pod: PodState, restarts_before: int) -> bool:
        if not pod.ready or pod.restarts in (0, restarts_before):
            return pod.ready
        return (
            time.monotonic() - self._ready_since.setdefault((pod.uid, pod.restarts), time.monotonic()) > STEADY_SECONDS
        )


def _works(view: View, pod: PodState) -> bool:
    return pod.ready and not (pod.restarts and pod.running_since > view.client.timestamp(-STEADY_SECONDS))


def _lately(view: View) -> dict[str, list[PodState]]:
    """To know how a node was, the API server's cache is fresh enough. It spares etcd a scan of all pods."""
    return own_pods(view, cached=True)


def own_pods(view: View, *, cached: bool = False) -> dict[str, list[PodState]]:
    def own(pod: PodState) -> PodState | None:
        return pod if pod.kind in (DAEMON_SET, STATIC) and pod.node in names else None

    client, names = view.client, set(view.names)
    if len(names) <= FEW_OBJECTS:
        lists = in_parallel(lambda node: pods.on_node(client, node, cached=cached), names)
        found = [pod for some in lists for pod in some if own(pod)]
    else:
        found = client.list(PODS, keep=lambda pod: own(PodState.of(pod)))
    return grouped((pod.node, pod) for pod in found)
