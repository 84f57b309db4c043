"""Wait until an upstream operator has brought the present inputs to every node."""

from __future__ import annotations

from collections.abc import Iterable

from ..api.client import Client
from ..api.module import Task
from ..api.resources import labels_of, name_of
from ..cluster import nodes
from ..errors import Failure, listing
from ..schema import Json
from . import plan, specs
from .dialects import INTENT_LABEL, REVISION_KIND, Dialect, Inputs, read_inputs
from .status import PROVISIONED, status_of
from .validate import LISTS


def await_rollout(task: Task, dialect: Dialect, seconds: float) -> None:
    look = _behind_revision if dialect.revisions else _behind_inputs
    last = ""

    def done() -> bool:
        nonlocal last
        configs = {name_of(config): config for config in task.client.list(dialect.configs)}
        if last := look(task.client, dialect, read_inputs(task.client, dialect), configs):
            task.tell(f"Waiting for the network operator: {last}")
        return not last

    if not task.client.wait_for(done, seconds):
        raise Failure(f"The input is saved, but after {seconds:g} s {last}. Look at the network operator's log.")


def _behind_revision(client: Client, dialect: Dialect, inputs: Inputs, configs: dict[str, Json]) -> str:
    """What is not done yet. Until the operator sees the change, every node is provisioned, at the old revision."""
    if any(INTENT_LABEL in labels_of(config) for config in configs.values()):
        raise Failure("The input is saved, but the operator runs in intent mode, which has no revision to wait for.")
    wanted = {key: _fingerprints(key, inputs[key].values()) for key in LISTS}
    revisions = sorted(client.list(dialect.resource(REVISION_KIND)), key=lambda r: r["metadata"]["creationTimestamp"])
    for revision in reversed(revisions):
        held = revision["spec"].get("config", revision["spec"])
        if wanted == {key: _fingerprints(key, held.get(key) or []) for key in LISTS}:
            break
    else:
        return f"no {REVISION_KIND} holds these inputs"
    status = revision.get("status") or {}
    if status.get("isInvalid"):
        cause = ": ".join(filter(None, [status.get("failedNode"), status.get("failedMessage")]))
        cause = specs.scrubbed(cause, [config.get("spec") for config in configs.values()]) or "see its log"
        raise Failure(f"The operator rejected {REVISION_KIND} {name_of(revision)} ({cause}). Correct the input.")
    behind = [
        name
        for name, config in configs.items()
        if config["spec"]["revision"] != revision["spec"]["revision"] or status_of(config) != PROVISIONED
    ]
    if behind:
        return f"these nodes are not provisioned: {listing(behind)}"
    if not status or status["ready"] < status["total"]:
        return f"{REVISION_KIND} {name_of(revision)} is not ready on every node"
    return ""


def _behind_inputs(client: Client, dialect: Dialect, inputs: Inputs, configs: dict[str, Json]) -> str:
    eligible = [node for node in nodes.read_nodes(client) if nodes.is_ready(node) and not nodes.is_control_plane(node)]
    behind = []
    for name, wanted in plan.generate(inputs, eligible, plan.as_lists)[1].items():
        config, rejected = configs.get(name), configs.get(f"{name}-invalid")
        if config and specs.spec_digest(config["spec"]) == wanted and status_of(config) == PROVISIONED:
            continue
        if rejected and specs.spec_digest(rejected["spec"]) == wanted:
            raise Failure(f"The operator rejected this config on {name}: see NodeConfig {name}-invalid. Correct it.")
        behind.append(name)
    return f"these nodes are not provisioned: {listing(behind)}" if behind else ""


def _fingerprints(key: str, entries: Iterable[Json]) -> list[str]:
    return sorted(specs.digest(specs.normal_entry(key, entry, "name")) for entry in entries)
