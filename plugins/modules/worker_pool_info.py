#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: worker_pool_info
short_description: Show the worker pools of a cluster, with their hosts and templates
description:
  - Reads the claims and templates that the playbook C(nodesmith.kube.workers) has stored, and their Nodes.
  - A pool with no claim and no template is not listed.
extends_documentation_fragment: nodesmith.kube.connection
options:
  name:
    description: Only this pool.
    type: str
"""

EXAMPLES = r"""
- name: Read the pool edge
  nodesmith.kube.worker_pool_info:
    name: edge
  register: found
"""

RETURN = r"""
pools:
  description: The pools, by name.
  returned: success
  type: list
  elements: dict
  contains:
    name:
      description: The pool's name.
      type: str
    ready:
      description: How many of its Nodes are Ready.
      type: int
    templates:
      description: The names of its stored templates.
      type: list
      elements: str
    members:
      description: The hosts that it has claimed.
      type: list
      elements: dict
      contains:
        host:
          description: The name in the inventory, when it was claimed.
          type: str
        node:
          description: The name of its Node.
          type: str
        claim:
          description: The name of the claim's ConfigMap.
          type: str
        provider_id:
          description: The provider ID of its Node.
          type: str
        phase:
          description: V(claimed), V(joining), V(joined) or V(leaving).
          type: str
        ready:
          description: Whether its Node exists and is Ready.
          type: bool
        template:
          description: The template that its Node has, or empty.
          type: str
"""

from ..module_utils.api.module import ApiModule, Task
from ..module_utils.schema import Json
from ..module_utils.workers import overview
from ..module_utils.workers.members import Census


def run(task: Task) -> Json:
    pools = overview.pools(task.client, Census.take(task.client))
    wanted = task.params["name"] or ""
    return {"changed": False, "pools": [pool for name, pool in pools.items() if wanted in ("", name)]}


MODULE = ApiModule(run, DOCUMENTATION)

if __name__ == "__main__":
    MODULE.main()
