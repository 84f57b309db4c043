"""Look at one host for the checks, in one of Ansible's workers, and again until they pass or the time is up."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import cast

from ....module_utils.api.client import Client
from ....module_utils.cluster import journal
from ....module_utils.cluster.checks import FAIL, PASS, HostCheck, Terms, Verdict, View
from ....module_utils.errors import listing
from ....module_utils.schema import Json
from ....module_utils.waiting import Reminder, retry_while
from ...controller import progress
from ..steps.mailbox import Examined
from ..steps.probes import Probes

RETRY_SECONDS = 2
POLICY_SECONDS = 5
RECOVERY_SECONDS = 30  # for a runtime, a network or a unit that is slow to come back


class Examination:
    def __init__(
        self,
        examined: Examined,
        checks: Sequence[HostCheck],
        probes: Probes,
        on_host: Callable[..., Json],
        log_in: Callable[[], str],
    ) -> None:
        """`log_in` tries a new login, and returns why that fails or an empty string."""
        self._node = examined.node
        self._terms = examined.terms
        self._baselines = examined.baselines
        self._ready_timeout = examined.ready_timeout
        self._checks = checks
        self._probes = probes
        self._on_host = on_host
        self._log_in = log_in
        self._image = ""
        self._refusal = ""  # of the probe Pod, which is then not tried again
        self._awaits_policy = False
        self.seen: Json = {}
        self.notes: list[str] = []

    def before(self) -> None:
        """Take what the checks make their baselines from."""
        asked = _asked(self._checks, dict.fromkeys((check.name for check in self._checks), None), self._terms)

        def probe_trouble() -> str:
            probe = self.seen.get("probe", {})
            return probe["errors"]["pod"] if probe.get("is_pod") and "network" not in probe else ""

        self._awaits_policy = True
        self._examine(asked, probe_trouble, catch_up=False)

    def after(self) -> None:
        """Take what the checks judge."""
        asked = _asked(self._checks, self._baselines, self._terms)

        def passing_trouble() -> str:
            verdicts = self._verdicts()
            return "" if any(one.state == FAIL for one in verdicts.values()) else _causes(verdicts)

        self._examine(asked, passing_trouble, catch_up="boot" in asked and self._terms.phase == journal.VERIFY)
        if self._terms.phase == journal.VERIFY:
            self.notes += [note for check in self._judging() for note in check.notes(self.seen)]

    def causes_now(self) -> str:
        """Look once, and say what the checks hold against the host."""
        if self._judging():
            self.seen = self._look(_asked(self._checks, self._baselines, self._terms))
        return _causes(self._verdicts())

    def catch_up(self) -> None:
        """After a rollback, restart what still runs with the files of the change."""
        if "boot" in _asked(self._checks, self._baselines, self._terms):
            self._on_host("prepare", catch_up=True, drained=self._terms.drains)

    def _examine(self, asked: Json, trouble: Callable[[], str], *, catch_up: bool) -> None:
        prepared: Json = {"restarted": {}, "sysctls": [], "firewall": [], "image": ""}
        if catch_up:
            terms = {"drained": self._terms.drains, "since": asked["boot"]["since"]}
            prepared = self._on_host("prepare", image="probe" in asked, catch_up=True, **terms)
        self._image, restarted = prepared["image"], prepared["restarted"]
        for unit, files in restarted.items():
            self.notes.append(f"The rollout has restarted {unit}, which had not read {listing(files)}.")
        if prepared["sysctls"]:
            self.notes.append(f"The rollout has set the network's sysctls of {listing(prepared['sysctls'])}.")
        if prepared["firewall"]:
            self.notes.append(f"The checks ran under the rules that a boot loads from {listing(prepared['firewall'])}.")
        if self.notes:
            self._probes.remove(self._node)  # One that has started before all that would prove less.
        began = time.monotonic()
        reminder = Reminder(progress, min(RECOVERY_SECONDS, self._ready_timeout))

        def look_again() -> bool:
            # A look may have sat out an outage of the API, and what it has seen before that is no fault of the node.
            is_early = time.monotonic() < began + RECOVERY_SECONDS
            self.seen = {**self._look(asked), "restarted": list(restarted)}
            found = trouble()
            if found:
                reminder.waiting(lambda: f"{self._node}: {found.partition(' Its log says')[0]}")
            # A Pod of which kubelet reports nothing bad has all the time that a node has to become Ready.
            return bool(found and (is_early or self.seen.get("probe", {}).get("is_slow")))

        try:
            retry_while(self._ready_timeout, look_again, RETRY_SECONDS)
        finally:
            self._probes.remove(self._node)
            if prepared["firewall"]:
                self._on_host("end_firewall")

    def _look(self, asked: Json) -> Json:
        request = dict(asked)
        logs_in, paths = request.pop("login", False), request.pop("traffic", None)
        seen = self._look_with_probe(request, paths) if "probe" in request else self._on_host("look", **request)
        if logs_in:
            seen["login"] = self._log_in()
        return seen

    def _look_with_probe(self, request: Json, paths: list[str] | None) -> Json:
        node, probes = self._node, self._probes
        if not self._image:
            self._image = self._on_host("prepare", image=True)["image"]
        pod = {"refusal": self._refusal} if self._refusal else probes.start(node, self._image)
        targets = None if paths is None else probes.targets(node)
        probe = None
        if "uid" in pod:
            probe = pod
        elif "refusal" in pod:
            probe = request["probe"]
        seen = self._on_host("look", **{**request, "handlers": True, "probe": probe}, traffic=targets)
        if "silent" in seen:
            return seen
        found = seen.setdefault("probe", {})
        if "refusal" in pod:
            found.update(pod)
        elif "error" in pod:
            found["errors"] = {"pod": pod["error"]}
        elif "network" not in found:
            hindrance = probes.hindrance(node)
            if "refusal" in hindrance:
                self._refusal = f"Kubelet has refused it: {hindrance['refusal']}"
                return self._look_with_probe(request, paths)
            found.update(is_pod=True, errors={"pod": hindrance["error"]}, is_slow=hindrance.get("is_slow", False))
        sent = found.get("traffic")
        if sent and targets and paths is not None:
            if sent["port"]:
                sent["paths"].update(probes.call(node, sent["port"], paths))
            if not targets["has_dns"]:
                del sent["paths"]["dns"]
            # kube-router learns of a pod from its status, and so lets a new one's first packets pass. A path that has
            # worked only for that reason would be missed after the change.
            if self._awaits_policy and "uid" in pod and probes.may_have_policy(node):
                self._awaits_policy = False
                time.sleep(POLICY_SECONDS)
                return self._look_with_probe(request, paths)
        return seen

    def _judging(self) -> list[HostCheck]:
        return [check for check in self._checks if check.name in self._baselines]

    def _verdicts(self) -> dict[HostCheck, Verdict]:
        node = self._node
        view = View(cast(Client, None), [node], terms={node: self._terms}, hosts={node: self.seen})
        return {check: check.judge(view, node, self._baselines[check.name]) for check in self._judging()}


def _asked(checks: Sequence[HostCheck], baselines: Json, terms: Terms) -> Json:
    asked: Json = {}
    for check in checks:
        if check.name in baselines:
            asked.update(check.asks(baselines[check.name], terms))
    return asked


def _causes(verdicts: dict[HostCheck, Verdict]) -> str:
    return " ".join(f"{check.unmet}: {verdict.reason}" for check, verdict in verdicts.items() if verdict.state != PASS)
