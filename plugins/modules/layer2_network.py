#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: layer2_network
short_description: Create, change or delete a Layer2NetworkConfiguration
description:
  - A layer-2 network is a bridge on each selected node, joined to the others by EVPN and VXLAN.
  - The spec is validated before it is written.
extends_documentation_fragment:
  - nodesmith.kube.connection
  - nodesmith.kube.network_input
  - nodesmith.kube.network_input.operator
options:
  spec:
    description:
      - Merged into the present spec. A null value removes a field, and a list is replaced.
      - Required are C(id), C(vni) and C(mtu). No two networks share an id or a VNI.
      - Optional are C(anycastMac), C(anycastGateways), C(advertiseNeighbors), C(createMacVLANInterface),
        C(neighSuppression), C(vrf) and C(nodeSelector), which is replaced as a whole.
    type: dict
"""

EXAMPLES = r"""
- name: Stretch VLAN 100 over the nodes of one zone
  nodesmith.kube.layer2_network:
    name: storage
    spec:
      id: 100
      vni: 10100
      mtu: 1450
      createMacVLANInterface: true
      nodeSelector:
        matchLabels:
          topology.kubernetes.io/zone: zone-a

- name: Remove it
  nodesmith.kube.layer2_network:
    name: storage
    state: absent
"""

RETURN = r"""
layer2_network:
  description: The resource, or null after its removal.
  returned: success
  type: dict
"""

from ..module_utils.api.module import ApiModule
from ..module_utils.network import inputs

MODULE = ApiModule(lambda task: inputs.manage(task, "layer2", "layer2_network"), DOCUMENTATION, inputs.ARGUMENTS)

if __name__ == "__main__":
    MODULE.main()
