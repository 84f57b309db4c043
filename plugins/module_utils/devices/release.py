"""Take dead nodes out of Akri's objects."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress

from ..api import objects
from ..api.client import Client, in_parallel
from ..api.errors import NotFound
from ..api.module import Task
from ..errors import listing
from ..schema import Json
from . import slots
from .finalizers import Liveness
from .instances import CONFIGURATIONS, INSTANCES, Deletable, Instance


def release(task: Task, declared: Collection[str], remove_finalizers: bool, restart_agents: bool) -> Json:
    client = task.client
    instances = objects.list_if_served(client, INSTANCES, keep=Instance.of)
    deletables = objects.list_if_served(client, CONFIGURATIONS, keep=lambda obj: Deletable.of(CONFIGURATIONS, obj))
    deletables += [instance.deletable for instance in instances]
    liveness = Liveness.read(client, declared)
    holders = {slot.node for instance in instances for slot in instance.held}
    named = holders.union(*(one.nodes for one in instances), *(one.finalizers.names for one in deletables))
    if idle := sorted(liveness.declared - named):
        task.warn(f"dead_nodes has {listing(idle)}, which holds nothing of Akri's. It takes the names of Nodes.")
    dead = set(liveness.dead(holders))
    freed = slots.free(task, slots.claims_of(instances, dead))
    blank = [instance for instance in instances if instance.blanks]
    listed = []
    for instance in instances:
        nodes = liveness.dead(instance.nodes)
        if nodes:
            listed.append((instance, nodes))
    if not task.check_mode:
        in_parallel(lambda instance: slots.remove_blanks(client, instance), blank)
        in_parallel(lambda pair: _withdraw(client, *pair), listed)
    blocking = clear_finalizers(task, deletables, liveness, remove_finalizers)
    changes = {
        "freed": [claim.report() for claim in freed],
        "blanks": [{"instance": str(instance), "slot": slot} for instance in blank for slot in instance.blanks],
        "withdrawn": [{"instance": str(instance), "node": node} for instance, nodes in listed for node in nodes],
        "finalizers": [one for one in blocking if one["removed"]],
    }
    return {
        **changes,
        "changed": any(changes.values()),
        "finalizers": blocking,
        "restarted": slots.restart_agents(task, freed) if restart_agents else [],
        "diff": {"before": {key: found for key, found in changes.items() if found}, "after": {}},
    }


def clear_finalizers(task: Task, deletables: Sequence[Deletable], liveness: Liveness, remove: bool) -> list[Json]:
    """Report each finalizer that its node cannot lift. With `remove`, those of dead nodes go."""

    def clear(item: Deletable) -> list[Json]:
        blocking = liveness.blocking(item.finalizers)
        removed = set(liveness.dead(blocking) if remove else ())
        if removed and not task.check_mode:
            objects.remove_finalizers(task.client, item.resource, item.name, item.namespace, removed)
        subject = {"kind": item.resource.kind, "name": f"{item.namespace}/{item.name}", "deleting": item.deleting}
        return [{**subject, "node": node, "cause": why, "removed": node in removed} for node, why in blocking.items()]

    return [entry for entries in in_parallel(clear, deletables) for entry in entries]


def _withdraw(client: Client, instance: Instance, dead: Collection[str]) -> None:
    """As Akri's controller does, this leaves an Instance without nodes in place."""

    def decide(current: Json) -> Json:
        return {"spec": {"nodes": [node for node in Instance.of(current).nodes if node not in dead]}}

    with suppress(NotFound):
        client.update(INSTANCES, instance.name, decide, instance.namespace)
