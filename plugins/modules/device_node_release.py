#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: device_node_release
short_description: Take dead nodes out of Akri's Instances and Configurations
description:
  - Frees the slots of dead nodes, takes them off each Instance's nodes, and reports or removes their finalizers.
  - Removes blank slots too. Akri's controller leaves those, and an agent's claim of one then conflicts.
  - A node that is only NotReady may still run its pods, so it is left alone unless O(dead_nodes) names it.
extends_documentation_fragment:
  - nodesmith.kube.connection
  - nodesmith.kube.devices
  - nodesmith.kube.devices.restart
options:
  remove_finalizers:
    description: Remove the dead nodes' finalizers. Otherwise they are only reported.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Release all that deleted nodes and one burnt-out node hold
  nodesmith.kube.device_node_release:
    dead_nodes: [edge-7]
    remove_finalizers: true
  run_once: true
"""

RETURN = r"""
freed:
  description: The slots that were freed, each with C(instance), C(slot) and the C(node) that held it.
  returned: success
  type: list
  elements: dict
blanks:
  description: The blank slots that were removed, each with C(instance) and C(slot).
  returned: success
  type: list
  elements: dict
withdrawn:
  description: Each C(instance) and dead C(node) that was taken off its nodes.
  returned: success
  type: list
  elements: dict
finalizers:
  description: >-
    Finalizers of dead and NotReady nodes, each with the object's C(kind) and C(name), whether it is C(deleting),
    the C(node), the C(cause), and whether it was C(removed).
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
from ..module_utils.devices.finalizers import DEAD_NODES_ARGUMENT
from ..module_utils.devices.release import release
from ..module_utils.devices.slots import RESTART_ARGUMENT
from ..module_utils.errors import listing
from ..module_utils.schema import Json


def run(task: Task) -> Json:
    result = release(task, task.params["dead_nodes"], task.params["remove_finalizers"], task.params["restart_agents"])
    stuck = [entry for entry in result["finalizers"] if entry["deleting"] and not entry["removed"]]
    if stuck:
        held = listing(f"{it['kind']} {it['name']} by {it['node']} ({it['cause']})" for it in stuck)
        task.warn(f"Finalizers hold up a deletion: {held}. Those of dead nodes are removed only on request.")
    return result


MODULE = ApiModule(run, DOCUMENTATION, {**DEAD_NODES_ARGUMENT, **RESTART_ARGUMENT})

if __name__ == "__main__":
    MODULE.main()
