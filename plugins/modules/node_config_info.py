#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_config_info
short_description: Read the nodes' network configs
description:
  - Lists the NodeConfigs or NodeNetworkConfigs, whichever the cluster serves, with BGP passwords hidden.
  - Leaves out the copies C(NODE-backup) and C(NODE-invalid) that upstream's first operator keeps.
extends_documentation_fragment: nodesmith.kube.connection
options:
  name:
    description: Only the config of this Node.
    type: str
"""

EXAMPLES = r"""
- name: Find out why a node is invalid
  nodesmith.kube.node_config_info:
    name: worker-1
  register: found

- name: Show the reason
  ansible.builtin.debug:
    var: found.reasons
"""

RETURN = r"""
node_configs:
  description: The objects.
  returned: success
  type: list
  elements: dict
statuses:
  description: By node, V(pending), V(provisioning), V(provisioned) or V(invalid). A status of an older spec is pending.
  returned: success
  type: dict
reasons:
  description: By invalid node, why its config failed.
  returned: success
  type: dict
operator:
  description: Whether upstream's operator is in charge.
  returned: success
  type: bool
dialect:
  description: The API that the cluster serves, V(nodeconfig), V(revisions) or V(current).
  returned: success
  type: str
"""

from ..module_utils.api.module import ApiModule, Task
from ..module_utils.network import dialects, node_configs
from ..module_utils.network.status import INVALID, reason_of, status_of
from ..module_utils.schema import Json


def run(task: Task) -> Json:
    dialect = dialects.served(task.client)
    configs = node_configs.read(task.client, dialect, task.params["name"])
    statuses = {name: status_of(config) for name, config in configs.items()}
    return {
        "changed": False,
        "node_configs": [node_configs.shown(config) for config in configs.values()],
        "statuses": statuses,
        "reasons": {name: reason_of(configs[name]) for name, status in statuses.items() if status == INVALID},
        "operator": bool(dialects.operator_sign(task.client, dialect, "auto")),
        "dialect": dialect.name,
    }


MODULE = ApiModule(run, DOCUMENTATION)

if __name__ == "__main__":
    MODULE.main()
