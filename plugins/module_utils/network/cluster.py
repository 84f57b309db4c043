"""The role's steps on the API server: plan the nodes' configs, and write a rollout's progress to their objects."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import asdict, replace

from ..api import objects, selectors
from ..api.client import in_parallel, pinned, retry_conflicts
from ..api.module import Task
from ..api.resources import NODES, name_of
from ..cluster import nodes
from ..cluster.nodes import read_nodes, retainted
from ..errors import Failure, listing
from ..schema import Json
from . import definitions, dialects, manifests, node_configs, specs
from . import plan as planning
from .dialects import Dialect
from .status import ANNOTATION, INVALID, PENDING, PROVISIONED, PROVISIONING, Record, is_generated, record_of
from .validate import parse_settings

MAX_REASON = 1000
REMOVAL = "absent"  # the hash that the role's inspect.yml gives a host that is to have no agent


def publish(task: Task) -> Json:
    client, params = task.client, task.params
    statuses = _statuses(params)
    planned = {node["name"]: node for node in params["nodes"] if node["name"] in statuses and not node.get("damage")}
    if not planned:
        return {"changed": False}
    dialect = dialects.served(client)
    found = {name_of(node): node for node in read_nodes(client, list(planned))}
    listed = node_configs.read(client, dialect) if len(planned) > 1 else {}
    definitions.install_missing(task, dialect)

    def write(name: str) -> bool:
        def attempt() -> bool:
            before = listed.pop(name, None) or objects.find_if_served(client, dialect.configs, name)
            return _write(task, dialect, found[name], planned[name], before, statuses[name])

        return retry_conflicts(attempt)

    return {"changed": any(in_parallel(write, planned))}


def _statuses(params: Json) -> dict[str, str]:
    if params["status"]:
        return {node["name"]: params["status"] for node in params["nodes"]}
    inspected = params["inspected"].items()
    return {name: PENDING if found["needed"] else PROVISIONED for name, found in inspected if found["hash"] != REMOVAL}


def next_record(record: Record, planned: Json, status: str, reason: str) -> tuple[str, Record]:
    """The status and the record to write. A failure stands until its config is tried again."""
    record = replace(record, generated=planned["generated"], about=planned["config"])
    if status == INVALID:
        return status, replace(record, failed=planned["attempt"], reason=" ".join(reason.split())[:MAX_REASON])
    if status == PROVISIONING:
        return status, replace(record, failed="", reason="")
    return INVALID if record.failed == planned["attempt"] else status, record


def _write(task: Task, dialect: Dialect, node: Json, planned: Json, before: Json | None, status: str) -> bool:
    config = _with_spec(task, dialect, node, planned, before) if planned["generated"] else before
    if config is None:
        raise Failure(f"{dialect.config_kind} {name_of(node)} was deleted during the run. Run again.")
    status, record = next_record(record_of(config), planned, status, task.params["reason"])
    after = node_configs.write_status(task, dialect, config, status, record)
    untainted = status == PROVISIONED and _remove_taints(task, node, task.params["remove_taints"])
    return untainted or after != before


def _with_spec(task: Task, dialect: Dialect, node: Json, planned: Json, before: Json | None) -> Json:
    if before and not is_generated(before):
        raise Failure(f"{dialect.config_kind} {name_of(node)} was written directly during the run. Run again.")
    if before and specs.spec_digest(before["spec"]) == planned["config"]:
        return before
    spec = {
        **({"revision": planned["config"]} if dialect.revisions else {}),
        **task.params["configs"][planned["config"]],
    }
    if before:
        # The record still names the old spec, so the old status reads as pending.
        patch = pinned({"spec": objects.replacing(before["spec"], spec)}, before)
        return task.client.patch(dialect.configs, name_of(node), patch, dry_run=task.check_mode)
    metadata = {
        "name": name_of(node),
        "annotations": {ANNOTATION: Record(generated=True, about=planned["config"]).encode()},
        "ownerReferences": [
            {"apiVersion": "v1", "kind": "Node", "name": name_of(node), "uid": node["metadata"]["uid"]}
        ],
    }
    created = {"metadata": metadata, "spec": spec}
    return created if task.check_mode else task.client.create(dialect.configs, created)


def _remove_taints(task: Task, node: Json, keys: Collection[str]) -> bool:
    tainted = bool(retainted(node, keys))
    if tainted and not task.check_mode:
        task.client.update(NODES, name_of(node), lambda current: retainted(current, keys))
    return tainted


def load(task: Task) -> Json:
    client, params = task.client, task.params
    dialect = dialects.served(client)
    result: Json = {"changed": False, "dialect": dialect.name, "hash": "", "hold": "", "removes_all": False}
    result.update(nodes={}, configs={}, changes={}, node_labels=[], sources=list(map(asdict, dialect.inputs.values())))
    sign = dialects.operator_sign(client, dialect, params["operator"])
    if sign and not params["manifests"]:
        return {**result, "skip": f"the network operator is in charge ({sign})"}
    inputs, only = dialects.read_inputs(client, dialect), params["only"]
    existing = {name: it for one in only or [None] for name, it in node_configs.read(client, dialect, one).items()}
    if not (any(inputs.values()) or existing or params["manifests"]):
        return {**result, "skip": "no network resources"}
    for key, previewed in manifests.read(params["manifests"], dialect, task.warn).items():
        inputs[key].update(previewed)
    settings = parse_settings({"vrfConfig": params["vrfs"], "skipVRFConfig": params["preprovisioned_vrfs"]})
    found = nodes.read_nodes(client, only)
    plan = planning.plan(inputs, found, existing, settings, dialect.lists)
    for warning in [*plan.warnings, *([] if only else plan.unused)]:
        task.warn(warning)
    # A rollout may name control-plane nodes too, but one that it never had is no news.
    usual = {name_of(node) for node in found if nodes.is_worker(node)} | set(existing)
    changing = {name: node.changes for name, node in plan.nodes.items() if node.changes and name in usual}
    return {
        **result,
        "skip": "",
        "hash": specs.digest({name: node.attempt for name, node in plan.nodes.items()}),
        "nodes": {name: asdict(node) for name, node in plan.nodes.items()},
        "configs": plan.configs,
        "changes": changing,
        "node_labels": [
            key
            for named in inputs.values()
            for spec in named.values()
            for key in selectors.keys_of(spec.get("nodeSelector") or {})
        ],
        "hold": "" if params["retry_invalid"] else _hold(plan),
        "removes_all": bool(changing) and not any(inputs.values()),
    }


def _hold(plan: planning.Plan) -> str:
    """One node's failure holds them all, or the next would be the canary for the same mistake."""
    failed = [node for node in plan.nodes.values() if node.failure]
    if not failed:
        return ""
    return (
        f"this config failed on {listing(node.name for node in failed)} ({failed[0].failure}); "
        "change it, or set host_agent_retry_invalid=true"
    )
