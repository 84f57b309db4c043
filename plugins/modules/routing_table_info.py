#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: routing_table_info
short_description: Read the RoutingTable resources
description:
  - Lists them from the API group that the cluster serves. Without the CRD the list is empty.
extends_documentation_fragment:
  - nodesmith.kube.connection
  - nodesmith.kube.network_input.info
"""

EXAMPLES = r"""
- name: Read them all
  nodesmith.kube.routing_table_info:
  register: found
"""

RETURN = r"""
routing_tables:
  description: The resources.
  returned: success
  type: list
  elements: dict
"""

from ..module_utils.api.module import ApiModule
from ..module_utils.network import inputs

MODULE = ApiModule(lambda task: inputs.describe(task, "routingTable", "routing_tables"), DOCUMENTATION, inputs.NAME)

if __name__ == "__main__":
    MODULE.main()
