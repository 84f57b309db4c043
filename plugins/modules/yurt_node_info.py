#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: yurt_node_info
short_description: Read the OpenYurt conversion state of nodes
description:
  - Reads the state from each node's labels and condition. No state proves that yurthub is alive.
extends_documentation_fragment: nodesmith.kube.connection
options:
  name:
    description: A Node's name, or a list of them. By default, all nodes are read.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Read every node's state
  nodesmith.kube.yurt_node_info:
  register: edge
"""

RETURN = r"""
nodes:
  description: One entry for each node.
  returned: success
  type: list
  elements: dict
  contains:
    name:
      description: The Node's name.
      type: str
    pool:
      description: Its NodePool, or null.
      type: str
    status:
      description: Its inventory group less C(yurt_), such as V(converted).
      type: str
    message:
      description: The message of its conversion condition.
      type: str
"""

from ..module_utils.api.module import ApiModule, Task
from ..module_utils.cluster.nodes import read_nodes
from ..module_utils.schema import Json
from ..module_utils.yurt.conversion import describe
from ..module_utils.yurt.pools import pool_types


def run(task: Task) -> Json:
    types = pool_types(task.client)
    return {"changed": False, "nodes": [describe(node, types) for node in read_nodes(task.client, task.params["name"])]}


MODULE = ApiModule(run, DOCUMENTATION)

if __name__ == "__main__":
    MODULE.main()
