# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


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
