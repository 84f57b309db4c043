"""Around a task file of a user's role: give it facts, and the inspection and the way back that it lacks."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from ansible.errors import AnsibleError

from ..module_utils.errors import Failure, listing
from ..module_utils.schema import Json
from ..plugin_utils.host_action import HostAction
from ..plugin_utils.internals import plain, playbook_folder
from ..plugin_utils.rollout.runner import lifeline, observer
from ..plugin_utils.rollout.runner.folder import RunFolder
from ..plugin_utils.rollout.runner.observer import CHANGES, FOLLOWED, Followed


class ActionModule(HostAction):
    module = "rollout_role"

    def act(self) -> Json:
        """A host that Ansible finds unreachable would get no rollback."""
        try:
            return super().act()
        except AnsibleError as error:
            raise Failure(str(error)) from None

    def prepare(self) -> None:
        self._folder, self._host = RunFolder.of_playbook(playbook_folder()), plain(self.variables["inventory_hostname"])
        self._role, self._file = self.args["role"], self.args["file"]
        self._supplied = self._file in self._role["supplied"]
        self._checks = self._supplied and self._file == "inspect"
        self._records = self._file == "main" and "rollback" in self._role["supplied"]

    def before(self) -> Json:
        role, result = self._role, dict[str, bool]()
        runs = self._checks or not self._supplied
        if runs and role["facts"] and (facts := self.run_module("setup", {}, "ansible.legacy")).get("failed"):
            raise Failure(f"Its facts cannot be gathered: {facts.get('msg')}")
        if self._records:
            self._take("activate", paths=role["undo_paths"])
            lifeline.renew(self._folder, self._host)
        elif self._file == "stage" and "rollback" in role["supplied"]:
            self._take("stage", paths=role["undo_paths"])
        elif self._file in ("commit", "rollback") and "rollback" in role["supplied"]:
            result = self._take("undo" if self._file == "rollback" else "commit")
        alone = role["dependencies"] and self._file != "main" and not self._checks
        observer.begin(self._folder, self._host, Followed(role["folder"] * alone, self._checks, self._records))
        return {"reboot": False, **result, "runs": runs}

    def tasks_done(self) -> Json:
        """A task may have notified a dependency's handler."""
        self._folder.put(FOLLOWED, replace(self._folder.get(FOLLOWED, self._host), only_role=""), self._host)
        return {}

    def after(self) -> Json:
        lost = self._records and self._folder.get(observer.LOST, self._host)
        self._folder.drop(FOLLOWED, self._host)
        if lost:
            raise Failure(lost)
        if self._records and self._take("seal")["given_up"]:
            raise Failure(observer.GONE_BACK)
        return self._findings([]) if self._checks else {}

    def after_failure(self) -> Json:
        """A check mode often ends early, at what an earlier task would have made."""
        followed = self._folder.get(FOLLOWED, self._host)
        self._folder.drop(FOLLOWED, self._host)
        if followed and self._checks and self._folder.get(CHANGES, self._host):
            task = self.variables.get("ansible_failed_task", {}).get("name")
            said = (
                f'The check mode of {self._role["name"]} has failed at "{task}", so it may change more than is shown.'
            )
            return {**self._findings([said]), "excused": True}
        if self._records and not self._folder.get(observer.LOST, self._host):
            with suppress(AnsibleError, Failure):  # then its undoing will
                self._take("seal")
        return {"excused": False}

    def _findings(self, warnings: list[str]) -> Json:
        found = self._folder.get(CHANGES, self._host) or []
        change = {
            "needed": bool(found),
            "hash": self._role["hash"],
            "summary": listing((task.rpartition(" : ")[2] for task, _diff in found), 3),
            "detail": "\n".join(line for task, diff in found for line in (task, *diff)),
            "warnings": warnings,
        }
        self._folder.put(observer.FOUND, change, f"{self._host} {self._role['name']}_change")
        return {}

    def _take(self, step: str, **work: object) -> Json:
        change = self._folder.assignment(self._host).get("components", {}).get(self._role["name"])
        return self.on_host(step, role=self._role["name"], change=change, **work)
