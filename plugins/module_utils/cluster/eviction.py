"""Which pods a drain may evict, by the rules of kubectl drain, and which a budget would hold. No I/O."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from ..api.labels import Selector, SelectorIndex
from ..api.resources import annotations_of, is_deleted, labels_of, name_of
from ..errors import listing
from ..schema import Json
from .nodes import is_ready

ANYWHERE, APART, TIED = "anywhere", "on a node without its like", "perhaps only here"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
REQUESTS = {
    DO_NOT_DISRUPT: ("true",),  # or a duration
    "cluster-autoscaler.kubernetes.io/safe-to-evict": ("false", "on-completion"),
    "cluster.x-k8s.io/drain": ("wait-completed",),
}
HOSTNAME = "kubernetes.io/hostname"


@dataclass(frozen=True)
class Rules:
    ignore_daemonsets: bool = True
    ignore_mirror_pods: bool = True
    delete_emptydir_data: bool = False
    evict_bare_pods: bool = False
    grace_period: int | None = None
    option_prefix: str = ""  # how the caller spells these options, for messages
    wait_for_volumes: bool = True


def is_mirror(pod: Json) -> bool:
    return "kubernetes.io/config.mirror" in annotations_of(pod)


@dataclass(frozen=True)
class Pod:
    """As much of a pod as a drain needs."""

    namespace: str
    name: str
    uid: str
    node: str
    labels: dict[str, str]
    controller: str  # its kind; empty for a bare pod
    mirror: bool = False
    empty_dir: bool = False
    phase: str = "Running"
    ready: bool = True
    leaving: bool = False
    finalizers: Sequence[str] = ()
    claims: Sequence[str] = ()
    room: str = ANYWHERE  # where its replacement can run
    requests: Mapping[str, str] = field(default_factory=dict)
    started: str = ""

    @classmethod
    def of(cls, pod: Json) -> Pod:
        metadata, spec = pod["metadata"], pod["spec"]
        owners, notes = metadata.get("ownerReferences") or [], {**labels_of(pod), **annotations_of(pod)}
        return cls(
            namespace=metadata["namespace"],
            name=metadata["name"],
            uid=metadata["uid"],
            node=spec.get("nodeName", ""),
            labels=labels_of(pod),
            controller=next((owner["kind"] for owner in owners if owner.get("controller")), ""),
            mirror=is_mirror(pod),
            empty_dir=any("emptyDir" in volume for volume in spec.get("volumes") or []),
            phase=pod.get("status", {}).get("phase", ""),
            ready=is_ready(pod),
            leaving=is_deleted(pod),
            finalizers=metadata.get("finalizers") or (),
            claims=tuple(filter(None, (_claim(pod, volume) for volume in spec.get("volumes") or ()))),
            room=_room(spec),
            requests={key: notes[key] for key in REQUESTS if key in notes},
            started=pod.get("status", {}).get("startTime", ""),
        )

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")


def _claim(pod: Json, volume: Json) -> str:
    own = f"{name_of(pod)}-{volume['name']}" if "ephemeral" in volume else ""
    return volume.get("persistentVolumeClaim", {}).get("claimName", own)


def _room(spec: Json) -> str:
    """It errs towards less room: a claim may be bound to a local volume, and a selector may match few nodes."""
    hard, affinity = "requiredDuringSchedulingIgnoredDuringExecution", spec.get("affinity", {})
    spreads = [one for one in spec.get("topologySpreadConstraints", ()) if one["whenUnsatisfiable"] == "DoNotSchedule"]
    apart = {one["topologyKey"] for one in (*affinity.get("podAntiAffinity", {}).get(hard, ()), *spreads)}
    apart.update(HOSTNAME for one in spec["containers"] for port in one.get("ports", ()) if port.get("hostPort"))
    selects = spec.get("nodeSelector", {}).keys() - {"kubernetes.io/os"} or hard in affinity.get("nodeAffinity", {})
    if any("persistentVolumeClaim" in volume for volume in spec.get("volumes") or ()):
        return TIED
    if HOSTNAME in spec.get("nodeSelector", {}) or (apart and selects) or apart - {HOSTNAME}:
        return TIED
    return APART if apart else ANYWHERE


def request_of(pod: Pod, now: datetime) -> str:
    """Return how the pod asks drainers to wait, or an empty string. The eviction API heeds no such request."""
    if pod.finished or pod.leaving:
        return ""
    for key, value in pod.requests.items():
        if value in REQUESTS[key] or (key == DO_NOT_DISRUPT and _is_within(value, pod.started, now)):
            return f"{key}={value}"
    return ""


def _is_within(duration: str, start: str, now: datetime) -> bool:
    if not re.fullmatch(r"([0-9]+(\.[0-9]+)?[smh])+", duration):
        return False
    seconds = sum(float(count) * 60 ** "smh".index(unit) for count, unit in re.findall(r"([0-9.]+)(.)", duration))
    return not start or (now - datetime.fromisoformat(start)).total_seconds() < seconds


def stays(pod: Pod) -> bool:
    return pod.mirror or (pod.controller == "DaemonSet" and not pod.finished)


@dataclass
class Triage:
    evict: list[Pod] = field(default_factory=list)
    stay: list[Pod] = field(default_factory=list)
    objections: list[str] = field(default_factory=list)

    def refusal(self, node: str) -> str:
        return f"Node {node} cannot be drained: {listing(self.objections)}." if self.objections else ""


def triage(pods: Sequence[Pod], rules: Rules) -> Triage:
    result = Triage()
    for pod in pods:
        if found := objection(pod, rules):
            result.objections.append(found)
        elif stays(pod):
            result.stay.append(pod)
        else:
            result.evict.append(pod)
    return result


def objection(pod: Pod, rules: Rules) -> str:
    found = _objection(pod, rules)
    return f"pod {pod} {found[0]} (allow it with {rules.option_prefix}{found[1]}=true)" if found else ""


def _objection(pod: Pod, rules: Rules) -> tuple[str, str] | None:
    if pod.mirror:
        return None if rules.ignore_mirror_pods else ("is a static pod and would stay", "ignore_mirror_pods")
    if pod.finished or pod.leaving:
        return None
    if pod.controller == "DaemonSet":
        return None if rules.ignore_daemonsets else ("belongs to a DaemonSet and would stay", "ignore_daemonsets")
    if not pod.controller and not rules.evict_bare_pods:
        return "has no controller and would be lost", "evict_bare_pods"
    if pod.empty_dir and not rules.delete_emptydir_data:
        return "would lose its emptyDir data", "delete_emptydir_data"
    return None


def retry_pause(held_seconds: float) -> float:
    """A budget often gives way within seconds, and the node is cordoned meanwhile. A long wait asks less often."""
    return min(max(held_seconds / 5, 0.2), 1.0)


class Budgets:
    """The cluster's disruption budgets, to say in advance which of them would hold a drain up."""

    def __init__(self, budgets: Sequence[Json]) -> None:
        self._by_namespace: dict[str, SelectorIndex[Json]] = {}
        for budget in budgets:
            selector = budget["spec"].get("selector")
            if selector is not None:  # in policy/v1, null matches no pod and {} matches all
                index = self._by_namespace.setdefault(budget["metadata"]["namespace"], SelectorIndex())
                index.add(Selector(selector, f"PodDisruptionBudget {name_of(budget)}"), budget)

    def covering(self, pod: Pod) -> list[Json]:
        return self._by_namespace[pod.namespace].find(pod.labels) if pod.namespace in self._by_namespace else []

    def objection(self, pod: Pod) -> str | None:
        if pod.finished or pod.leaving or pod.phase == "Pending":  # the server evicts these without asking
            return None
        covering = self.covering(pod)
        names = listing(f"{pod.namespace}/{name_of(budget)}" for budget in covering)
        if len(covering) > 1:
            return f"pod {pod} is under several budgets ({names}), which the eviction API refuses"
        if covering and not _lets_go(covering[0], pod):
            return f"pod {pod} is held by the budget {names}, which allows no disruption now"
        return None


def _lets_go(budget: Json, pod: Pod) -> bool:
    """A pod that is not Ready costs the budget nothing, so it may go even if no disruption is allowed."""
    status = budget.get("status", {})
    always = budget["spec"].get("unhealthyPodEvictionPolicy") == "AlwaysAllow"
    enough_healthy = status.get("currentHealthy", 0) >= status.get("desiredHealthy", 0) > 0
    return bool(status.get("disruptionsAllowed")) or (not pod.ready and (always or enough_healthy))
