#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: network_plan
short_description: Work out each node's network config from the input resources
description:
  - Validates the Layer2NetworkConfigurations, VRFRouteConfigurations and RoutingTables together, and compares each
    node's part with its config object. Changes nothing and contacts no host.
  - It is the first step of the playbook C(nodesmith.kube.network), and a check for manifests before they are applied.
extends_documentation_fragment:
  - nodesmith.kube.connection
  - nodesmith.kube.network_input.operator
options:
  vrfs:
    description: By VRF name, its C(vni) and optionally its route targets C(rt). The role has it as C(host_agent_vrfs).
    type: dict
    default: {}
  preprovisioned_vrfs:
    description: VRFs that the hosts have already, and that get only policy. The first is the management VRF.
    type: list
    elements: str
    default: []
  manifests:
    description: YAML files on the controller. Their resources count as applied, in place of those with the same names.
    type: list
    elements: path
    default: []
  retry_invalid:
    description: Leave RV(hold) empty even if a config has failed before.
    type: bool
    default: false
  only:
    description: Plan only for these Nodes. The others are not read, so their failures hold nothing.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Check a manifest against the cluster
  nodesmith.kube.network_plan:
    manifests: ["{{ playbook_dir }}/networks.yaml"]
    vrfs:
      red: {vni: 5000, rt: "65000:5000"}
  register: plan

- name: Show what it would change
  ansible.builtin.debug:
    var: plan.changes
"""

RETURN = r"""
changes:
  description: By node, what differs from its config object. Control-plane nodes count only if they have one.
  returned: success
  type: dict
  sample: {worker-1: [add layer-2 network 100]}
nodes:
  description:
    - By node, its C(name), C(status) and C(changes); whether its config is C(generated); C(config), its key in
      RV(configs); C(attempt), a digest that also covers the VNIs and route targets of its VRFs; and C(failure), the
      reason if that attempt has failed there.
  returned: success
  type: dict
configs:
  description: The distinct specs, by digest.
  returned: success
  type: dict
hash:
  description: A digest of all the wanted configs.
  returned: success
  type: str
skip:
  description: Why there is nothing to plan, or empty.
  returned: success
  type: str
sources:
  description: The kinds of the input resources, which a rollout reads again before each batch.
  returned: success
  type: list
  elements: dict
node_labels:
  description: The keys of the labels by which the inputs select nodes.
  returned: success
  type: list
  elements: str
hold:
  description: Why no node may change now, or empty.
  returned: success
  type: str
removes_all:
  description: Whether no input is left, so that every generated config would be emptied.
  returned: success
  type: bool
dialect:
  description: The API that the cluster serves, V(nodeconfig), V(revisions) or V(current).
  returned: success
  type: str
"""

from ..module_utils.api.module import ApiModule
from ..module_utils.network import cluster, dialects

MODULE = ApiModule(cluster.load, DOCUMENTATION, dialects.OPERATOR_ARGUMENT)

if __name__ == "__main__":
    MODULE.main()
