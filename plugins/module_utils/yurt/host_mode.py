"""Host mode: the order of the steps on one host, and the cluster's part between them."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from ..api.client import Client
from ..api.errors import Unavailable
from ..api.module import Task
from ..api.resources import NODES
from ..cluster import bootstrap_tokens
from ..errors import Failure, Interrupted, listing
from ..schema import Json
from . import certificates, layout, plan, prerequisites
from .cluster import View, remaining_pods, set_condition
from .plan import NO_LABELS, Goal, Plan
from .pools import require_pool
from .settings import Settings
from .states import POOL_LABEL

PREFIX = "host:"  # of a change's hash, by which a later rollback knows the mode
POLL_SECONDS = 1
Listing = Callable[[Client], Mapping[str, list[Json]]]  # of the pending certificate requests, by node
MESSAGES = {
    "Converting": "nodesmith.kube is installing yurthub.",
    "Converted": "kubelet works through yurthub.",
    "Reverting": "nodesmith.kube is removing yurthub.",
    "Reverted": "kubelet works with the API server.",
}


@dataclass
class HostMode:
    task: Task
    settings: Settings
    name: str
    host: Callable[..., Json]  # runs a step of host.py
    send: Callable[[str, str], Json]  # from a source and its checksum, the arguments with which `stage` finds the file
    poll: Listing = certificates.pending  # for a wait, so it may be a moment old

    def inspect(self, goal: Goal, view: View, pool_types: Mapping[str, str]) -> Json:
        if view.job:
            hold = f"yurt-manager's Job {view.job} has not ended; wait for it, or delete it"
            return {"needed": True, "hash": PREFIX, "hold": hold}
        if not self.settings.prepare_cluster:
            require_pool(goal.pool, pool_types, "Create it, or set yurthub_prepare_cluster.")
        made, facts = self._plan(goal, view)
        if goal.pool and not made.reasons:
            requests = filter(None, map(certificates.of_a_hub, view.requests))
            if any(not self._objection(request, view, made.state) for request in requests):
                made.reasons.append("approve the hub's new certificate")
            elif goal.pool not in pool_types:
                made.reasons.append(f"create the NodePool {goal.pool}")
        if made.fresh and not self.settings.approve_certificates:
            made.warnings.append(
                "Something else must approve the hub's certificate, or set yurthub_approve_certificates."
            )
        return {
            "needed": bool(made.reasons),
            "hash": PREFIX + made.hash,
            "drain": made.rewire,
            "uninstalls": made.revert,
            "summary": ", ".join(made.reasons),
            "before": made.before,
            "after": made.after,
            "warnings": made.warnings if made.reasons else [],
            "detail": layout.drop_in(made.arguments) if made.install and facts["drop_in"] else "",
        }

    def stage(self, goal: Goal) -> bool:
        made = self._plan(goal, self._view())[0]
        if made.install:
            self.host("stage", arguments=made.arguments, **(self.send(*made.release) if made.release else {}))
        prepares = bool(goal.pool and self.settings.prepare_cluster)
        return (prepares and prerequisites.prepare(self.task, goal.pool, self.settings.namespace)) or bool(made.release)

    def apply(self, goal: Goal, change: Json) -> None:
        view = self._view()
        made = self._plan(goal, view)[0]
        if made.rewire and not change["drain"]:
            raise Failure("The host has changed since the plan, and now needs a drain. Run again.")
        keys = NO_LABELS if goal.asked else goal.labels
        labels = {key: view.labels.get(key) for key in keys}
        self.host("activate", change=change, labels=labels, adopt=made.adopt)
        with self._noting_failure(goal):
            if made.revert:
                self._revert(goal)
            if goal.pool:
                self._convert(made, view)
            self._restart_pods()
            self._label(goal.labels)
        self._condition("Converted" if goal.pool else "Reverted")

    def verify(self, goal: Goal) -> None:
        with self._noting_failure(goal):
            self.host("verify", node=self.name, on_hub=bool(goal.pool), seconds=self.settings.timeout)

    def rollback(self, change: Json) -> None:
        noted = self.host("reopen", component=change)
        if not noted:
            return
        view = self._view()
        labels, cause = noted["labels"], view.message if view.state.endswith("_failed") else "It was rolled back."
        back_on_hub = noted["hub"] and self._revive(view)
        if not back_on_hub:
            self._switch(to_hub=False)
            self.host("remove")
            labels = {**labels, **Goal("", False).labels}
        self._restart_pods()
        self._label(labels)
        if back_on_hub and change["after"] and change["before"].split()[:1] == change["after"].split()[:1]:
            self._condition("Converted")  # an upgrade failed, not a conversion
        else:
            self._condition("ConvertFailed" if change["after"] else "RevertFailed", cause)
        self.host("forget")

    def commit(self, change: Json) -> None:
        self.host("commit", change=change)

    @contextmanager
    def _noting_failure(self, goal: Goal) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            with suppress(Failure):
                cause = f"{failure.public or 'It failed.'} The output of nodesmith.kube has the cause."
                self._condition("ConvertFailed" if goal.pool else "RevertFailed", cause)
            raise

    def _revert(self, goal: Goal) -> None:
        self._condition("Reverting")
        self._switch(to_hub=False)
        self.host("remove", keep_program=bool(goal.pool))
        if goal.pool and goal.asked:
            self._label(dict(NO_LABELS))

    def _convert(self, made: Plan, view: View) -> None:
        if made.rewire:
            self._condition("Converting")
        if made.install:
            work = {"state": made.state, "arguments": made.arguments, "staged": bool(made.release), "fresh": made.fresh}
            self._start(partial(self.host, "install", **work), made.state, view, made.needs_token)
        else:
            self._approve(certificates.pending, made.state, view)
        if made.rewire:
            self._switch(to_hub=True, restart=True)

    def _revive(self, view: View) -> bool:
        try:
            restored = self.host("restore")
            self._start(partial(self.host, "revive"), restored["state"], view, restored["needs_token"])
            self._switch(to_hub=True)
        except (Interrupted, Unavailable):
            raise  # no fault of the hub, and an outage is the worst time to lose its cache
        except Failure as failure:
            self.task.warn(f"The earlier hub of {self.name} does not work either, and is removed: {failure}")
            return False
        return True

    def _start(self, step: Callable[..., Json], state: Json, view: View, needs_token: bool) -> None:
        settings = self.settings
        with self._token(needs_token) as token:
            step(token=token)
            deadline = time.monotonic() + settings.timeout
            while True:
                waiting = self._approve(self.poll, state, view, token)
                found = self.host("await_hub", seconds=POLL_SECONDS, namespace=settings.namespace)
                if not found["trouble"]:
                    return
                if time.monotonic() >= deadline:
                    break
                self.task.client.check_guard()
        causes = list(waiting)
        if found["missing_rights"]:
            causes.append(plan.lacking_rights(found["missing_rights"]))
        raise Failure(
            f"yurthub was not ready within {settings.timeout} s: {found['trouble']}. "
            + (" ".join(causes) or self._pending_hint() or "Look at: journalctl --unit=yurthub"),
            public=f"yurthub was not ready within {settings.timeout} s.",
        )

    @contextmanager
    def _token(self, needed: bool) -> Iterator[str]:
        if self.settings.token or not needed:
            yield self.settings.token if needed else ""
            return
        token = bootstrap_tokens.Token()
        bootstrap_tokens.create(self.task.client, token, self.settings.timeout + 300, f"For yurthub on {self.name}.")
        try:
            yield token.text
        finally:
            bootstrap_tokens.delete(self.task.client, token.id)

    def _approve(self, pending: Listing, state: Json, view: View, token: str = "") -> list[str]:
        """Approve the hub's certificate requests, and return a sentence on each of the last three that are refused."""
        if not self.settings.approve_certificates:
            return []
        refused = []
        for request in self._requests(pending):
            if objection := self._objection(request, view, state, token):
                refused.append(f"The certificate request {request.name} was not approved: {objection}.")
            else:
                certificates.approve(self.task.client, request)
        return refused[-3:]

    def _pending_hint(self) -> str:
        try:
            names = listing((request.name for request in self._requests(certificates.pending)), 3)
        except Failure as failure:
            return f"Its certificate request may be pending, but those cannot be read: {failure}"
        return names and f"Its certificate request {names} is pending. Approve it, or set yurthub_approve_certificates."

    def _requests(self, pending: Listing) -> Iterator[certificates.Request]:
        return filter(None, map(certificates.of_a_hub, pending(self.task.client).get(self.name, ())))

    def _objection(self, request: certificates.Request, view: View, state: Json, token: str = "") -> str:
        own = state.get("addresses") or ["127.0.0.1", layout.DUMMY_ADDRESS]  # an adopted hub has no record
        addresses = [*own, *view.addresses, *certificates.service_addresses(self.task.client)]
        return certificates.objection(request, self.name, addresses, token)

    def _switch(self, to_hub: bool, restart: bool = False) -> None:
        self.task.client.check_guard()
        self.host("switch", node=self.name, to_hub=to_hub, seconds=self.settings.timeout, restart=restart)

    def _restart_pods(self) -> None:
        grace_seconds, spared = remaining_pods(self.task.client, self.name)
        if (
            self.host("restart_pods", grace_seconds=grace_seconds, seconds=self.settings.timeout)["restarted"]
            and spared
        ):
            self.task.warn(f"These pods would not survive a restart, and keep their old API address: {listing(spared)}")

    def _label(self, labels: Json) -> None:
        present = self._view().labels
        if labels.get(POOL_LABEL) and present.get(POOL_LABEL, labels[POOL_LABEL]) != labels[POOL_LABEL]:
            self._label(dict(NO_LABELS))  # OpenYurt allows no change of pool in place
            present = {}
        if any(present.get(key) != value for key, value in labels.items()):
            self.task.client.check_guard()
            self.host("label", node=self.name, labels=labels, seconds=self.settings.timeout)

    def _condition(self, reason: str, message: str = "") -> None:
        set_condition(self.task.client, self.name, reason, message or MESSAGES[reason])

    def _view(self) -> View:
        return View.of(self.task.client.get(NODES, self.name), {})

    def _plan(self, goal: Goal, view: View) -> tuple[Plan, Json]:
        facts = self.host("inspect", node=self.name, namespace=self.settings.namespace)
        return plan.make(goal, view, facts, self.settings, self.task.client.cluster_id), facts
