"""One step of the rollout engine, run once for a whole batch."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any

from ..module_utils.api.client import Client
from ..module_utils.cluster import journal, lock
from ..module_utils.cluster.checks import HostCheck
from ..module_utils.cluster.fleet import FIELD_MANAGER
from ..module_utils.devices.check import Devices
from ..module_utils.errors import Failure
from ..module_utils.schema import Json
from ..plugin_utils.controller import collector_paused, progress, show, task_client
from ..plugin_utils.internals import Action, plain, playbook_folder, prints_progress
from ..plugin_utils.rollout.checks.budgets import SharedBudgets
from ..plugin_utils.rollout.checks.conditions import Conditions
from ..plugin_utils.rollout.checks.etcd import Etcd
from ..plugin_utils.rollout.checks.gates import Gates
from ..plugin_utils.rollout.checks.heartbeat import Heartbeat
from ..plugin_utils.rollout.checks.node_pods import NodePods
from ..plugin_utils.rollout.checks.probe_pod import ProbePod
from ..plugin_utils.rollout.checks.protected_pods import ProtectedPods
from ..plugin_utils.rollout.checks.runtime_handlers import RuntimeHandlers
from ..plugin_utils.rollout.checks.sandbox import Sandbox
from ..plugin_utils.rollout.checks.units import Units
from ..plugin_utils.rollout.checks.workloads import Workloads
from ..plugin_utils.rollout.output import report
from ..plugin_utils.rollout.plan.contract import Component
from ..plugin_utils.rollout.plan.run import Happened, HostFailure, Run
from ..plugin_utils.rollout.runner import keeper, observer, recording
from ..plugin_utils.rollout.runner.folder import WHOLE_RUN, Orphaned, RunFolder
from ..plugin_utils.rollout.runner.opening import open_run
from ..plugin_utils.rollout.runner.project import Project, refuse_wrong_arguments
from ..plugin_utils.rollout.steps import access, batch, closing, gate, hooks, late_drain, planning
from ..plugin_utils.rollout.steps.step import Step
from ..plugin_utils.store import Store

CHECKS = (
    Heartbeat,
    NodePods,
    Units,
    Etcd,
    Sandbox,
    RuntimeHandlers,
    Conditions,
    ProbePod,
    Devices,
    Workloads,
    Gates,
    ProtectedPods,
    SharedBudgets,
)
STEPS: dict[str, Callable[[Step], object]] = {
    "lock": planning.locked,
    "loaded": planning.loaded,
    "select": planning.select,
    "plan": planning.plan,
    "staged": planning.staged,
    "gate": gate.gate,
    "drain": batch.drain,
    "applied": batch.applied,
    "verified": batch.verified,
    "late_drain": late_drain.drain,
    "soak": batch.soak,
    "soaked": batch.soaked,
    "committed": batch.committed,
    "undo": batch.undo,
    "restored": batch.restored,
    "undone": batch.undone,
    "report": batch.ended,
    "second_round": gate.plan_second_round,
    "review": gate.review,
}
BEFORE_HOOKS = ("gate", "verified", "soaked", "undone")
LOCK_WAIT_SECONDS = 86400  # nobody would start an unattended run again
ARTIFACT = "nodesmith_rollout"
STOP = "nodesmith-stop"  # a request to stop also holds for the playbook's later rollouts


class ActionModule(Action, connects=False):
    def act(self) -> Json:
        self._folder, name = RunFolder.of_playbook(playbook_folder()), self.args["step"]
        try:
            if name == "begin":
                return self._begin()
            run = self._folder.load()
            client = task_client({}, run.cluster)
            client.field_manager = FIELD_MANAGER
            if name == "lock":
                self._lock(run, client)
        except Failure as failure:
            if self._folder.is_locked:  # this step has no session, so the keeper ends the run with its own
                self._folder.record_failure(WHOLE_RUN, HostFailure(str(failure)))
            else:
                self._folder.close()
            return {"failed": True, "msg": str(failure)}
        try:
            self._folder.guard(client)
            return self._finish(run, client) if name == "finish" else self._step(name, run, client)
        except Orphaned as failure:
            self._folder.save(run)  # the keeper ends the run, since nobody would hear this worker
            return {"failed": True, "msg": str(failure)}
        except Failure as failure:
            closed = self._close(run, client, str(failure))
            return {"failed": True, "msg": closed.pop("failure"), **closed}

    def _begin(self) -> Json:
        project = Project(self.playbook)
        run = open_run(self, project)
        run.checks = [check(run.settings.effective()) for check in CHECKS if check.name not in run.settings.skip_checks]
        run.stop_request = Store(playbook_folder()).get(STOP)
        supplied = {file for one in run.components.values() for file in one.supplied}
        is_followed = bool(supplied) or any(one.is_recorded for one in run.components.values())
        if is_followed:
            observer.require(Store(playbook_folder()))
        self._folder.create()
        if is_followed:
            self._folder.put(observer.WANTED, "inspect" in supplied)
        self._folder.save(run)
        self._folder.put("checks", [check for check in run.checks if isinstance(check, HostCheck)])
        own = [component for component in run.components.values() if component.is_users]
        return {
            "unloaded_files": [
                {"role": one.role, "file": file} for one in own for file in sorted(one.files - one.supplied)
            ],
            "hook_files": [file for files in (run.settings.hooks or {}).values() for file in files],
            "argument_specs": [
                {"options": spec, "secret": "no_log" in str(spec)} for spec in map(project.argument_spec, own) if spec
            ],
        }

    def _lock(self, run: Run, client: Client) -> None:
        refuse_wrong_arguments(plain(self.variables["_rollout_arguments"]).get("results", ()))
        if not run.check_mode:
            access.require_rights(client, drains=run.settings.drain != "never")
            for check in run.checks:
                check.require(client)
            if run.settings.unattended:
                client.wait_for(lambda: not lock.is_held(client), LOCK_WAIT_SECONDS)
            if not run.settings.take_over:
                run.lock.outlast_dead_holder(client, progress)
            run.lock.acquire(client, run.settings.take_over)
            run.locked = True
            self._folder.save(run)
            keeper.start(self._folder, client.connection, run.lock)

    def _step(self, name: str, run: Run, client: Client) -> Json:
        step = self._prepare(run, client)
        earlier = len(run.events)
        hooks.take_failures(step, dict(self._folder.take_all("hook_failures")))
        with collector_paused() if name == "plan" else nullcontext():
            STEPS[name](step)
        if name in BEFORE_HOOKS:
            hooks.assign(step)
        step.publish()
        self._folder.save(run)
        self._folder.assign(step.assignments)
        for host, admission in step.admissions.items():
            self._folder.put("admission", admission, host)
        self._folder.put_each("inspected", step.inspected)
        news = {event.kind for event in run.events[earlier:]}
        result = {
            "changed": Happened.PHASE in news and Happened.FAULT not in news,
            **_outline(step, backwards=name == "undo"),
        }
        return {**result, **_stats(run)} if name == "report" else result

    def _prepare(self, run: Run, client: Client) -> Step:
        hostvars, failures = self.variables["hostvars"], self._folder.take_failures()
        if whole_run := failures.pop(WHOLE_RUN, None):
            run.fail(None, whole_run.message)
        recording.take_notes(self._folder, run)

        def variable(host: str, name: str) -> Any:
            return self._folder.get(observer.FOUND, f"{host} {name}") or plain(hostvars[host].get(name))

        hosts = dict.fromkeys(self.variables["ansible_play_batch"])
        seen = dict(self._folder.take_all("seen"))
        identities = dict(self._folder.take_all("identities"))
        return Step(run, client, hosts, failures, variable, show, self.diff, prints_progress(), seen, identities)

    def _finish(self, run: Run, client: Client) -> Json:
        step = self._prepare(run, client)
        planning.finish(step)
        if run.locked:
            gate.note_stop_request(step)
        return self._close(run, client)

    def _close(self, run: Run, client: Client, error: str = "") -> Json:
        if run.stop_request is not None:
            Store(playbook_folder()).put(STOP, run.stop_request)
        if run.locked:
            client.patience = 0 if error else client.patience
            show(closing.close(run, client, error))
        else:
            run.end(error)
        self._folder.close()
        finished = (run.settings.hooks or {}).get("finished", []) if run.locked else []
        return {**_stats(run), "hook_files": finished, **({"failure": report.failure_text(run)} if run.failed else {})}


def _outline(step: Step, backwards: bool) -> Json:
    """What the task files need to know until the next step. It is the same for every host."""
    run = step.run
    assigned = {name for assignment in step.assignments.values() for name in assignment.get("components", ())}
    asked = {name for assignment in step.assignments.values() for name in assignment.get("read_back", ())}
    hooked = {assignment.get("hook") for assignment in step.assignments.values()}
    due = [one for one in run.components.values() if one.name in assigned]
    return {
        "stopped": run.halted,
        "undo_is_due": bool(run.in_phase(journal.ROLLBACK)),
        "then": _after_verify(run),
        "hooks": [
            {"moment": at, "file": file}
            for at, files in (run.settings.hooks or {}).items()
            if at in hooked
            for file in files
        ],
        "needs_hosts": run.needs_hosts,
        "examine": any({"examine", "trial_seconds"} & assignment.keys() for assignment in step.assignments.values()),
        "on_trial": run.on_trial,
        "owes": any(assignment.get("owed") for assignment in step.assignments.values()),
        "dropped": run.dropped,
        "due": _roles(run, reversed(due) if backwards else due),
        "read_back": _roles(run, [one for one in run.components.values() if one.name in asked]),
        "once": {file: _roles(run, [one for one in run.in_use if file in one.files]) for file in ("load", "publish")},
        "stage_concurrency": run.settings.stage_concurrency,
    }


def _after_verify(run: Run) -> str:
    """The task file with which a batch goes on, if any. One include serves both, since a skipped task takes time."""
    if run.awaiting_drain:
        return "late_drain.yml"
    return "soak.yml" if run.in_phase(journal.SOAK) else ""


def _roles(run: Run, components: Iterable[Component]) -> list[Json]:
    recovering, plain_file = bool(run.settings.recover), "on_checked_host.yml" if run.lists_drift else "on_host.yml"
    return [
        {
            "name": one.name,
            "role": one.role,
            "configured": one.configured or recovering,
            "through": "on_adapted_host.yml" if one.is_adapted else plain_file,
            "supplied": sorted(one.supplied),
            "facts": one.needs_facts,
            "dependencies": one.has_dependencies,
            "folder": one.folder,
            "hash": one.rollout_id or one.digest,
        }
        for one in components
    ]


def _stats(run: Run) -> Json:
    return {"ansible_stats": {"data": {ARTIFACT: report.artifact(run)}, "per_host": False, "aggregate": False}}
