#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: device_instance_prune
short_description: Delete Akri's Instances whose device is gone
description:
  - Deletes the Instances that M(nodesmith.kube.device_config_info) lists as stale, with their agents' finalizers.
    Their brokers go with them.
  - An Instance stays while any of its nodes may still have the device. Akri makes it again if the device returns.
extends_documentation_fragment: nodesmith.kube.connection
options:
  discoveries:
    description:
      - Registered results of M(nodesmith.kube.device_discovery), one for each host. Without them, an Instance is stale
        only if no node lists it, or its Nodes or its Configuration are gone.
    type: list
    elements: dict
    default: []
"""

EXAMPLES = r"""
- name: Delete the Instances that no node has
  nodesmith.kube.device_instance_prune:
  run_once: true
"""

RETURN = r"""
removed:
  description: Each C(instance) that was deleted, with the C(reason).
  returned: success
  type: list
  elements: dict
"""

from ..module_utils.api.module import ApiModule
from ..module_utils.devices.pruning import prune

MODULE = ApiModule(lambda task: prune(task, task.params["discoveries"]), DOCUMENTATION)

if __name__ == "__main__":
    MODULE.main()
