class ModuleDocFragment:
    DOCUMENTATION = r"""
author: The nodesmith.kube maintainers (!UNKNOWN)
options: {}
attributes:
  check_mode:
    description: Changes nothing.
    support: full
"""

    STEP = r"""
author: The nodesmith.kube maintainers (!UNKNOWN)
options:
  step:
    description: The step to take. The action plugin has further arguments for each.
    type: str
    required: true
notes:
  - This is not a public interface. Its options and results may change in any release.
"""

    WORK = r"""
options:
  work:
    description: What the action plugin sends to the host for one step, as encoded JSON. It may hold a secret.
    type: str
"""
