#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: device_slot_repair
short_description: Free the Akri slots that a node holds and no pod uses
description:
  - Run it for the node's own host, with C(become). It asks that host's kubelet, and writes from the controller.
  - A slot is freed only if it is unused at both ends of the grace period. If the kubelet cannot be asked, or the node
    is NotReady, the task fails and frees nothing.
  - For nodes that are dead, see M(nodesmith.kube.device_node_release).
extends_documentation_fragment:
  - nodesmith.kube.connection
  - nodesmith.kube.devices.restart
options:
  node:
    description: The host's Node name.
    type: str
    required: true
  instances:
    description: Only these Instances, as namespace/name. By default all are read.
    type: list
    elements: str
  grace_period:
    description: Seconds between the two looks, at least 1. The default is Akri's own.
    type: int
    default: 20
  socket:
    description: The kubelet's pod-resources socket. It moves only with the kubelet's C(--root-dir).
    type: str
    default: /var/lib/kubelet/pod-resources/kubelet.sock
"""

EXAMPLES = r"""
- name: Free this node's leaked slots
  nodesmith.kube.device_slot_repair:
    node: "{{ k8s_node_name }}"
  become: true
"""

RETURN = r"""
freed:
  description: The slots that were freed, each with C(instance), C(slot) and the C(node) that held it.
  returned: success
  type: list
  elements: dict
kept:
  description: The node's other slots, each also with the C(reason).
  returned: success
  type: list
  elements: dict
restarted:
  description: The agent pods that were evicted.
  returned: success
  type: list
  elements: str
"""

from ..module_utils.api.module import ApiModule, Task
from ..module_utils.cluster.nodes import read_nodes
from ..module_utils.devices import slots
from ..module_utils.errors import Failure
from ..module_utils.schema import Json


def run(task: Task) -> Json:
    node, grace = task.params["node"], task.params["grace_period"]
    if grace < 1:
        raise Failure(f"grace_period must be at least 1, not {grace}: a slot is claimed before the kubelet lists it.")
    read_nodes(task.client, [node])

    def ask_kubelet() -> list[Json]:
        try:
            return task.on_host("device_allocation_info", {"socket": task.params["socket"]})["allocations"]
        except Failure as failure:
            raise Failure(f"No slot of {node} was freed. {failure}") from None

    claims = slots.claims_of(slots.read_instances(task.client, task.params["instances"]), [node])
    unused, kept = slots.find_unused(task, node, claims, ask_kubelet, grace)
    freed = slots.free(task, unused)
    return {
        "changed": bool(freed),
        "freed": [claim.report() for claim in freed],
        "kept": kept,
        "restarted": slots.restart_agents(task, freed) if task.params["restart_agents"] else [],
        "diff": slots.diff_of(freed),
    }


MODULE = ApiModule(run, DOCUMENTATION, slots.RESTART_ARGUMENT)

if __name__ == "__main__":
    MODULE.main()
