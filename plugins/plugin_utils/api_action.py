# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Run an API module in the controller process: no SSH, no copy of the module, no second Python.

plugins/action has a subclass for each API module, which imports it in the main process. Ansible compiles a collection's
files on every import, so with routing in meta/runtime.yml each worker would compile them anew, after the fork.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils.api.module import ApiModule, Task
from ..module_utils.errors import Failure
from .controller import display, playbook_folder, progress, task_client
from .rollout.runner.folder import RunFolder


class ApiAction(ActionBase):
    module: ApiModule
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        params = self.validate_argument_spec(self.module.argument_spec, **self.module.constraints)[1]
        try:
            client = task_client(params, (task_vars or {}).get("k8s_cluster"))
            RunFolder.of_playbook(playbook_folder()).guard(client)
            on_host = partial(self._on_host, task_vars)
            result = self.module.run(Task(params, client, self._task.check_mode, display.warning, progress, on_host))
        except Failure as failure:
            return {"failed": True, "msg": str(failure)}
        if not (self._task.diff and result.get("changed")):
            result.pop("diff", None)
        return result

    def _on_host(self, task_vars: dict[str, Any] | None, module: str, arguments: dict[str, Any]) -> dict[str, Any]:
        result = self._execute_module(f"nodesmith.kube.{module}", arguments, task_vars=task_vars)
        if result.get("failed"):
            raise Failure(result["msg"])
        return result
