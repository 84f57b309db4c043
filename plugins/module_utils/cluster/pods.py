"""How a pod is doing, and whose it is."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from ..api.client import Client
from ..api.resources import PODS, condition_of, is_deleted, labels_of, name_of
from ..schema import Json
from .eviction import is_mirror
from .nodes import is_ready

STATIC, DAEMON_SET = "static pod", "DaemonSet"
NO_REPLICAS = ("", DAEMON_SET, STATIC, "Job", "Node")
NEVER_RAN = ("StartError", "ContainerCannotRun")  # as containerd and as Docker say it


@dataclass(frozen=True)
class PodState:
    namespace: str
    name: str
    uid: str
    node: str
    kind: str  # of its controller; empty for a bare pod
    owner: str  # that controller's name
    ready: bool
    started: bool  # a container of it has run, and the runtime has not failed to start another
    gone: bool  # deleted, or ended for good
    restarts: int
    running_since: str  # of its youngest container
    scheduled: str  # when
    trouble: str
    revision: str = ""  # of its workload's template

    @classmethod
    def of(cls, pod: Json) -> PodState:
        status = pod.get("status", {})
        containers = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
        states = [one.get("state", {}) for one in containers]
        return cls(
            pod["metadata"]["namespace"],
            name_of(pod),
            pod["metadata"]["uid"],
            pod["spec"].get("nodeName", ""),
            *owner_of(pod),
            ready=is_ready(pod) and not is_deleted(pod),
            started=_has_started(status.get("phase", ""), containers),
            gone=is_deleted(pod) or status.get("phase") in ("Succeeded", "Failed"),
            restarts=sum(one.get("restartCount", 0) for one in containers),
            running_since=max((one.get("running", {}).get("startedAt", "") for one in states), default=""),
            scheduled=condition_of(pod, "PodScheduled").get("lastTransitionTime") or "",
            trouble=_trouble(pod, containers),
            revision=labels_of(pod).get("pod-template-hash") or labels_of(pod).get("controller-revision-hash", ""),
        )

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def workload(self) -> str:
        return f"{self.kind} {self.namespace}/{self.owner}"


def on_node(client: Client, node: str, *, cached: bool = False) -> list[PodState]:
    return client.list(PODS, field_selector=f"spec.nodeName={node}", keep=PodState.of, cached=cached)


def demand(spec: Json, of_container: Callable[[Json], Counter[str]]) -> Counter[str]:
    """The most that a pod needs at any time."""
    lasting: Counter[str] = Counter()
    most: Counter[str] = Counter()
    for container in spec.get("initContainers", []):
        most |= lasting + of_container(container)  # it passes that on when it ends, which a sidecar never does
        if container.get("restartPolicy") == "Always":
            lasting += of_container(container)
    return most | sum(map(of_container, spec["containers"]), lasting)


def owner_of(pod: Json) -> tuple[str, str]:
    if is_mirror(pod):
        return STATIC, name_of(pod)
    owner: Json = next((one for one in pod["metadata"].get("ownerReferences") or () if one.get("controller")), {})
    # A Deployment may change its ReplicaSet during a rollout of ours.
    suffix = f"-{labels_of(pod).get('pod-template-hash')}"
    if owner.get("kind") == "ReplicaSet" and owner["name"].endswith(suffix):
        return "Deployment", owner["name"].removesuffix(suffix)
    return owner.get("kind", ""), owner.get("name", "")


def _has_started(phase: str, containers: list[Json]) -> bool:
    """Kubelet also calls a pod Running whose container the runtime has failed to start."""
    for container in containers:
        state = container.get("state", {})
        latest = container.get("lastState", {}) if "waiting" in state else state
        if latest.get("terminated", {}).get("reason") in NEVER_RAN:
            return False
    return phase in ("Running", "Succeeded") or any("waiting" not in one.get("state", {}) for one in containers)


def _trouble(pod: Json, containers: list[Json]) -> str:
    scheduling = condition_of(pod, "PodScheduled")
    if scheduling.get("status") == "False":
        return scheduling.get("message") or "it is not scheduled"
    for container in containers:
        state = container.get("state", {})
        ended = state.get("terminated", {})
        if ended.get("exitCode"):
            return f"{container['name']} exited with {ended['exitCode']}"
        if waiting := state.get("waiting"):
            return ": ".join(filter(None, [waiting.get("reason"), waiting.get("message")]))
    status = pod.get("status", {})
    return status.get("message") or ("not Ready" if status.get("phase") == "Running" else status.get("phase", "new"))
