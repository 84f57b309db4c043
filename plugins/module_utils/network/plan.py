"""The network plan of a cluster: read the inputs, the nodes and their configs, and run the configurator."""

from __future__ import annotations

from dataclasses import asdict

from ..api.module import Task
from ..api.resources import name_of
from ..cluster import nodes
from ..errors import Failure, listing
from ..schema import Json
from . import configurator, dialects, manifests, node_configs, specs
from .validate import parse_settings


def make(task: Task) -> Json:
    client, params = task.client, task.params
    dialect = dialects.served(client)
    result: Json = {"changed": False, "dialect": dialect.name, "hash": "", "hold": "", "removes_all": False}
    result.update(nodes={}, configs={}, changes={})
    sign = dialects.operator_sign(client, dialect, params["operator"])
    if sign and not params["manifests"]:
        return {**result, "skip": f"the network operator is in charge ({sign})"}
    inputs, existing = dialects.read_inputs(client, dialect), node_configs.read(client, dialect)
    if not (any(inputs.values()) or existing or params["manifests"]):
        return {**result, "skip": "no network resources"}
    if not dialect.lists:
        raise Failure(
            f"This cluster serves {dialect.group}, whose node configs only upstream's operator can generate. "
            f"Let it do the rollout, or replace those CRDs with the collection's ({dialects.NODE_CONFIG.group})."
        )
    for key, previewed in manifests.read(params["manifests"], dialect, task.warn).items():
        inputs[key].update(previewed)
    settings = parse_settings({"vrfConfig": params["vrfs"], "skipVRFConfig": params["preprovisioned_vrfs"]})
    found = nodes.read_nodes(client)
    plan = configurator.plan(inputs, found, existing, settings)
    for warning in plan.warnings:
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
        "hold": "" if params["retry_invalid"] else _hold(plan),
        "removes_all": bool(changing) and not any(inputs.values()),
    }


def _hold(plan: configurator.Plan) -> str:
    """One node's failure holds them all, or the next would be the canary for the same mistake."""
    failed = [node for node in plan.nodes.values() if node.failure]
    if not failed:
        return ""
    return (
        f"this config failed on {listing(node.name for node in failed)} ({failed[0].failure}); "
        "change it, or set host_agent_retry_invalid=true"
    )
