#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: kata_config
short_description: Create, change or delete the KataConfig
description:
  - The KataConfig says which nodes have Kata Containers. A cluster has at most one.
  - OpenShift's operator acts on it where there is one. Elsewhere the playbook C(nodesmith.kube.kata) does.
  - Installs the collection's own CRD if the cluster has none.
extends_documentation_fragment: nodesmith.kube.connection
options:
  name:
    description: The KataConfig's name.
    type: str
    required: true
  spec:
    description:
      - Merged into the present spec. A null value removes a field.
      - The fields are C(kataConfigPoolSelector), C(checkNodeEligibility), C(logLevel) and C(enablePeerPods).
      - C(kataConfigPoolSelector) is replaced as a whole. Null or empty selects every worker, and a null within it is
        refused.
    type: dict
    default: {}
  state:
    description:
      - V(absent) asks for Kata's removal from every node. It is refused while pods use a Kata RuntimeClass.
      - The object stays until the operator or the playbook has uninstalled Kata.
    type: str
    choices: [present, absent]
    default: present
  wait:
    description:
      - Wait, and show progress, until the selected nodes and no others have Kata. A failed node ends the wait.
      - Without an operator this waits for a run of the playbook elsewhere.
    type: bool
    default: false
  wait_timeout:
    description: How many seconds to wait at most.
    type: int
    default: 3600
"""

EXAMPLES = r"""
- name: Ask for Kata on the labelled workers
  nodesmith.kube.kata_config:
    name: cluster
    spec:
      kataConfigPoolSelector:
        matchLabels:
          example.com/kata: true

- name: On OpenShift, widen it to all workers and wait for the operator
  nodesmith.kube.kata_config:
    name: cluster
    spec:
      kataConfigPoolSelector: null
    wait: true
"""

RETURN = r"""
kata_config:
  description: The object, or null once it is deleted.
  returned: success
  type: dict
"""

from ..module_utils.api.module import ApiModule
from ..module_utils.kata import editing

MODULE = ApiModule(editing.apply, DOCUMENTATION)

if __name__ == "__main__":
    MODULE.main()
