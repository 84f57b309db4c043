#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: routing_table
short_description: Create, change or delete a RoutingTable
description:
  - It makes a kernel routing table on every node, whose routes FRR announces from the default VRF.
  - The spec is validated before it is written.
extends_documentation_fragment:
  - nodesmith.kube.connection
  - nodesmith.kube.network_input
  - nodesmith.kube.network_input.operator
options:
  spec:
    description:
      - Merged into the present spec. A null value removes a field, and a list is replaced.
      - The one field is C(tableId). The tables 50 to 79, 130 and 253 to 255 are taken.
    type: dict
"""

EXAMPLES = r"""
- name: Announce the routes of table 200
  nodesmith.kube.routing_table:
    name: egress
    spec:
      tableId: 200

- name: Remove it
  nodesmith.kube.routing_table:
    name: egress
    state: absent
"""

RETURN = r"""
routing_table:
  description: The resource, or null after its removal.
  returned: success
  type: dict
"""

from ..module_utils.api.module import ApiModule
from ..module_utils.network import inputs

MODULE = ApiModule(lambda task: inputs.manage(task, "routingTable", "routing_table"), DOCUMENTATION, inputs.ARGUMENTS)

if __name__ == "__main__":
    MODULE.main()
