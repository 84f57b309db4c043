"""The shape of a module that runs on a host."""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from ansible.module_utils.basic import AnsibleModule

from ..errors import Failure
from ..schema import Json
from .machine import Machine, run_here

if TYPE_CHECKING:
    from .subject import Subject


def run_module(act: Callable[[Machine, Json, bool], Json], arguments: Json, **constraints: Any) -> None:
    """`act` gets the parameters and the check mode, and returns the result. `constraints` are AnsibleModule's."""
    module = AnsibleModule(arguments, supports_check_mode=True, **constraints)
    _answer(module, lambda: act(Machine(), module.params, module.check_mode))


def serve(subject: type[Subject]) -> None:
    """Take the step that HostAction.on_host has sent."""
    arguments = {"step": {"type": "str", "required": True}, "work": {"type": "str", "no_log": True}}
    module = AnsibleModule(arguments, supports_check_mode=True)
    os.umask(0o022)
    work = json.loads(base64.b64decode(module.params["work"]))
    if work.get("token"):  # a program might repeat it
        module.no_log_values.add(work["token"])
    # The steps have limits of their own, which users set: kubeadm join may take many minutes.
    machine = Machine(partial(run_here, seconds=None))
    _answer(module, lambda: {"result": subject(machine).take(module.params["step"], **work)})


def _answer(module: AnsibleModule, result: Callable[[], Json]) -> None:
    try:
        module.exit_json(**result())
    except (Failure, OSError) as failure:
        module.fail_json(msg=str(failure))
