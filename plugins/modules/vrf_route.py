#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: vrf_route
short_description: Create, change or delete a VRFRouteConfiguration
description:
  - It brings a VRF to every node, and says which prefixes pass between it and the default VRF.
  - The spec is validated before it is written.
extends_documentation_fragment:
  - nodesmith.kube.connection
  - nodesmith.kube.network_input
  - nodesmith.kube.network_input.operator
options:
  spec:
    description:
      - Merged into the present spec. A null value removes a field, and a list is replaced.
      - Required are C(vrf) and C(seq). Several resources may add to one VRF, each with its own C(seq).
      - C(import) and C(export) are lists of C(cidr), C(action), and optionally C(seq), C(ge) and C(le).
      - Optional are also C(aggregate), C(community) and C(mtu).
    type: dict
"""

EXAMPLES = r"""
- name: Export the tenant's addresses, and import its services
  nodesmith.kube.vrf_route:
    name: red-base
    spec:
      vrf: red
      seq: 10
      export:
        - {cidr: 10.20.0.0/16, le: 32, action: permit}
      import:
        - {cidr: 192.0.2.0/24, action: permit}
      community: "65000:20"

- name: Remove it
  nodesmith.kube.vrf_route:
    name: red-base
    state: absent
"""

RETURN = r"""
vrf_route:
  description: The resource, or null after its removal.
  returned: success
  type: dict
"""

from ..module_utils.api.module import ApiModule
from ..module_utils.network import inputs

MODULE = ApiModule(lambda task: inputs.manage(task, "vrf", "vrf_route"), DOCUMENTATION, inputs.ARGUMENTS)

if __name__ == "__main__":
    MODULE.main()
