"""A cluster as a rehearsal begins with it. It is filled page by page, and keeps no whole pod."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from .....module_utils.api.resources import condition_of, labels_of, name_of, qualified_name
from .....module_utils.cluster import eviction, operator_budgets
from .....module_utils.cluster.nodes import ZONE_LABEL
from .....module_utils.cluster.pods import NO_REPLICAS, owner_of
from .....module_utils.errors import listing
from .....module_utils.schema import Json
from .....module_utils.text import grouped
from .nodes import Choice, Machine, Machines, choice_of
from .shapes import Shape, Shapes, Term

STARTING_SECONDS = 120  # a younger pod is expected to become Ready
LEAST_START, MOST_START = 3, 300  # seconds
_AUTOSCALERS = {"karpenter.sh/nodepool": "Karpenter", "cluster-autoscaler": "the cluster autoscaler"}
_VOLUME_LABELS = (ZONE_LABEL, "topology.kubernetes.io/region")


@dataclass(eq=False)
class Budget:
    name: str
    needed: int  # Ready pods, of those in the scene
    spares_unready: bool
    frees_whole_node: bool


@dataclass(eq=False)
class Member:
    """A pod, and whichever pod replaces it."""

    pod: eviction.Pod
    moves: bool  # a drain makes it run elsewhere, or ends it
    workload: str
    has_replicas: bool
    shape: Shape
    healthy: bool  # it is Ready wherever it runs
    start_seconds: float
    priority: int
    claims: Sequence[str]
    assumed: bool  # something that is not modelled places it
    volumes: Sequence[Choice] = ()
    terms: Sequence[Term] = ()  # those that count it
    budgets: Sequence[Budget] = ()


class Scene:
    def __init__(self, machines: Iterable[Machine], now: datetime) -> None:
        self.machines, self._now = Machines(machines), now
        self.members: list[Member] = []
        self._unmodelled: dict[str, dict[str, None]] = {}  # what, and for which workloads
        self._shapes = Shapes(self.machines)
        self._note_autoscalers(key for machine in self.machines.by_name.values() for key in machine.labels)

    def add_pod(self, given: Json) -> eviction.Pod:
        pod, spec = eviction.Pod.of(given), given["spec"]
        kind, owner = owner_of(given)
        # An instance manager belongs to its node, as a DaemonSet's pod does, and its budget goes with the cordon.
        moves = not (eviction.stays(pod) or operator_budgets.is_instance_manager(pod.labels))
        placed = pod.node in self.machines.by_name
        if pod.finished or pod.leaving or not (placed or (moves and not pod.node)) or spec.get("schedulingGates"):
            return pod
        workload = f"{kind} {pod.namespace}/{owner}" if kind else f"pod {pod}"
        shape, foreign = self._shapes.of(given, moves=moves), []
        if moves and spec.get("schedulerName", "default-scheduler") != "default-scheduler":
            foreign.append(f"the scheduler {spec['schedulerName']}")
        if moves and spec.get("resourceClaims"):
            foreign.append("resource claims")
        for what in (*foreign, *shape.unmodelled):
            self.note(what, workload)
        self._note_autoscalers(name for name in _AUTOSCALERS if name in owner)
        claims = (volume.get("persistentVolumeClaim") for volume in spec.get("volumes") or ())
        self.members.append(
            Member(
                pod,
                moves,
                workload,
                kind not in NO_REPLICAS,
                shape,
                pod.ready or self._is_starting(given, pod),
                _start_seconds(given, pod),
                spec.get("priority", 0),
                [f"{pod.namespace}/{claim['claimName']}" for claim in claims if claim and moves],
                bool(foreign),
            )
        )
        return pod

    def complete(self, budgets: Sequence[Json], volumes: Mapping[str, Sequence[Choice]]) -> None:
        """After the last pod. `volumes` says where each claim's volume can be used."""
        index, made = eviction.Budgets(budgets), {id(one): _budget(one) for one in budgets}
        for member in self.members:
            member.volumes = [choice for claim in member.claims for choice in volumes.get(claim, ())]
            member.terms = self._shapes.terms_matching(member.pod.namespace, member.pod.labels)
            member.budgets = [made[id(one)] for one in index.covering(member.pod)]
            for budget in member.budgets:
                budget.needed += member.pod.ready
        instances = (member for member in self.members if operator_budgets.postgres_role(member.pod.labels))
        clusters = grouped(
            ((member.pod.namespace, operator_budgets.postgres_cluster(member.pod.labels)), member)
            for member in instances
        )
        for members in clusters.values():
            _allow_switchover(members)

    def note(self, what: str, workload: str = "") -> None:
        self._unmodelled.setdefault(what, {}).update({workload: None} if workload else {})

    def unmodelled(self) -> list[str]:
        return [f"{what} ({listing(names, 3)})" if names else what for what, names in self._unmodelled.items()]

    def _note_autoscalers(self, signs: Iterable[str]) -> None:
        for sign in signs:
            if sign in _AUTOSCALERS:
                self.note(f"nodes that {_AUTOSCALERS[sign]} would add")

    def _is_starting(self, given: Json, pod: eviction.Pod) -> bool:
        restarted = any(one.get("restartCount") for one in given.get("status", {}).get("containerStatuses", ()))
        age = (self._now - datetime.fromisoformat(pod.started)).total_seconds() if pod.started else 0
        return age < STARTING_SECONDS and not restarted


