#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: agent_node_pool
short_description: Set the replicas and selector of a HyperShift NodePool, and wait
description:
  - Changes a NodePool of the Agent platform that exists already. HyperShift then claims and installs Agents, or drains
    and releases them. No host is reached over SSH.
  - Warns if too few Agents can be claimed, and says why each was passed over.
extends_documentation_fragment: nodesmith.kube.connection
options:
  name:
    description: The NodePool's name.
    type: str
    required: true
  namespace:
    description: Its namespace, which is its HostedCluster's.
    type: str
    required: true
  replicas:
    description: The number of nodes. Refused for a pool with C(autoScaling).
    type: int
  selector:
    description:
      - Which Agents it may claim, with C(matchLabels) and C(matchExpressions). It replaces the old one whole, and an
        empty mapping matches all.
      - A new selector makes a new machine template, so a pool whose upgrade type is C(Replace) replaces its nodes.
    type: dict
  wait:
    description: Wait until HyperShift has acted on the change, the nodes are available, and no update is going on.
    type: bool
    default: false
  wait_timeout:
    description: Seconds to wait.
    type: int
    default: 3600
"""

EXAMPLES = r"""
- name: Grow the pool to three of the northern hosts
  nodesmith.kube.agent_node_pool:
    name: edge
    namespace: clusters
    replicas: 3
    selector:
      matchLabels:
        example.com/site: north
    wait: true
"""

RETURN = r"""
node_pool:
  description: The pool afterwards, as M(nodesmith.kube.agent_node_pool_info) describes it.
  returned: success
  type: dict
"""

from ..module_utils.api import selectors
from ..module_utils.api.module import ApiModule, Task
from ..module_utils.errors import Failure
from ..module_utils.hypershift import node_pools
from ..module_utils.schema import Json


def run(task: Task) -> Json:
    params = task.params
    subject = f"NodePool {params['namespace']}/{params['name']}"
    if (params["replicas"] or 0) < 0:
        raise Failure(f"replicas must be at least 0, not {params['replicas']}.")
    selector = None if params["selector"] is None else selectors.canonical(params["selector"], "selector")
    before, pool = node_pools.change(task, params["name"], params["namespace"], params["replicas"], selector)
    old, new = ({key: node_pools.summary(one)[key] for key in ("replicas", "selector")} for one in (before, pool))
    if short := node_pools.shortage(task.client, pool, (new["replicas"] or 0) - (old["replicas"] or 0)):
        task.warn(f"{subject}: {short}")
    result: Json = {"changed": old != new, "diff": {"before": old, "after": new}}
    if params["wait"] and not task.check_mode:
        pool = node_pools.wait(task, pool, params["wait_timeout"])
        if node_pools.awaited(pool):
            why = node_pools.explain(task.client, pool)
            result.update(failed=True, msg=f"{subject} has not settled within {params['wait_timeout']} s: {why}")
    return {**result, "node_pool": node_pools.summary(pool)}


MODULE = ApiModule(run, DOCUMENTATION)

if __name__ == "__main__":
    MODULE.main()
