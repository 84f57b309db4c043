"""Free the slots that no pod uses."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ..api.client import Client, in_parallel
from ..api.errors import NotFound
from ..api.module import Task
from ..api.objects import list_if_served
from ..api.resources import PODS, qualified_name
from ..cluster.nodes import is_ready, read_nodes
from ..cluster.pods import demand
from ..errors import Failure, listing
from ..schema import Json
from ..text import grouped
from . import agent_pods
from .instances import INSTANCES, Instance, Slot, akri_counts

NOTICE_SECONDS = 2.0
RESTART_ARGUMENT: Json = {"restart_agents": {"type": "bool", "default": False}}


@dataclass(frozen=True)
class Claim:
    instance: Instance
    slot: Slot

    def report(self) -> Json:
        return {"instance": str(self.instance), "slot": self.slot.name, "node": self.slot.node}


def read_instances(client: Client, names: Sequence[str] | None) -> list[Instance]:
    """All, or those of the named ones that still exist."""
    if names is None:
        return list_if_served(client, INSTANCES, keep=Instance.of)
    if odd := [name for name in names if name.count("/") != 1]:
        raise Failure(f"Write each of the instances as namespace/name, unlike {listing(odd)}.")
    found = in_parallel(lambda name: client.find(INSTANCES, *reversed(name.split("/"))), dict.fromkeys(names))
    return [Instance.of(instance) for instance in found if instance]


def claims_of(instances: Iterable[Instance], nodes: Collection[str]) -> list[Claim]:
    return [Claim(instance, slot) for instance in instances for slot in instance.held if slot.node in nodes]


def requests_of(pod: Json) -> list[tuple[str, str, int]]:
    """The pod's name with each resource that it may hold or be about to get, and how many."""
    if pod.get("status", {}).get("phase") in ("Succeeded", "Failed"):
        return []
    return [(qualified_name(pod), resource, count) for resource, count in demand(pod["spec"], _limits).items()]


def reasons_to_keep(
    claims: Iterable[Claim], allocations: Iterable[Json], requests: Iterable[tuple[str, str, int]]
) -> dict[Slot, str]:
    """A kubelet lists no init container's devices, and nothing before it has its pods. So silence is not enough."""
    users = {(one["resource"], one["device_id"]): one["pod"] for one in allocations}
    listed = Counter((pod, resource) for (resource, _device), pod in users.items())
    unexplained = {resource: pod for pod, resource, count in requests if listed[pod, resource] < count}
    reasons = {}
    for slot in (claim.slot for claim in claims):
        if pod := users.get((slot.resource, slot.device_id)):
            reasons[slot] = f"pod {pod} uses it"
        elif pod := unexplained.get(slot.resource):
            reasons[slot] = f"pod {pod} asks for {slot.resource}, and the kubelet does not say which slot it has"
    return reasons


def find_unused(
    task: Task, node: str, claims: Sequence[Claim], ask_kubelet: Callable[[], list[Json]], grace_seconds: int
) -> tuple[list[Claim], list[Json]]:
    """The claims that are unused at both ends of the grace period, and why the others stay."""
    reasons: dict[Slot, str] = {}
    unused = list(claims)
    for pause in (0, grace_seconds):
        if not unused:
            break
        if pause:
            task.progress(f"{node}: looking again in {pause} s at {listing(claim.slot.name for claim in unused)}")
            task.client.wait_for(lambda: False, pause)
        if not is_ready(read_nodes(task.client, [node])[0]):
            raise Failure(
                f"Node {node} is NotReady, so its kubelet may not know all of its pods. Nothing was freed. "
                "If it is dead, name it in dead_nodes of device_node_release."
            )
        allocations = ask_kubelet()
        reasons.update(reasons_to_keep(unused, allocations, _requests_on(task.client, node)))
        unused = [claim for claim in unused if claim.slot not in reasons]
    return unused, [{**claim.report(), "reason": reasons[claim.slot]} for claim in claims if claim.slot in reasons]


def left_behind(client: Client, drained: Collection[str]) -> list[Claim]:
    """The slots of shared devices that these nodes hold, and that no pod there asks for."""
    claims = claims_of((one for one in read_instances(client, None) if one.shared), drained)
    asked = {
        node: {resource for _pod, resource, _count in _requests_on(client, node)}
        for node in {it.slot.node for it in claims}
    }
    return [claim for claim in claims if claim.slot.resource not in asked[claim.slot.node]]


def free(task: Task, claims: Sequence[Claim]) -> list[Claim]:
    """Returns those that still had the same holder.

    A running agent ignores a key that disappears, and its next claim conflicts with a blank that another writer owns.
    So a slot is blank just long enough for the agents to see it, and is then removed.
    """
    if task.check_mode or not claims:
        return list(claims)
    by_instance = grouped((str(claim.instance), claim) for claim in claims)
    freed = in_parallel(lambda some: _blank(task.client, some), by_instance.values())
    task.client.wait_for(lambda: False, NOTICE_SECONDS)
    in_parallel(lambda some: remove_blanks(task.client, some[0].instance), by_instance.values())
    return [claim for some in freed for claim in some]


def remove_blanks(client: Client, instance: Instance) -> None:
    _update_usage(client, instance, lambda current: dict.fromkeys(current.blanks))


def restart_agents(task: Task, freed: Iterable[Claim]) -> list[str]:
    nodes = sorted({node for claim in freed for node in (claim.slot.node, *claim.instance.nodes)})
    return [pod for node in nodes for pod in agent_pods.restart(task.client, node, check_mode=task.check_mode)]


def diff_of(freed: Iterable[Claim]) -> Json:
    return {"before": {f"{it.instance.namespace}/{it.slot.name}": it.slot.node for it in freed}, "after": {}}


def _requests_on(client: Client, node: str) -> list[tuple[str, str, int]]:
    pods = client.list(PODS, field_selector=f"spec.nodeName={node}", keep=requests_of)
    return [request for pod in pods for request in pod]


def _limits(container: Json) -> Counter[str]:
    return Counter(akri_counts(container.get("resources", {}).get("limits")))


def _blank(client: Client, claims: Sequence[Claim]) -> list[Claim]:
    same: list[Claim] = []

    def decide(current: Instance) -> Mapping[str, str | None]:
        same[:] = [claim for claim in claims if claim.slot in current.held and claim.instance.uid == current.uid]
        return {claim.slot.name: "" for claim in same}

    _update_usage(client, claims[0].instance, decide)
    return same


def _update_usage(client: Client, instance: Instance, decide: Callable[[Instance], Mapping[str, str | None]]) -> None:
    def patch(current: Json) -> Json | None:
        usage = decide(Instance.of(current))
        return {"spec": {"deviceUsage": usage}} if usage else None

    with suppress(NotFound):
        client.update(INSTANCES, instance.name, patch, instance.namespace)
