"""The shape of a module that runs on a host."""

from __future__ import annotations

import base64
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ansible.module_utils.basic import AnsibleModule

from ..errors import Failure
from ..schema import Json
from .machine import Machine
from .step import take_step

if TYPE_CHECKING:
    from .subject import Subject


def run_module(act: Callable[[Machine, Json, bool], Json], arguments: Json, **constraints: Any) -> None:
    """`act` gets the parameters and the check mode, and returns the result. `constraints` are AnsibleModule's."""
    module = AnsibleModule(arguments, supports_check_mode=True, **constraints)
    try:
        module.exit_json(**act(Machine(), module.params, module.check_mode))
    except (Failure, OSError) as failure:
        module.fail_json(msg=str(failure))


def serve(subject: type[Subject]) -> None:
    """Take the step that HostAction.on_host has sent."""
    arguments = {"step": {"type": "str", "required": True}, "work": {"type": "str", "no_log": True}}
    module = AnsibleModule(arguments, supports_check_mode=True)
    work = json.loads(base64.b64decode(module.params["work"]))
    module.exit_json(**take_step(subject, module.params["step"], work))
