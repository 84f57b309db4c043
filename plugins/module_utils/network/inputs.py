"""Read and write the input resources: what layer2_network, vrf_route, routing_table and their twins do."""

from __future__ import annotations

from ..api import objects
from ..api.module import Task
from ..api.resources import name_of
from ..errors import Failure
from ..schema import Json, coerce
from . import definitions, dialects, operator_wait, specs
from .dialects import Dialect
from .node_selector import NodeSelector
from .validate import LISTS, check_entries

ARGUMENTS: Json = {
    "name": {"type": "str", "required": True},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "wait": {"type": "bool", "default": False},
    "wait_timeout": {"type": "int", "default": 600},
    **dialects.OPERATOR_ARGUMENT,
}
NAME: Json = {"name": {"type": "str"}}


def manage(task: Task, key: str, result_key: str) -> Json:
    client, params = task.client, task.params
    dialect = dialects.served(client)
    resource = dialects.input_resource(dialect, key)
    waits = params["wait"] and not task.check_mode
    operator = waits and dialects.operator_sign(client, dialect, params["operator"])
    if params["state"] == "absent":
        outcome = objects.remove(task, resource, params["name"])
    else:
        outcome = _write(task, dialect, key)
    if operator:
        operator_wait.await_rollout(task, dialect, params["wait_timeout"])
    elif waits:
        task.warn("There is no network operator to wait for. Run network.yml to roll the change out.")
    return outcome.report(result_key)


def describe(task: Task, key: str, result_key: str) -> Json:
    resource, name = dialects.served(task.client).inputs.get(key), task.params["name"]
    found = []
    if resource and name is None:
        found = objects.list_if_served(task.client, resource)
    elif resource:
        found = [objects.find_if_served(task.client, resource, name)]
    return {"changed": False, result_key: [objects.presentable(one) for one in found if one]}


def _write(task: Task, dialect: Dialect, key: str) -> objects.Outcome:
    resource, name = dialect.inputs[key], task.params["name"]
    where = f"{resource.kind} {name}: spec"
    schema = definitions.input_schema(dialect, key)
    patch = coerce(task.params["spec"] or {}, schema, where, partial=True)
    held = (objects.find_if_served(task.client, resource, name) or {}).get("spec") or {}
    if patch.get("nodeSelector") is not None and "nodeSelector" in held:
        patch["nodeSelector"] = objects.replacing(held["nodeSelector"], patch["nodeSelector"])
    if key == "vrf":
        if dialect.lists:
            foreign = [field for field in ("vni", "routeTarget") if patch.get(field)]
            if foreign:
                raise Failure(f"{where}.{foreign[0]} is no field of {dialect.group}. Put it into host_agent_vrfs.")
        if not held:
            patch = {"import": [], "export": [], **patch}

    def check(before: Json | None, after: Json) -> None:
        spec = coerce(after["spec"], schema, where)
        NodeSelector(spec.get("nodeSelector"), f"{where}.nodeSelector")
        # Today's operator has selectors on both kinds, so there two inputs need not meet on a node.
        others = objects.list_if_served(task.client, resource) if dialect.lists else []
        rivals = [other for other in others if name_of(other) != name and _collide(key, spec, other.get("spec") or {})]
        entries = [(spec, where), *((rival["spec"], f"{resource.kind} {name_of(rival)}: spec") for rival in rivals)]
        check_entries({**dict.fromkeys(LISTS, ()), key: entries})
        if not before:
            definitions.install_missing(task, dialect)

    return objects.ensure(task, resource, name, {"spec": patch}, check=check)


def _collide(key: str, one: Json, other: Json) -> bool:
    return specs.identity(key, one) == specs.identity(key, other) or (
        key == "layer2" and one["vni"] == other.get("vni")
    )
