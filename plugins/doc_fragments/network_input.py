class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  name:
    description: The resource's name.
    type: str
    required: true
  state:
    description: Whether the resource should exist.
    type: str
    choices: [present, absent]
    default: present
  wait:
    description:
      - Wait until upstream's operator has brought the present inputs to every node, and fail if it rejects them.
      - Without an operator this only warns.
    type: bool
    default: false
  wait_timeout:
    description: How many seconds to wait at most.
    type: int
    default: 600
notes:
  - No host changes until the playbook C(nodesmith.kube.network) runs, or upstream's operator acts.
  - Uses the API group that the cluster serves, and installs the collection's own CRDs if it has none.
"""

    OPERATOR = r"""
options:
  operator:
    description: Whether upstream's operator is in charge, as V(true) or V(false). V(auto) looks for its objects.
    type: raw
    default: auto
"""

    INFO = r"""
options:
  name:
    description: Only the resource of this name.
    type: str
"""
