#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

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

MODULE = ApiModule(
    lambda task: {"changed": False, "routing_tables": inputs.describe(task, "routingTable")},
    DOCUMENTATION,
    inputs.INFO_ARGUMENTS,
)

if __name__ == "__main__":
    MODULE.main()
