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
    description: The step. The role uses V(inspect), V(stage), V(apply), V(verify), V(finish) and V(rollback).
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
    description: What V(inspect) returned, for V(stage); else the C(hash) and C(before) of the change.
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

import base64
import json
import os
from functools import partial

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.errors import Failure
from ..module_utils.host.machine import Machine, run_here
from ..module_utils.kata import host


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
    os.umask(0o022)
    work = json.loads(base64.b64decode(module.params["work"]))
    try:
        module.exit_json(result=host.STEPS[module.params["step"]](Machine(partial(run_here, seconds=None)), **work))
    except (Failure, OSError) as failure:
        module.fail_json(msg=str(failure))


if __name__ == "__main__":
    main()
