# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: typed
short_description: Private; a variable as a flag or a whole number
description:
  - Used by the collection's roles. It is not a public interface, and may change in any release.
  - Ansible's C(bool) and C(int) take a typing error for false or 0. This filter refuses it.
author: The nodesmith.kube maintainers (!UNKNOWN)
positional: variable, default
options:
  _input:
    description: The value, as it was typed.
    type: raw
    required: true
  variable:
    description: The name for the error message.
    type: str
    required: true
  default:
    description: What a blank value means. The result has its type.
    type: raw
    required: true
"""

EXAMPLES = r"""
adopt: "{{ host_agent_adopt | nodesmith.kube.typed('host_agent_adopt', false) }}"
"""

from collections.abc import Callable

from ansible.errors import AnsibleError

from ..module_utils.errors import Failure
from ..module_utils.schema import boolean, integer


def typed(value: object, variable: str, default: int) -> int:
    if value is None or not str(value).strip():
        return default
    try:
        return boolean(value, variable) if isinstance(default, bool) else integer(value, variable)
    except Failure as failure:
        raise AnsibleError(str(failure)) from None


class FilterModule:
    def filters(self) -> dict[str, Callable[..., int]]:
        return {"typed": typed}
