#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: yurt_node
short_description: Ask for a node to be converted to an OpenYurt edge node, or reverted
description:
  - Sets or removes the node's pool label, on which yurt-manager's conversion controller acts. It touches no host.
  - That controller does not drain, and restarts the node's containers. Drain the node first, or use the playbook
    C(nodesmith.kube.yurt), which also works where there is no controller.
  - Refused are a move between pools in place, a change during a round, and a revert after a failed convert.
extends_documentation_fragment: nodesmith.kube.connection
options:
  name:
    description: The Node's name.
    type: str
    required: true
  state:
    description:
      - What the node should become. The Node object stays either way.
      - V(reverted) asks for what the role's C(yurthub_state=absent) does, and ends in the status C(unconverted).
    type: str
    choices: [converted, reverted]
    default: converted
  pool:
    description: The Edge NodePool to join. Required for V(converted).
    type: str
  allow_control_plane:
    description: Convert the node even if it is a control-plane node.
    type: bool
    default: false
  wait:
    description: Wait until the round has ended, and fail with its Job's message if it failed.
    type: bool
    default: false
  wait_timeout:
    description: Seconds to wait. The request stays in place when they run out.
    type: int
    default: 900
"""

EXAMPLES = r"""
- name: Convert this host's node
  nodesmith.kube.yurt_node:
    name: "{{ k8s_node_name }}"
    pool: factory-7
    wait: true
"""

RETURN = r"""
node:
  description: The node, as M(nodesmith.kube.yurt_node_info) describes it.
  returned: success
  type: dict
"""

from ..module_utils.api.labels import label_changes
from ..module_utils.api.module import ApiModule, Task
from ..module_utils.errors import Failure
from ..module_utils.schema import Json
from ..module_utils.yurt.conversion import request
from ..module_utils.yurt.states import POOL_LABEL


def run(task: Task) -> Json:
    if task.params["state"] == "converted" and not label_changes({POOL_LABEL: task.params["pool"]})[POOL_LABEL]:
        raise Failure("pool is missing or empty. Name the NodePool that the node is to join.")
    return request(task)


MODULE = ApiModule(run, DOCUMENTATION)

if __name__ == "__main__":
    MODULE.main()
