"""The shape of a module that talks to the API server. Its action runs it inside the controller process."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.common.yaml import HAS_YAML, yaml_load

from ..errors import Failure
from ..schema import Json
from . import connection
from .client import Client


def _no_host(module: str, arguments: Json) -> Json:
    raise Failure(f"This module runs {module} on its host, so Ansible must call it by its name in the collection.")


@dataclass
class Task:
    params: Json
    client: Client
    check_mode: bool = False
    warn: Callable[[str], None] = lambda message: None
    progress: Callable[[str], None] = lambda message: None  # shown at once, during a long wait
    on_host: Callable[[str, Json], Json] = _no_host  # runs one of the collection's modules on the task's host
    _told: str = ""

    def tell(self, news: str) -> None:
        """Progress from a loop, which is shown only when it changes."""
        if news != self._told:
            self.progress(news)
        self._told = news


class ApiModule:
    def __init__(
        self, run: Callable[[Task], Json], documentation: str, shared: Json | None = None, **constraints: Any
    ) -> None:
        """`run` returns the module's result, with `diff` if it has one. `constraints` are AnsibleModule's.

        The arguments are the options in `documentation`, the connection's, and the `shared` ones of other fragments.
        """
        self.run, self.constraints = run, constraints
        # The controller always has YAML. ansible-test also imports modules without it.
        options = yaml_load(documentation).get("options", {}) if HAS_YAML else {}
        for option in options.values():
            del option["description"]
        self.argument_spec = {**connection.ARGUMENT_SPEC, **(shared or {}), **options}

    def main(self) -> None:
        """For a call that bypasses the action plugin."""
        module = AnsibleModule(self.argument_spec, supports_check_mode=True, **self.constraints)
        try:
            client = Client(connection.choose(module.params, os.environ))
            result = self.run(Task(module.params, client, module.check_mode, module.warn))
        except Failure as failure:
            result = {"failed": True, "msg": str(failure)}
        module.exit_json(**result)
