#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: kata_config
short_description: Create, change or delete the KataConfig
description:
  - The KataConfig says which nodes have Kata Containers. A cluster has at most one.
  - OpenShift's operator acts on it where there is one. Elsewhere the playbook C(nodesmith.kube.kata) does.
  - Installs the collection's own CRD if the cluster has none.
author: The nodesmith.kube maintainers (!UNKNOWN)
extends_documentation_fragment: nodesmith.kube.connection
options:
  name:
    description: The KataConfig's name.
    type: str
    required: true
  spec:
    description:
      - Merged into the present spec. A null value removes a field.
      - The fields are C(kataConfigPoolSelector), C(checkNodeEligibility), C(logLevel) and C(enablePeerPods).
      - C(kataConfigPoolSelector) is replaced as a whole. Null or empty selects every worker.
    type: dict
    default: {}
  state:
    description:
      - V(absent) asks for Kata's removal from every node. It is refused while pods use a Kata RuntimeClass.
      - The object stays until the operator or the playbook has uninstalled Kata.
    type: str
    choices: [present, absent]
    default: present
  wait:
    description:
      - Wait, and show progress, until the selected nodes and no others have Kata. A failed node ends the wait.
      - Without an operator this waits for a run of the playbook elsewhere.
    type: bool
    default: false
  wait_timeout:
    description: How many seconds to wait at most.
    type: int
    default: 3600
"""

EXAMPLES = r"""
- name: Ask for Kata on the labelled workers
  nodesmith.kube.kata_config:
    name: cluster
    spec:
      kataConfigPoolSelector:
        matchLabels:
          example.com/kata: true

- name: On OpenShift, widen it to all workers and wait for the operator
  nodesmith.kube.kata_config:
    name: cluster
    spec:
      kataConfigPoolSelector: null
    wait: true
"""

RETURN = r"""
kata_config:
  description: The object, or null once it is deleted.
  returned: success
  type: dict
"""

import time

from ..module_utils import crds
from ..module_utils.api_module import ApiModule, Task
from ..module_utils.errors import Failure, listing
from ..module_utils.kata import classes, kataconfig, states
from ..module_utils.kata.kataconfig import KATA_CONFIGS
from ..module_utils.labels import OPERATORS, Selector
from ..module_utils.nodes import read_nodes
from ..module_utils.objects import ensure, find_if_served, list_if_served, presentable, remove
from ..module_utils.resources import Json, condition_of, name_of
from ..module_utils.schema import coerce

SELECTOR = "kataConfigPoolSelector"
# An operator needs a moment to take back a failure that the new spec has cured.
GRACE_SECONDS = 30


def run(task: Task) -> Json:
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
    if name in configs and kataconfig.is_deleted(configs[name]):
        raise Failure(f"KataConfig {name} is being deleted. Let the uninstall finish, then create it again.")
    if spec.get(SELECTOR) is not None:
        spec[SELECTOR] = _replacement(kataconfig.spec_of(configs.get(name, {})).get(SELECTOR) or {}, spec[SELECTOR])
    crds.install_if_absent(task, KATA_CONFIGS, kataconfig.CRD)
    outcome = ensure(task, KATA_CONFIGS, name, {"spec": spec})
    if outcome.after and not states.expected(outcome.after, read_nodes(task.client)):
        task.warn(kataconfig.matches_nothing(outcome.after))
    return outcome.report("kata_config")


def _replacement(old: Json, new: Json) -> Json:
    """A merge patch that leaves exactly `new`: merging two selectors would select fewer nodes than either."""
    Selector(new, f"spec.{SELECTOR}")
    spelling = {operator.lower(): operator for operator in OPERATORS}
    expressions = [
        {**term, "operator": spelling[term["operator"].lower()]} for term in new.get("matchExpressions") or []
    ]
    labels = {**dict.fromkeys(old.get("matchLabels") or {}), **new["matchLabels"]} if new.get("matchLabels") else None
    return {"matchLabels": labels, "matchExpressions": expressions or None}


def _absent(task: Task) -> Json:
    client, name = task.client, task.params["name"]
    config = find_if_served(client, KATA_CONFIGS, name)
    if config and not kataconfig.is_deleted(config):
        operator = kataconfig.OPERATOR_FINALIZER in kataconfig.finalizers_of(config)
        names = (config.get("status") or {}).get("runtimeClasses") or []
        if kataconfig.FINALIZER in kataconfig.finalizers_of(config):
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
        if line != seen.get("line"):
            task.progress(f"KataConfig {name}: {line or 'no node is listed'}")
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


MODULE = ApiModule(
    run,
    {
        "name": {"type": "str", "required": True},
        "spec": {"type": "dict", "default": {}},
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        "wait": {"type": "bool", "default": False},
        "wait_timeout": {"type": "int", "default": 3600},
    },
)


def main() -> None:
    MODULE.main()


if __name__ == "__main__":
    main()
