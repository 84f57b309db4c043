#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: yurthub_host
short_description: Private; one step of the role yurthub, for one host
description:
  - Used by the role C(nodesmith.kube.yurthub) only. Its options and results may change in any release.
  - Its action plugin reads the role's variables, talks to the API server, and calls the module with O(work).
author: The nodesmith.kube maintainers (!UNKNOWN)
options:
  step:
    description:
      - The role uses V(load), V(inspect), V(stage), V(apply), V(verify), V(commit) and V(rollback) in a rollout,
        and V(converge) in a plain play.
    type: str
    required: true
  in_use:
    description: Whether edge conversion is configured at all, for V(load).
    type: bool
  node:
    description: The Node's name.
    type: str
  cluster:
    description: The C(mode) and the C(pool_types) that V(load) found, for V(inspect).
    type: dict
  view:
    description: What V(load) found of this Node, for V(inspect).
    type: dict
  found:
    description: The result of V(inspect).
    type: dict
  change:
    description: The C(rollout_component) of the change to apply, to commit or to roll back.
    type: dict
  work:
    description: The step's arguments as encoded JSON, from the action plugin. They may hold a token.
    type: str
"""

EXAMPLES = r"""
- name: Make this host what its node's pool label says
  nodesmith.kube.yurthub_host:
    step: converge
    node: "{{ k8s_node_name }}"
"""

RETURN = r"""
needed:
  description: Whether the node differs from the wanted state.
  returned: for O(step=inspect)
  type: bool
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.host.subject import serve
from ..module_utils.yurt.host import Hub


def main() -> None:
    module = AnsibleModule(
        {
            "step": {"type": "str", "required": True},
            "in_use": {"type": "bool"},
            "node": {"type": "str"},
            "cluster": {"type": "dict"},
            "view": {"type": "dict"},
            "found": {"type": "dict"},
            "change": {"type": "dict"},
            "work": {"type": "str", "no_log": True},
        },
        supports_check_mode=True,
    )
    serve(module, Hub)


if __name__ == "__main__":
    main()
