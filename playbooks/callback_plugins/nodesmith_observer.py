# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Ansible loads the callbacks beside a playbook by itself, unlike those of a collection."""

from __future__ import annotations

import atexit
from typing import Any

from ansible.plugins.callback import CallbackBase
from ansible_collections.nodesmith.kube.plugins.plugin_utils import internals
from ansible_collections.nodesmith.kube.plugins.plugin_utils.rollout.runner import observer, remote
from ansible_collections.nodesmith.kube.plugins.plugin_utils.rollout.runner.folder import RunFolder
from ansible_collections.nodesmith.kube.plugins.plugin_utils.store import Store


def _tidy_up() -> None:
    """An engine removes its run's folder itself, unless it has been killed."""
    folder = RunFolder.of_playbook(internals.playbook_folder())
    if folder.is_open and remote.has_died(folder):
        RunFolder(folder.path.resolve()).remove()


class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "aggregate", "nodesmith_observer"

    def __init__(self) -> None:
        super().__init__()
        self._set_in_checks: internals.PassingVariables | None = None

    def v2_playbook_on_start(self, playbook: Any) -> None:
        atexit.register(_tidy_up)

    def v2_playbook_on_play_start(self, play: Any) -> None:
        Store(internals.playbook_folder()).put(observer.PRESENT, True)
        self._play, self._run = play, RunFolder.of_playbook(internals.playbook_folder())
        self._follows = self._run.has(observer.WANTED)
        checks = play.name in ("Inspect", "Inspect again") and bool(self._run.get(observer.WANTED))
        internals.pretend_check_mode(checks)
        # The real run must not find a list half built, or a fact that was made from a skipped command.
        if self._set_in_checks:
            self._set_in_checks.forget()
        self._set_in_checks = internals.PassingVariables(play) if checks else None

    def v2_runner_on_ok(self, result: Any, skipped: bool = False) -> None:
        if self._follows:
            told = {**result.result, "skipped": skipped, "failed": False}
            host, task = result.host.name, result.task
            name = task.get_name().rpartition(" : ")[2]
            self._note_if_checked(host, task, told)
            observer.note_change(self._run, host, name, told, str(task.action), delegated=bool(task.delegate_to))

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        if self._follows:
            self._note_if_checked(result.host.name, result.task, {"failed": True})

    def _note_if_checked(self, host: str, task: Any, told: dict[str, Any]) -> None:
        if not self._set_in_checks:
            return
        if observer.is_checking(self._run, host):
            self._set_in_checks.begin(host)  # The first result is that of the task that prepares the role.
            observer.note_result(self._run, host, task.get_name().rpartition(" : ")[2], task.get_path(), told)
        else:
            self._set_in_checks.end(host)

    def v2_runner_on_skipped(self, result: Any) -> None:
        self.v2_runner_on_ok(result, skipped=True)

    def v2_runner_on_unreachable(self, result: Any) -> None:
        if self._run.is_open and not result.task.ignore_unreachable:
            remote.engine(self._run).lose(str(result.host.name))
        if self._follows and not internals.sets_itself(result.task, "ignore_unreachable"):
            others = self._play.get_variable_manager().get_vars(play=self._play)["ansible_play_batch"]
            for host in others if result.task.run_once else [result.host.name]:
                observer.note_loss(self._run, str(host), result.task.get_name(), result.result.get("msg"))
