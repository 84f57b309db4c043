"""The role's step on the API server: write a rollout's progress to the nodes' config objects."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from ..api import objects
from ..api.client import in_parallel, pinned, retry_conflicts
from ..api.module import Task
from ..api.resources import NODES, name_of
from ..cluster.nodes import read_nodes, retainted
from ..errors import Failure
from ..schema import Json
from . import definitions, dialects, node_configs, specs
from .dialects import Dialect
from .status import ANNOTATION, INVALID, PENDING, PROVISIONED, PROVISIONING, Record, is_generated, record_of

MAX_REASON = 1000
REMOVAL = "absent"  # the hash that the role's inspect.yml gives a host that is to have no agent


def publish(task: Task) -> Json:
    client, params = task.client, task.params
    statuses = _statuses(params)
    planned = {node["name"]: node for node in params["nodes"] if node["name"] in statuses}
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
        **task.params["configs"][planned["config"]],
        **({"revision": planned["config"]} if dialect.revisions else {}),
    }
    if before:
        # The record still names the old spec, so the old status reads as pending.
        patch = pinned({"spec": spec}, before)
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
