#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: worker_host
short_description: Private; one step of the role worker, for one host
description:
  - Used by the role C(nodesmith.kube.worker). It is not a public interface, and may change in any release.
  - Its action plugin talks to the cluster, and calls the module with O(work).
author: The nodesmith.kube maintainers (!UNKNOWN)
options:
  step:
    description: The step to take.
    type: str
    required: true
  settings:
    description: The host's variables of the role, without their prefix.
    type: dict
  pools:
    description: The variable C(worker_pools).
    type: raw
  node:
    description: The name of the host's Node, in a rollout.
    type: str
  change:
    description: The C(rollout_component) of the change to apply, to commit or to roll back.
    type: dict
  work:
    description: The step's arguments as encoded JSON, from the action plugin. They may hold a token.
    type: str
"""

EXAMPLES = r"""
- name: Join the cluster
  nodesmith.kube.worker_host:
    step: join
    settings:
      timeout: 300
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.host.subject import serve
from ..module_utils.workers.host import WorkerHost


def main() -> None:
    module = AnsibleModule(
        {
            "step": {"type": "str", "required": True},
            "settings": {"type": "dict"},
            "pools": {"type": "raw"},
            "node": {"type": "str"},
            "change": {"type": "dict"},
            "work": {"type": "str", "no_log": True},
        },
        supports_check_mode=True,
    )
    serve(module, WorkerHost)


if __name__ == "__main__":
    main()
