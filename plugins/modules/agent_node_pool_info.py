#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: agent_node_pool_info
short_description: HyperShift's NodePools on the Agent platform
description:
  - Pools of other platforms are left out. In a cluster without HyperShift the list is empty.
extends_documentation_fragment: nodesmith.kube.connection
options:
  name:
    description: Only pools of this name.
    type: str
  namespace:
    description: Only this namespace.
    type: str
    default: ""
"""

EXAMPLES = r"""
- name: Read a pool
  nodesmith.kube.agent_node_pool_info:
    name: edge
    namespace: clusters
  register: pools
"""

RETURN = r"""
node_pools:
  description: The pools.
  returned: success
  type: list
  elements: dict
  contains:
    name:
      description: Its name.
      type: str
    namespace:
      description: Its namespace.
      type: str
    cluster:
      description: Its HostedCluster's name.
      type: str
    replicas:
      description: The wanted number of nodes, or null.
      type: int
    autoscaling:
      description: Its C(min) and C(max), or null.
      type: dict
    selector:
      description: Its selector, as M(nodesmith.kube.agent_info) takes it.
      type: dict
    available_replicas:
      description: The number of nodes that are available.
      type: int
    settled:
      description: Whether it has what is wanted.
      type: bool
    waiting_for:
      description: What it still lacks, or null.
      type: str
"""

from ..module_utils.api.module import ApiModule, Task
from ..module_utils.api.objects import list_if_served
from ..module_utils.api.resources import name_of
from ..module_utils.hypershift import node_pools
from ..module_utils.schema import Json


def run(task: Task) -> Json:
    found = list_if_served(task.client, node_pools.NODE_POOLS, namespace=task.params["namespace"])
    name = task.params["name"] or ""
    chosen = (pool for pool in found if node_pools.is_on_agents(pool) and name in ("", name_of(pool)))
    return {"changed": False, "node_pools": [node_pools.summary(pool) for pool in chosen]}


MODULE = ApiModule(run, DOCUMENTATION)

if __name__ == "__main__":
    MODULE.main()