def reach_of(volume: Json) -> tuple[str, list[Choice]]:
    """A PersistentVolume's claim, and the nodes that can use it."""
    claim, labels = volume["spec"].get("claimRef") or {}, labels_of(volume)
    choices = [choice_of(one) for one in filter(None, [volume["spec"].get("nodeAffinity", {}).get("required")])]
    for key in (key for key in _VOLUME_LABELS if key in labels):
        within = {"key": key, "operator": "In", "values": labels[key].split("__")}
        choices.append([[within], [{"key": one, "operator": "DoesNotExist"} for one in _VOLUME_LABELS]])
    bound = volume.get("status", {}).get("phase") == "Bound"
    return (f"{claim.get('namespace')}/{claim.get('name')}" if bound else ""), choices


def _budget(given: Json) -> Budget:
    """Its status says how many pods may go now, also where the controller cannot count them."""
    status = given.get("status", {})
    spare = status.get("disruptionsAllowed") or min(
        0, status.get("currentHealthy", 0) - status.get("desiredHealthy", 0)
    )
    spares_unready = given["spec"].get("unhealthyPodEvictionPolicy") == "AlwaysAllow"
    return Budget(qualified_name(given), -spare, spares_unready, operator_budgets.frees_whole_node(name_of(given)))


def _allow_switchover(instances: Sequence[Member]) -> None:
    """Put the instances of one CloudNativePG cluster under one budget, since any of them can be the primary."""
    by_role = grouped((operator_budgets.postgres_role(member.pod.labels), member) for member in instances)
    primaries = by_role.get(operator_budgets.PRIMARY, [])
    replicas = by_role.get(operator_budgets.REPLICA, [])
    if len(primaries) != 1 or not replicas:
        return
    primary = primaries[0]
    if not primary.pod.ready or len(primary.budgets) != 1 or primary.budgets == replicas[0].budgets:
        return
    if replicas[0].budgets:
        primary.budgets = replicas[0].budgets
        for budget in primary.budgets:
            budget.needed += 1
    else:
        # A cluster of two instances has no budget for its replica.
        for replica in replicas:
            replica.budgets = primary.budgets


def _start_seconds(given: Json, pod: eviction.Pod) -> float:
    since = condition_of(given, "Ready").get("lastTransitionTime")
    took = (
        (datetime.fromisoformat(since) - datetime.fromisoformat(pod.started)).total_seconds()
        if since and pod.started
        else 0
    )
    return max(took, LEAST_START) if took <= MOST_START else LEAST_START  # or else it has been Ready before
