#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rollout_info
short_description: Show who holds a cluster's rollout lock, and which nodes are in the middle of a change
description:
  - Reads the rollout's Lease and the nodes' journals. It needs no lock and changes nothing.
extends_documentation_fragment: nodesmith.kube.connection
"""

EXAMPLES = r"""
- name: Read the state of the rollout
  nodesmith.kube.rollout_info:
  register: state

- name: Refuse to go on while nodes are stranded
  ansible.builtin.assert:
    that: state.stranded_nodes == []
"""

RETURN = r"""
holder:
  description: The run that took the lock and has not freed it, or null.
  returned: success
  type: str
running:
  description: Whether that lock is still valid.
  returned: success
  type: bool
stop_request:
  description: The reason of a pending request to stop, or null.
  returned: success
  type: str
active_nodes:
  description: The nodes that the running rollout is changing.
  returned: success
  type: list
  elements: str
stranded_nodes:
  description: The nodes that are half-changed or failed, and that no running rollout is working on.
  returned: success
  type: list
  elements: str
maintenance:
  description: The nodes in maintenance by name, each with its C(reason), C(user) and C(since).
  returned: success
  type: dict
summary:
  description: The same for people, one line an entry. Its wording may change.
  returned: success
  type: list
  elements: str
"""

from ..module_utils.api.module import ApiModule
from ..module_utils.cluster.overview import overview

MODULE = ApiModule(lambda task: {"changed": False, **overview(task.client)}, DOCUMENTATION)

if __name__ == "__main__":
    MODULE.main()
