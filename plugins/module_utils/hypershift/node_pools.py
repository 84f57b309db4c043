"""HyperShift's NodePools on the Agent platform. Its controllers claim and install the Agents; we set their inputs."""

from __future__ import annotations

from collections.abc import Sequence

from ..api.client import Client
from ..api.errors import Forbidden, MissingCrd, NotFound
from ..api.labels import Selector
from ..api.module import Task
from ..api.objects import replacing
from ..api.resources import Resource, condition_of, conditions_of, name_of, qualified_name
from ..errors import Failure, listing
from ..schema import Json
from ..text import one_line
from . import agents

NODE_POOLS = Resource("hypershift.openshift.io", "v1beta1", "nodepools", "NodePool", custom=True)
HOSTED_CLUSTERS = Resource("hypershift.openshift.io", "v1beta1", "hostedclusters", "HostedCluster", custom=True)
TEMPLATE_UPDATE = "UpdatingPlatformMachineTemplate"


def is_on_agents(pool: Json) -> bool:
    return pool["spec"].get("platform", {}).get("type") == "Agent"


def summary(pool: Json) -> Json:
    spec = pool["spec"]
    return {
        "name": name_of(pool),
        "namespace": pool["metadata"]["namespace"],
        "cluster": spec.get("clusterName"),
        "replicas": spec.get("replicas"),
        "autoscaling": spec.get("autoScaling"),
        "selector": (spec.get("platform", {}).get("agent") or {}).get("agentLabelSelector") or {},
        "available_replicas": _available(pool),
        "settled": not awaited(pool),
        "waiting_for": awaited(pool) or None,
    }


def awaited(pool: Json) -> str:
    """What the pool still lacks. Until HyperShift has seen this generation, the status is about the last one."""
    spec, conditions = pool["spec"], conditions_of(pool)
    # Other conditions are written earlier, also by a pass that ends before it gets to the machines.
    seen = max(condition_of(pool, kind).get("observedGeneration", 0) for kind in ("Ready", TEMPLATE_UPDATE))
    scaling = spec.get("autoScaling")
    least, most = (scaling.get("min", 0), scaling["max"]) if scaling else (spec.get("replicas", 0),) * 2
    if seen < pool["metadata"]["generation"]:
        return "HyperShift has not acted on the change"
    if not least <= _available(pool) <= most:
        return (
            f"{_available(pool)} nodes are available, and {least if least == most else f'{least} to {most}'} are wanted"
        )
    return listing(it["type"] for it in conditions if it["type"].startswith("Updating") and it["status"] == "True")


def change(task: Task, name: str, namespace: str, replicas: int | None, selector: Json | None) -> tuple[Json, Json]:
    """The pool before and after."""
    before: Json = {}

    def decide(pool: Json) -> Json | None:
        nonlocal before
        before, spec = pool, _spec_patch(pool, replicas, selector)
        return {"spec": spec} if spec else None

    after = task.client.update(NODE_POOLS, name, decide, namespace, dry_run=task.check_mode)
    return before, after


def wait(task: Task, pool: Json, seconds: int) -> Json:
    def settled() -> bool:
        nonlocal pool
        pool = task.client.get(NODE_POOLS, name_of(pool), pool["metadata"]["namespace"])
        if lacking := awaited(pool):
            task.tell(f"NodePool {qualified_name(pool)}: {lacking}")
        return not lacking

    task.client.wait_for(settled, seconds)
    return pool


def explain(client: Client, pool: Json) -> str:
    """For a pool that has not settled: what it lacks, what HyperShift says, and which Agents it cannot have."""
    causes = "; ".join([awaited(pool), *_complaints(pool)])
    return f"{causes}. {shortage(client, pool, pool['spec'].get('replicas', 0) - _available(pool))}".strip()


def _complaints(pool: Json) -> list[str]:
    watched = ("Valid", "All", "Ready", "ReconciliationActive")
    return [
        one_line(f"{it['type']} is False ({it.get('message') or it.get('reason')})")
        for it in conditions_of(pool)
        if it["status"] == "False" and it["type"].startswith(watched)
    ]


def shortage(client: Client, pool: Json, needed: int) -> str:
    """Why the pool cannot get so many more Agents, if it cannot. The provider itself gives no reason."""
    if needed <= 0:
        return ""
    try:
        cluster = client.get(HOSTED_CLUSTERS, pool["spec"]["clusterName"], pool["metadata"]["namespace"])
        namespace = cluster["spec"].get("platform", {}).get("agent", {}).get("agentNamespace", "")
        found = agents.read(client, namespace)
    except (Forbidden, MissingCrd, NotFound) as failure:  # only the explanation is lost
        return f"Its Agents were not counted: {failure}"
    selector = Selector(summary(pool)["selector"], "The NodePool's selector")
    return _too_few([agents.judged(agent, selector) for agent in found], needed, namespace)


def _too_few(judged: Sequence[Json], needed: int, namespace: str) -> str:
    claimable = sum(agent["claimable"] for agent in judged)
    if claimable >= needed:
        return ""
    passed_over = sorted((it for it in judged if not it["claimable"]), key=lambda it: it["status"] == agents.INSTALLED)
    why = listing(f"{agents.title(agent)} ({'; '.join(agent['reasons'])})" for agent in passed_over)
    return (
        f"It lacks {needed} nodes, and {claimable} Agents in {namespace} can be claimed. Passed over: {why or 'none'}."
    )


def _spec_patch(pool: Json, replicas: int | None, selector: Json | None) -> Json:
    now, spec = summary(pool), {}
    subject = f"NodePool {now['namespace']}/{now['name']}"
    if not is_on_agents(pool):
        raise Failure(f"{subject} is not on the Agent platform. Check the name.")
    if replicas is not None and replicas != now["replicas"]:
        if now["autoscaling"]:
            raise Failure(f"{subject} is scaled by its autoScaling. Remove that from it, or leave replicas out.")
        spec["replicas"] = replicas
    if selector is not None and selector != {key: value for key, value in now["selector"].items() if value}:
        whole = replacing(now["selector"], selector)
        return {**spec, "platform": {"agent": {"agentLabelSelector": whole if selector else None}}}
    return spec


def _available(pool: Json) -> int:
    return (pool.get("status") or {}).get("replicas", 0)
