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
    description:
      - V(cordoned) evicts nothing. V(uncordoned) lifts the cordon, whoever set it.
      - V(out_of_service) and V(in_service) go around a change in your own play. The first drains, unless a rollout is
        running or was interrupted on the node. The second waits until the node is Ready, and lifts no other cordon than
        that of the first.
    type: str
    choices: [drained, cordoned, uncordoned, out_of_service, in_service]
    default: drained
  timeout:
    description:
      - Seconds to wait for the pods and their volumes to go, or for the node to be Ready.
      - V(0) means no limit, as in kubectl.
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
from ..module_utils.cluster import drain, eviction, volumes
from ..module_utils.cluster.admission import admit
from ..module_utils.cluster.nodes import cordon_writers, is_cordoned, is_ready, read_nodes
from ..module_utils.errors import Failure
from ..module_utils.schema import Json, coerce

PLAY = "nodesmith-play"  # the field manager that shows whose a cordon is
RULES = ("ignore_daemonsets", "ignore_mirror_pods", "delete_emptydir_data", "evict_bare_pods", "grace_period")


def run(task: Task) -> Json:
    client, name, state = task.client, task.params["name"], task.params["state"]
    for option in ("timeout", "grace_period"):
        coerce(task.params[option] or 0, {"type": "integer", "minimum": 0}, option)
    rules = eviction.Rules(**{rule: task.params[rule] for rule in (*RULES, "wait_for_volumes")})
    node = read_nodes(client, [name])[0]
    was_cordoned, cordon = is_cordoned(node), state != "uncordoned"
    if state == "out_of_service":
        if not task.check_mode:
            admit(client, name, task.warn)
        state, client.field_manager = "drained", PLAY
    elif state == "in_service":
        cordon = was_cordoned and cordon_writers(node) != {PLAY}
        if cordon:
            task.warn(f"Node {name} stays cordoned, since no task with out_of_service has cordoned it.")
        elif was_cordoned and not task.check_mode:
            _await_ready(task, name)
    pods = eviction.triage(drain.pods_on(client, name, drain.Orphans(client)) if state == "drained" else [], rules)
    if refusal := pods.refusal(name):
        raise Failure(refusal)
    if state == "drained" and rules.wait_for_volumes:
        volumes.to_detach(client, name, pods.stay)  # A right that it lacks must show before any pod has gone.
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


def _await_ready(task: Task, name: str) -> None:
    if not task.client.wait_for(lambda: is_ready(task.client.get(NODES, name)), task.params["timeout"] or math.inf):
        raise Failure(
            f"Node {name} is not Ready after {task.params['timeout']} s, and stays cordoned. Look at kubelet."
        )


def _evict(task: Task, name: str, rules: eviction.Rules) -> list[eviction.Pod]:
    result = drain.drain(task.client, [name], rules, task.params["timeout"] or math.inf, task.progress)[0]
    if result.failure:
        raise Failure(result.failure)
    return list(result.evicted.values())


MODULE = ApiModule(run, DOCUMENTATION)

if __name__ == "__main__":
    MODULE.main()
