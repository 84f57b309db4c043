"""Delete the Instances whose device is gone. Akri leaves one when its agents withdraw together, or are down."""

from __future__ import annotations

from collections.abc import Sequence

from ..api.client import in_parallel
from ..api.errors import Conflict, NotFound
from ..api.module import Task
from ..api.objects import remove_finalizers
from ..schema import Json
from ..text import grouped
from . import slots
from .instances import INSTANCES, Instance
from .overview import Overview


def prune(task: Task, discoveries: Sequence[Json]) -> Json:
    overview = Overview.read(task.client)
    causes = grouped((one["instance"], one) for one in overview.audit(discoveries)["stale"])
    gone = [one for one in overview.instances if _is_gone_everywhere(one, causes.get(str(one), ()))]
    removed = [
        {"instance": str(instance), "reason": "; ".join(cause["reason"] for cause in causes[str(instance)])}
        for instance, done in zip(gone, in_parallel(lambda instance: _delete(task, instance), gone))
        if done
    ]
    before = {one["instance"]: one["reason"] for one in removed}
    return {"changed": bool(removed), "removed": removed, "diff": {"before": before, "after": {}}}


def _is_gone_everywhere(instance: Instance, causes: Sequence[Json]) -> bool:
    nodes = {cause["node"] for cause in causes}
    return bool(nodes) and (None in nodes or nodes >= set(instance.nodes))


def _delete(task: Task, instance: Instance) -> bool:
    """Delete an Instance, unless an agent has written to it since it was read: the device may be back.

    The agents' finalizers are removed here, since an agent that is down would never lift its own.
    """
    options = {"preconditions": {"resourceVersion": instance.version}, "dryRun": ["All"] if task.check_mode else []}
    try:
        task.client.request("delete", INSTANCES, instance.name, instance.namespace, body=options)
    except (Conflict, NotFound):
        return False
    if not task.check_mode:
        by_agents = instance.deletable.finalizers.by_agents
        task.client.wait_for(lambda: False, slots.NOTICE_SECONDS)  # a running agent stops its plugin first
        remove_finalizers(task.client, INSTANCES, instance.name, instance.namespace, by_agents)
    return True
