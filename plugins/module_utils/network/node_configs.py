"""Read and write the per-node objects: what node_config and node_config_info do."""

from __future__ import annotations

from dataclasses import replace

from ..api import objects
from ..api.client import Client
from ..api.errors import Refused
from ..api.module import Task
from ..api.resources import NODES, name_of
from ..errors import Failure
from ..host.values import Invalid
from ..schema import Json, coerce
from . import definitions, dialects, specs
from .dialects import Dialect
from .status import ANNOTATION, INVALID, PENDING, PROVISIONED, Record, is_generated, reason_of, record_of, status_of
from .validate import LISTS, check_entries, entries_of


def read(client: Client, dialect: Dialect, only: str | None = None) -> dict[str, Json]:
    if only is None:
        configs = objects.list_if_served(client, dialect.configs)
    else:
        configs = [objects.find_if_served(client, dialect.configs, only)]
    found = {name_of(config): config for config in configs if config}
    suspects = any(dialect.is_copy(name, ()) for name in found)
    nodes = set(client.list(NODES, keep=name_of)) if suspects else set()
    return {name: config for name, config in found.items() if not dialect.is_copy(name, nodes)}


def shown(config: Json) -> Json:
    safe = specs.redacted(objects.presentable(config))
    if "errorMessage" in safe.get("status", {}):
        safe["status"]["errorMessage"] = specs.scrubbed(safe["status"]["errorMessage"], config.get("spec"))
    return safe


def manage(task: Task) -> Json:
    client, params, name = task.client, task.params, task.params["name"]
    dialect = dialects.served(client)
    subject = f"{dialect.config_kind} {name}"
    absent, spec, status = params["state"] == "absent", params["spec"], params["status"]
    if absent or spec is not None or status:
        sign = dialects.operator_sign(client, dialect, params["operator"])
        if sign:
            raise Failure(
                f"{subject} belongs to the network operator ({sign}). Change its inputs with layer2_network, vrf_route "
                "or routing_table. If the operator is gone, set operator to false."
            )
    if absent:
        outcome = objects.remove(task, dialect.configs, name, "", params["wait_timeout"] if params["wait"] else None)
        return _result(outcome, dialect)
    if spec is None:
        current = objects.find_if_served(client, dialect.configs, name)
        if current is None and (status or not params["wait"]):
            raise Failure(f"{subject} does not exist. Give a spec to create it, or run network.yml.")
        outcome = objects.Outcome(current, current)
    else:
        outcome = _write_spec(task, dialect, name, spec)
    if outcome.changed and outcome.after and outcome.after.get("status", {}).get("configStatus"):
        status = status or PENDING  # the old status speaks of the old spec
    if status and outcome.after:
        after = write_status(task, dialect, outcome.after, status, _by_hand(outcome.after, status))
        outcome = objects.Outcome(outcome.before, after)
    result = _result(outcome, dialect)
    if params["wait"] and not task.check_mode:
        result.update(node_config=shown(_await(task, dialect, name)), status=PROVISIONED)
    return result


def write_status(task: Task, dialect: Dialect, config: Json, status: str, record: Record) -> Json:
    """Write what differs, and return the object as it is then."""
    fields: Json = {"configStatus": "" if status == PENDING else status}
    if not dialect.lists:
        fields["errorMessage"] = record.reason if status == INVALID and record.reason else None
        if status in (PROVISIONED, INVALID):
            fields["lastAppliedRevision"] = config["spec"]["revision"]
    held = {"configStatus": "", **config.get("status", {})}
    patches = []
    if objects.merge_patch(held, fields) != held:
        if dialect.revisions:
            fields["lastUpdate"] = task.client.timestamp()
        patches.append(("status", {"status": fields}))
    if record != record_of(config):
        patches.append(("", {"metadata": {"annotations": {ANNOTATION: record.encode()}}}))
    for subresource, patch in patches:
        if task.check_mode:
            config = objects.merge_patch(config, patch)
        else:
            config = task.client.patch(dialect.configs, name_of(config), patch, subresource=subresource)
    return config


def _by_hand(config: Json, status: str) -> Record:
    """Any status but invalid lets the config that failed be tried again."""
    record = replace(record_of(config), about=specs.spec_digest(config.get("spec") or {}))
    return record if status == INVALID else replace(record, failed="", reason="")


def _write_spec(task: Task, dialect: Dialect, name: str, given: Json) -> objects.Outcome:
    where = f"{dialect.config_kind} {name}"
    schema = definitions.node_schema(dialect)
    patch = coerce(given, schema, f"{where}: spec", partial=True)
    if specs.HIDDEN in specs.passwords(patch):
        raise Failure(f"{where}: a password is {specs.HIDDEN}, as node_config_info shows it. Give the real one.")
    held = (objects.find_if_served(task.client, dialect.configs, name) or {}).get("spec") or {}
    if dialect.lists:
        patch = {**{key: [] for key in LISTS if key not in held}, **patch}
        patch.update({key: [] for key in LISTS if key in patch and patch[key] is None})
        if "vrf" in patch:  # the server's default, without which every run would differ
            patch["vrf"] = [{**specs.normal_entry("vrf", {}), **entry} for entry in patch["vrf"]]
    merged = objects.merge_patch(held, patch)
    if dialect.revisions and not patch.get("revision") and (merged != held or not held):
        # A worker applies a spec only when its revision is new.
        patch["revision"] = specs.digest(specs.redacted(merged))

    def check(before: Json | None, after: Json) -> None:
        if before and is_generated(before):
            raise Failure(
                f"{where} is generated, and the next run would overwrite this edit. Change its inputs with "
                "layer2_network, vrf_route or routing_table, or delete it first."
            )
        coerce(after["spec"], schema, f"{where}: spec")
        if dialect.lists:
            try:
                check_entries(entries_of(after["spec"]))
            except Invalid as error:
                raise Invalid(f"{where}: {error}") from None
        if not before:
            if not task.client.find(NODES, name):
                task.warn(f"The cluster has no Node {name}. Its config has no effect until it joins.")
            definitions.install_missing(task, dialect)

    try:
        return objects.ensure(task, dialect.configs, name, {"spec": patch}, check=check)
    except Refused as error:
        raise Failure(specs.scrubbed(str(error), [patch, held])) from None


def _await(task: Task, dialect: Dialect, name: str) -> Json:
    client, seconds = task.client, task.params["wait_timeout"]

    def current() -> Json | None:
        return objects.find_if_served(client, dialect.configs, name)

    def settled() -> Json | None:
        config = current()
        return config if status_of(config) in (PROVISIONED, INVALID) else None

    config = client.wait_for(settled, seconds)
    if not config:
        raise Failure(
            f"{dialect.config_kind} {name} is still {status_of(current())} after {seconds} s. "
            "Look at the operator's worker on that node; without an operator, run network.yml."
        )
    if status_of(config) == INVALID:
        raise Failure(f"{dialect.config_kind} {name} is invalid: {reason_of(config) or 'no reason recorded'}")
    return config


def _result(outcome: objects.Outcome, dialect: Dialect) -> Json:
    return {**outcome.report("node_config", shown), "dialect": dialect.name, "status": status_of(outcome.after)}
