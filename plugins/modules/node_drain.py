#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_drain
short_description: Cordon a Kubernetes node and evict its pods, or let it take pods again
description:
  - Cordons the node, evicts its pods within their disruption budgets, and waits until those pods are gone.
  - If a pod breaks one of the rules below, nothing is changed.
  - If the time runs out, the task fails naming each pod and what holds it. A cordon that this task set is then lifted.
extends_documentation_fragment: nodesmith.kube.connection
options:
  name:
    description: The Node's name.
    type: str
    required: true
  state:
    description: V(cordoned) evicts nothing. V(uncordoned) lifts the cordon, whoever set it.
    type: str
    choices: [drained, cordoned, uncordoned]
    default: drained
  timeout:
    description: Seconds to wait for the pods and their volumes to go. V(0) means no limit, as in kubectl.
    type: int
    default: 600
  ignore_daemonsets:
    description: Leave the pods of DaemonSets running. If false, such a pod stops the drain.
    type: bool
    default: true
  ignore_mirror_pods:
    description: Leave static pods running. If false, such a pod stops the drain.
    type: bool
    default: true
  delete_emptydir_data:
    description: Evict pods with an emptyDir volume, whose data is lost. If false, such a pod stops the drain.
    type: bool
    default: false
  evict_bare_pods:
    description: Evict pods that no controller would recreate. If false, such a pod stops the drain.
    type: bool
    default: false
    aliases: [force]
  grace_period:
    description: Seconds that each pod gets to stop, in place of its own setting.
    type: int
  wait_for_volumes:
    description: Also wait until the volumes of the evicted pods are detached from the node.
    type: bool
    default: true
"""

EXAMPLES = r"""
- name: Drain the node
  nodesmith.kube.node_drain:
    name: "{{ k8s_node_name }}"
    timeout: 300

- name: Let it take pods again
  nodesmith.kube.node_drain:
    name: "{{ k8s_node_name }}"
    state: uncordoned
"""

RETURN = r"""
evicted_pods:
  description: The pods that left, or in check mode would leave, as C(namespace/name).
  returned: success
  type: list
  elements: str
ignored_pods:
  description: The DaemonSet and static pods that stay.
  returned: success
  type: list
  elements: str
"""

import math

from ..module_utils.api.module import ApiModule, Task
from ..module_utils.api.resources import NODES
from ..module_utils.cluster import drain, eviction
from ..module_utils.cluster.nodes import is_cordoned, read_nodes
from ..module_utils.errors import Failure
from ..module_utils.schema import Json, coerce

RULES = ("ignore_daemonsets", "ignore_mirror_pods", "delete_emptydir_data", "evict_bare_pods", "grace_period")


def run(task: Task) -> Json:
    client, name, state = task.client, task.params["name"], task.params["state"]
    for option in ("timeout", "grace_period"):
        coerce(task.params[option] or 0, {"type": "integer", "minimum": 0}, option)
    rules = eviction.Rules(**{rule: task.params[rule] for rule in (*RULES, "wait_for_volumes")})
    was_cordoned, cordon = is_cordoned(read_nodes(client, [name])[0]), state != "uncordoned"
    pods = eviction.triage(drain.pods_on(client, name) if state == "drained" else [], rules)
    if refusal := pods.refusal(name):
        raise Failure(refusal)
    evicted = pods.evict
    if not task.check_mode:
        if cordon != was_cordoned:
            client.patch(NODES, name, {"spec": {"unschedulable": cordon or None}})
        if state == "drained":
            try:
                evicted = _evict(task, name, rules)
            except Failure:
                if not was_cordoned:
                    client.patch(NODES, name, {"spec": {"unschedulable": None}})
                raise
    leaving = [str(pod) for pod in evicted]
    return {
        "changed": cordon != was_cordoned or bool(leaving),
        "evicted_pods": leaving,
        "ignored_pods": [str(pod) for pod in pods.stay],
        "diff": {"before": {"cordoned": was_cordoned, "pods": leaving}, "after": {"cordoned": cordon, "pods": []}},
    }


def _evict(task: Task, name: str, rules: eviction.Rules) -> list[eviction.Pod]:
    result = drain.drain(task.client, [name], rules, task.params["timeout"] or math.inf, task.progress)[0]
    if result.warning:
        task.warn(result.warning)
    if result.failure:
        raise Failure(result.failure)
    return list(result.evicted.values())


MODULE = ApiModule(run, DOCUMENTATION)

if __name__ == "__main__":
    MODULE.main()
