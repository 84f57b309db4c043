"""Ask for a convert or a revert by the pool label, and wait for whoever carries it out."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from ..api.client import Client
from ..api.crds import is_served
from ..api.errors import Forbidden
from ..api.module import Task
from ..api.objects import merge_patch
from ..api.resources import NODES, Resource, condition_of, labels_of, name_of, qualified_name
from ..cluster import journal
from ..cluster.nodes import is_control_plane, is_cordoned, read_nodes
from ..errors import Failure
from ..schema import Json
from .managed_labels import check_change
from .pools import NODE_POOLS, pool_types, refuse_cloud_pool, require_pool
from .states import COMPONENT, CONDITION, DESIRED_POOL_LABEL, POOL_LABEL, pool_of, state_of

JOBS = Resource("batch", "v1", "jobs", "Job")
JOB_LABEL = "openyurt.io/conversion-node"
GOALS = {"converted": "converted", "reverted": "unconverted"}


def request(task: Task) -> Json:
    client, params, name = task.client, task.params, task.params["name"]
    converting = params["state"] == "converted"
    types = pool_types(client)
    labels = {POOL_LABEL: params["pool"]} if converting else {POOL_LABEL: None, DESIRED_POOL_LABEL: None}
    before = read_nodes(client, [name])[0]

    def decide(node: Json) -> Json | None:
        nonlocal before
        before = node
        if not check_change(node, labels):
            return None
        if converting:
            _check_convert(task, node, types)
        elif state_of(node, types) == "convert_failed" and not _rolled_back(node):
            raise Failure(
                f"The convert of {name} failed, and OpenYurt starts no revert after that: the host would keep what the "
                "convert left. Remove the cause, and delete its Job to have it tried again."
            )
        return {"metadata": {"labels": labels}}

    after = merge_patch(before, decide(before) or {}) if task.check_mode else client.update(NODES, name, decide)
    changed = labels_of(after) != labels_of(before)
    diff = {"before": {"pool": pool_of(before)}, "after": {"pool": pool_of(after)}}
    if params["wait"] and not task.check_mode:
        stays_cordoned = is_cordoned(before) and not _in_a_round(before)
        after = await_round(task, name, [GOALS[params["state"]]], params["wait_timeout"], types, stays_cordoned)
    return {"changed": changed, "diff": diff, "node": describe(after, types)}


def describe(node: Json, types: dict[str, str]) -> Json:
    return {
        "name": name_of(node),
        "pool": pool_of(node) or None,
        "status": state_of(node, types),
        "message": condition_of(node, CONDITION).get("message", ""),
    }


def _check_convert(task: Task, node: Json, types: dict[str, str]) -> None:
    pool, name = task.params["pool"], name_of(node)
    if is_control_plane(node) and not task.params["allow_control_plane"]:
        raise Failure(f"Node {name} is a control-plane node. To convert it anyway, set allow_control_plane.")
    if pool not in types and is_served(task.client, NODE_POOLS):
        require_pool(pool, types, "Create it first.")
    refuse_cloud_pool(pool, types)


def _in_a_round(node: Json) -> bool:
    return state_of(node, {}) not in GOALS.values()


def _rolled_back(node: Json) -> bool:
    """The role's rollback leaves nothing on the host."""
    record = journal.readable(node)
    return bool(record and record.phase == journal.ROLLED_BACK and record.entry(COMPONENT))


def await_round(
    task: Task, name: str, goals: Collection[str], seconds: int, types: Mapping[str, str], cordon_expected: bool = False
) -> Json:
    client = task.client
    node = client.get(NODES, name)

    def ended() -> bool:
        nonlocal node
        earlier = state_of(node, types)
        node = client.get(NODES, name)
        state = state_of(node, types)
        if state != earlier:
            task.progress(f"{name}: {state}")
        if state.endswith("_failed"):
            cordoned = ", and stays cordoned" if is_cordoned(node) else ""
            raise Failure(f"Node {name} is {state}{cordoned}: {cause(client, node)}")
        # The uncordon is the round's last write.
        return state in goals and (cordon_expected or not is_cordoned(node))

    if not client.wait_for(ended, seconds):
        cordoned = ", and cordoned," if is_cordoned(node) else ""
        raise Failure(
            f"Node {name} is still {state_of(node, types)}{cordoned} after {seconds} s. "
            "The request stands. Check that the node is online and that yurt-manager's conversion controller runs; "
            "where there is none, run the playbook nodesmith.kube.yurt."
        )
    return node


def cause(client: Client, node: Json) -> str:
    said = [condition_of(node, CONDITION).get("message") or "the condition gives no cause"]
    try:
        jobs = client.list(JOBS, label_selector=f"{JOB_LABEL}={name_of(node)}")
    except Forbidden as refusal:
        return f"{said[0]}. Its Job cannot be read: {refusal}"
    for job in jobs:
        if failed := condition_of(job, "Failed"):
            place = qualified_name(job)
            said.append(f"Job {place}: {failed.get('message')}. See its pods' logs; deleting it starts another try")
    return ". ".join(said) + "."
