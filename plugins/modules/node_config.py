#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: node_config
short_description: Create, change, delete or wait for one node's network config
description:
  - The object is a NodeConfig or a NodeNetworkConfig, whichever the cluster serves. If it serves neither, the
    collection's own CRDs are installed.
  - The playbook C(nodesmith.kube.network) applies a config that was written here in place of the generated one.
  - Refuses to edit a generated spec, and to write anything while upstream's operator is in charge.
  - BGP passwords are hidden in results, diffs and errors.
extends_documentation_fragment:
  - nodesmith.kube.connection
  - nodesmith.kube.network_input.operator
options:
  name:
    description: The Node's name.
    type: str
    required: true
  spec:
    description:
      - Merged into the present spec, and validated before it is written. A list is replaced.
      - The lists C(layer2), C(vrf) and C(routingTable) hold specs as M(nodesmith.kube.layer2_network),
        M(nodesmith.kube.vrf_route) and M(nodesmith.kube.routing_table) take them. In the V(current) dialect the spec
        has upstream's maps instead.
      - A changed spec makes the status V(pending), and gets a new C(revision) where there is one, unless you give it.
    type: dict
  status:
    description: The status to write. Any but V(invalid) lets a config that failed on this node be tried again.
    type: str
    choices: [pending, provisioning, provisioned, invalid]
  state:
    description: Whether the object should exist. Deleting it does not change the host.
    type: str
    choices: [present, absent]
    default: present
  wait:
    description: Wait until the node has the present spec, and fail if it is invalid. Or wait until the object is gone.
    type: bool
    default: false
  wait_timeout:
    description: How many seconds to wait at most.
    type: int
    default: 600
"""

EXAMPLES = r"""
- name: Give one node a network of its own
  nodesmith.kube.node_config:
    name: worker-1
    spec:
      layer2:
        - {id: 100, vni: 10100, mtu: 1450}

- name: Wait until this host's node has its config
  nodesmith.kube.node_config:
    name: "{{ k8s_node_name }}"
    wait: true
"""

RETURN = r"""
node_config:
  description: The object, or null after its removal.
  returned: success
  type: dict
status:
  description: V(unmanaged), V(pending), V(provisioning), V(provisioned) or V(invalid), as the inventory has it.
  returned: success
  type: str
dialect:
  description: The API that the cluster serves, V(nodeconfig), V(revisions) or V(current).
  returned: success
  type: str
"""

from ..module_utils.api.module import ApiModule
from ..module_utils.network import dialects, node_configs

MODULE = ApiModule(node_configs.manage, DOCUMENTATION, dialects.OPERATOR_ARGUMENT)

if __name__ == "__main__":
    MODULE.main()
