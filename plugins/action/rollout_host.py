"""Tell the rollout engine about one host: whether it can be reached, or how a component failed on it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ..module_utils.schema import Json
from ..module_utils.text import one_line
from ..module_utils.waiting import outlasting
from ..plugin_utils.internals import Action, plain, playbook_folder
from ..plugin_utils.rollout.plan.run import HostFailure
from ..plugin_utils.rollout.runner.folder import WHOLE_RUN, RunFolder

RETRY_SECONDS = 2
MOST_MESSAGE = 1500
CHECK_LOGIN = "(Check that it is up, and its ansible_host, ansible_user, SSH key and host key.)"
CHECK_MODULES = "(It needs Python 3.9 or newer, free disk space, and root through become; -K asks for sudo's password.)"


class ActionModule(Action):
    def act(self) -> Json:
        variables, arguments, folder = self.variables, self.args, RunFolder.of_playbook(playbook_folder())
        host = plain(variables["inventory_hostname"])
        if arguments["step"] == "reach":
            failure = self._reach(folder.assignment(host).get("patience", 0))
        else:
            task, failed = variables.get("ansible_failed_task", {}), variables.get("ansible_failed_result", {})
            failure = _describe(arguments["component"], arguments["file"], task, failed)
        if failure:
            folder.record_failure(WHOLE_RUN if arguments["step"] == "run_failed" else host, failure)
        return {"msg": failure.message} if failure else {}

    def _reach(self, patience: int) -> HostFailure | None:
        """Not a plain ping task: a batch that Ansible sees as unreachable would end the whole playbook."""
        answer: Json = {}

        def unreachable() -> str:
            try:
                answer.update(self.probe())
            except AnsibleConnectionFailure as error:
                return _shortened(f"The host is unreachable: {error}")
            except AnsibleError as error:
                answer.update(failed=True, msg=str(error))
            return ""

        if said := outlasting(patience, unreachable, RETRY_SECONDS):
            return HostFailure(f"{said} {CHECK_LOGIN}", unreachable=True)
        if answer.get("failed"):
            return HostFailure(f"Ansible cannot run a module on the host: {_said(answer)} {CHECK_MODULES}")
        return None


def _describe(component: str, file: str, task: Mapping[str, Any], result: Mapping[str, Any]) -> HostFailure:
    where = f"{component}: {file}.yml failed" + (f' at "{one_line(task["name"])}"' if task.get("name") else "")
    if not task:  # Ansible gives a rescue nothing about an include that cannot be loaded
        return HostFailure(f"{where}: a file or role that it includes is missing or broken.", component)
    if task.get("no_log"):
        return HostFailure(f"{where}; no_log hides the cause.", component)
    # Only the collection's own modules are known to keep secrets out of what they say.
    own = str(task.get("action")).startswith("nodesmith.kube.")
    return HostFailure(f"{where}: {_said(result)}", component, public="" if own else f"{where}; see the run's report.")


def _said(result: Mapping[str, Any]) -> str:
    result = next(
        (item for item in result.get("results") or () if isinstance(item, Mapping) and item.get("failed")), result
    )
    parts = [result.get(key) for key in ("msg", "stderr", "module_stderr")]
    return _shortened(" ".join(str(part) for part in parts if part) or "see the task's output.")


def _shortened(message: str) -> str:
    message, half = one_line(message), MOST_MESSAGE // 2
    return message if len(message) <= MOST_MESSAGE else f"{message[:half]} ... {message[-half:]}"
