# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Run an API module in the controller process: no SSH, no copy of the module, no second Python.

plugins/action has a file for each API module, which imports it in the main process. Ansible compiles a collection's
files on every import, so with routing in meta/runtime.yml each worker would compile them anew, after the fork.
"""

from __future__ import annotations

import gc
from collections.abc import Mapping
from functools import partial
from typing import Any

from ..module_utils.api.client import Client
from ..module_utils.api.module import ApiModule, Task
from ..module_utils.errors import Failure
from ..module_utils.schema import Json
from . import host_identity
from .controller import display, progress, task_client
from .internals import Action, playbook_folder
from .rollout.runner.folder import RunFolder

OBJECTS_BETWEEN_COLLECTIONS = 100_000


def guarded_client(arguments: Mapping[str, Any], cluster: str | None) -> Client:
    """For a task that may be part of a rollout."""
    client = task_client(arguments, cluster)
    RunFolder.of_playbook(playbook_folder()).guard(client)
    return client


class ApiAction(Action, connects=False):
    module: ApiModule

    def act(self) -> Json:
        params = self.validate_argument_spec(self.module.argument_spec, **self.module.constraints)[1]
        client = guarded_client(params, self.variables.get("k8s_cluster"))
        on_host = partial(self._on_host, client, params.get("node", ""))
        # At its usual pace, Python's collector would search a large cluster's objects again and again.
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        result = self.module.run(Task(params, client, self.check_mode, display.warning, progress, on_host))
        if not (self.diff and result.get("changed")):
            result.pop("diff", None)
        return result

    def _on_host(self, client: Client, node: str, module: str, arguments: Json) -> Json:
        """A module that asks its host names that host's Node in the option `node`."""
        host_identity.require(self, client, node)
        result = self.run_module(module, arguments)
        if result.get("failed"):
            raise Failure(result["msg"])
        return result


def action_of(module: ApiModule) -> type[ApiAction]:
    return type("ActionModule", (ApiAction,), {"module": module})
