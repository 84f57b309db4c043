# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The controller's half of a role's private module: it decides, and has the module take steps on the host."""

from __future__ import annotations

import base64
import json
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils.errors import Failure
from ..module_utils.schema import Json
from ..module_utils.text import one_line
from .controller import plain


class HostAction(ActionBase):
    module: str  # its name in the collection

    def take(self, step: str) -> Json:
        """The step that the task names. Returns the task's result."""
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: Json | None = None) -> Json:
        super().run(tmp, task_vars)
        self.variables, self.args = task_vars or {}, plain(self._task.args)
        self._facts: Json = {}  # the interpreter, if it had to be discovered
        try:
            result = self.take(self.args["step"])
        except Failure as failure:
            result = {"failed": True, "msg": one_line(failure)}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        return {**result, "ansible_facts": self._facts} if self._facts else result

    def on_host(self, step: str, **work: Any) -> Json:
        """Call one of the STEPS in the subject's host.py.

        `work` may hold secrets, so it is no_log. It is one word, since Ansible masks each no_log value in the result.
        """
        arguments = {"step": step, "work": base64.b64encode(json.dumps(work).encode()).decode()}
        answer = self._execute_module(f"nodesmith.kube.{self.module}", arguments, task_vars=self.variables)
        self._facts.update(answer.get("ansible_facts", {}))
        if answer.get("failed"):
            raise Failure(" ".join(str(answer[key]) for key in ("msg", "module_stderr") if answer.get(key)))
        return plain(answer["result"])

    def copy_out(self, local: Path, name: str) -> str:
        """Returns the copy's path on the host. It lasts until the task ends."""
        shell = self._connection._shell
        remote = shell.join_path(shell.tmpdir or self._make_tmp_path(), name)
        self._transfer_file(str(local), remote)
        return remote
