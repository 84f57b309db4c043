"""Create, change or delete the KataConfig, and wait for whoever acts on it."""

from __future__ import annotations

import time

from ..api import crds, selectors
from ..api.module import Task
from ..api.objects import ensure, find_if_served, list_if_served, presentable, remove, replacing
from ..api.resources import condition_of, finalizers_of, is_deleted, name_of
from ..cluster.nodes import read_nodes
from ..errors import Failure, listing
from ..schema import Json, coerce
from . import classes, kataconfig, states
from .kataconfig import KATA_CONFIGS

SELECTOR = "kataConfigPoolSelector"
# An operator needs a moment to take back a failure that the new spec has cured.
GRACE_SECONDS = 30


def apply(task: Task) -> Json:
    result = _present(task) if task.params["state"] == "present" else _absent(task)
    if task.params["wait"] and not task.check_mode:
        result["kata_config"] = _wait(task, GRACE_SECONDS if result["changed"] else 0)
    return result


def _present(task: Task) -> Json:
    name = task.params["name"]
    spec = coerce(task.params["spec"], kataconfig.SPEC, "spec", partial=True)
    configs = {name_of(config): config for config in list_if_served(task.client, KATA_CONFIGS)}
    if configs and name not in configs:
        raise Failure(f"The cluster has the KataConfig {listing(configs)}, and only one is allowed. Change that one.")
    if name in configs and is_deleted(configs[name]):
        raise Failure(f"KataConfig {name} is being deleted. Let the uninstall finish, then create it again.")
    if spec.get(SELECTOR) is not None:
        old = kataconfig.spec_of(configs.get(name, {})).get(SELECTOR) or {}
        spec[SELECTOR] = replacing(old, selectors.canonical(spec[SELECTOR], f"spec.{SELECTOR}"))
    crds.install_if_absent(task, KATA_CONFIGS, kataconfig.CRD)
    outcome = ensure(task, KATA_CONFIGS, name, {"spec": spec})
    if outcome.after and not states.expected(outcome.after, read_nodes(task.client)):
        task.warn(kataconfig.matches_nothing(outcome.after))
    return outcome.report("kata_config")


def _absent(task: Task) -> Json:
    client, name = task.client, task.params["name"]
    config = find_if_served(client, KATA_CONFIGS, name)
    if config and not is_deleted(config):
        operator = kataconfig.OPERATOR_FINALIZER in finalizers_of(config)
        names = (config.get("status") or {}).get("runtimeClasses") or []
        if kataconfig.FINALIZER in finalizers_of(config):
            names = classes.ours(classes.read_classes(client))
        if blocked := classes.blocking_pods(client, names, finished_too=operator):
            raise Failure(f"KataConfig {name} was not deleted. {blocked}")
    return remove(task, KATA_CONFIGS, name).report("kata_config")


def _wait(task: Task, grace: float) -> Json | None:
    client, name, seconds = task.client, task.params["name"], task.params["wait_timeout"]
    patient_until = time.monotonic() + grace
    seen: Json = {}

    def finished() -> bool:
        config = seen["config"] = find_if_served(client, KATA_CONFIGS, name)
        if not config:
            if task.params["state"] == "present":
                raise Failure(f"KataConfig {name} was deleted during the wait. Create it again.")
            return True
        nodes = read_nodes(client)
        groups = states.grouped(states.cluster_states(config, nodes))
        line = "; ".join(f"{state}: {listing(groups[state], 5)}" for state in kataconfig.LISTS if groups[state])
        task.tell(f"KataConfig {name}: {line or 'no node is listed'}")
        seen.update(line=line, operator=states.by_operator(config, nodes))
        if (groups["failed_to_install"] or groups["failed_to_uninstall"]) and time.monotonic() >= patient_until:
            raise Failure(f"KataConfig {name} has failed nodes ({line}). {_message(config)}")
        return task.params["state"] == "present" and states.settled(config, nodes)

    if not client.wait_for(finished, seconds):
        remedy = (
            "Look at the operator's log." if seen["operator"] else "No operator acts on it: run nodesmith.kube.kata."
        )
        raise Failure(
            f"KataConfig {name} is not done after {seconds} s ({seen['line']}). {_message(seen['config'])} {remedy}"
        )
    return seen["config"] and presentable(seen["config"])


def _message(config: Json) -> str:
    return condition_of(config, "InProgress").get("message", "")
