#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: kata_host
short_description: Private; one step of the role kata, for one host
description:
  - Used by the role C(nodesmith.kube.kata) only. Its options and results may change in any release.
  - Its action plugin plans on the controller, and calls the module with O(work).
author: The nodesmith.kube maintainers (!UNKNOWN)
options:
  step:
    description: The role uses V(inspect), V(stage), V(apply), V(verify), V(finish), V(commit) and V(rollback).
    type: str
    required: true
  settings:
    description: The role's variables, without their prefix.
    type: dict
  wanted:
    description: What M(nodesmith.kube.kata_cluster) loaded. Without it the settings alone decide.
    type: dict
  node:
    description: What M(nodesmith.kube.kata_cluster) found out about this host's Node.
    type: dict
  change:
    description: What V(inspect) returned, for V(stage); else the C(hash), C(before) and id of the change.
    type: dict
  work:
    description: The step's arguments as encoded JSON, from the action plugin. They may hold a runtime's credentials.
    type: str
"""

EXAMPLES = r"""
- name: Compare this host with the settings
  nodesmith.kube.kata_host:
    step: inspect
    settings:
      state: absent
  register: kata_change
"""

RETURN = r"""
needed:
  description: Whether the host differs from the wanted state.
  returned: for O(step=inspect)
  type: bool
installed:
  description: The host's version and shims; empty without Kata.
  returned: for O(step=verify) and O(step=rollback)
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.host.subject import serve
from ..module_utils.kata.host import Kata


def main() -> None:
    module = AnsibleModule(
        {
            "step": {"type": "str", "required": True},
            "settings": {"type": "dict"},
            "wanted": {"type": "dict"},
            "node": {"type": "dict"},
            "change": {"type": "dict"},
            "work": {"type": "str", "no_log": True},
        },
        supports_check_mode=True,
    )
    serve(module, Kata)


if __name__ == "__main__":
    main()
