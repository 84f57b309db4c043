"""The worker's decisions about one host: whether it must change, and whether a config is kept or is to blame."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from ..errors import Failure, listing
from ..host import values
from ..schema import NUMBER, TEXT, Json, between, coerce, list_of, object_of, refuse_unknown
from ..waiting import retry_while
from . import specs
from .plan import attempt_digest
from .validate import parse_settings

# The agent's deadline starts when its apply ends, and its restore takes time too.
RESTORE_SECONDS = 180
POLL_SECONDS = 2
# These checks also fail when the other end is down.
REMOTE_CHECKS = ("api_server", "target")
CHECK_NAMES = ("agent", "frr", "bgp", "interface", *REMOTE_CHECKS)

_CHECKS: Json = {
    "interfaces": list_of(TEXT),
    "targets": list_of(object_of("host", "port", host=TEXT, port=between(1, 65535))),
    "api_server": TEXT,
    "retries": between(1, 100),
    "wait_timeout": {**NUMBER, "minimum": 0},
}


class Lost(Failure):
    """The host did not answer."""


class Rejected(Failure):
    """The config is at fault, and is not tried again."""


def host_hash(planned: Json, spec: Json, settings: Json) -> str:
    """Settings may differ by host, so the plan's own digest does not do."""
    attempt = attempt_digest(planned["config"], spec, parse_settings(settings))
    return specs.digest(attempt, settings["underlayInterface"], settings["neighSuppression"])


def change(planned: Json, spec: Json, settings: Json, host: Json, hold: str) -> Json:
    """The rollout's `<role>_change`, from the node's plan and the result of host_agent_info."""
    wanted = host_hash(planned, spec, settings)
    if not specs.has_networks(spec) and not host["hash"] and not host["pending"]:
        summary = ""  # a node without networks needs no agent
    elif host["hash"] != wanted:
        summary = listing(planned["changes"], 3) or "apply the node's config"
    elif host["pending"] or planned["failure"]:
        summary = "apply the node's config again"
    elif host["needed"]:
        summary = "repair devices or FRR"
    else:
        summary = "" if host["current"] else "update the agent"
    return {
        "needed": bool(summary),
        "hash": wanted,
        "drain": False,
        "uninstalls": any(line.startswith("remove ") for line in planned["changes"])
        or any(line.startswith(("- device l2.", "- device vr.", "- device taas.")) for line in host["changes"]),
        "summary": summary,
        "before": host["hash"],
        "after": wanted,
        "detail": "\n".join(host["changes"]),
        "hold": planned.get("damage") or (hold if summary else ""),
        "warnings": list(host["notes"]),
        "on_trial": bool(host["running"] and host["pending"]),
    }


def read_checks(given: Json) -> Json:
    """A mistake in these variables must show in the preflight, not once a config is on trial."""
    checks = {key: coerce(value, _CHECKS.get(key, {}), f"host_agent_check_{key}") for key, value in given.items()}
    # As Ansible reads a list from text. A name such as "eth0,eth1" would fail, and condemn the config.
    checks["interfaces"] = [name for text in checks["interfaces"] for name in text.replace(",", " ").split()]
    refuse_unknown(checks["targets"], _CHECKS["targets"], "host_agent_check_targets")
    if not re.fullmatch(r"(?=.*[1-9])[0-9]{1,4}(\.[0-9]+)?", str(checks["connect_timeout"]).strip()):
        raise values.refuse(
            "host_agent_check_connect_timeout", checks["connect_timeout"], "a number of seconds above 0"
        )
    return checks


def read_deadline(given: object) -> int:
    return values.integer(given, "host_agent_confirm_seconds", 1, values.MAX_CONFIRM_SECONDS)


def endpoint(address: str) -> Json:
    """The host and port of a URL or of host:port."""
    address = address.strip().strip("\"'")
    try:
        parts = urlsplit(address if "://" in address else f"https://{address}")
        if parts.hostname and not re.search(r"\s", address):
            return {"host": parts.hostname, "port": parts.port or 443}
    except ValueError:
        pass
    raise Failure(f"{address!r} is no address of an API server. Give one like https://192.0.2.1:6443.")


@dataclass
class Trial:
    """Apply, check and confirm one config. Whenever this fails, the agent has the old config back or soon will."""

    call: Callable[..., Json]  # runs a module on the host, each time over a new connection; raises Lost
    api_answers: Callable[[], bool]  # to the control host
    hash: str
    checks: Json

    def run(self, spec: Json, settings: Json, confirm_seconds: int) -> Json:
        try:
            before = self.call("host_agent_info")
        except Lost as error:
            raise Failure(f"No new SSH connection to the host can be opened, so nothing was applied: {error}") from None
        _succeeded(before)
        applied: Json = {"changed": True}
        step, sent = "the apply", False
        while True:
            try:
                if not sent:
                    sent = True
                    request = {"spec": spec, "settings": settings, "confirm_seconds": confirm_seconds}
                    applied = self._agent("applied", self.hash, **request)
                step = "the checks"
                self._check(before["hash"])
                step = "the confirmation"
                self._agent("confirmed", self.hash)
                break
            except Lost as error:
                cause = f"The host stopped answering over SSH during {step} ({error})"
                state = self._await_host(cause, confirm_seconds)
                if state["restored"] and state["restored"]["hash"] == self.hash:
                    raise Rejected(
                        f"{cause}, and undid the config itself: {state['restored']['reason']}",
                        public=f"The host stopped answering over SSH during {step}, and undid the config itself.",
                    ) from None
                if (state["pending"] or state)["hash"] != self.hash:
                    raise Failure(f"{cause}. The config had not reached it: run again.") from None
        return {key: applied[key] for key in ("changed", "changes", "diff") if key in applied}

    def verify(self) -> None:
        state = _succeeded(self.call("host_agent_info"))
        if state["hash"] != self.hash or state["error"]:
            raise Failure(f"The agent does not run the confirmed config. {state['error']} Look at its journal.")
        result = self.call("host_agent_check", **self.checks)
        if result.get("failed"):
            if _only(result, "api_server") and not self.api_answers():
                raise _not_the_config(result)
            raise (Rejected if result.get("failures") else Failure)(result["msg"], public=_failed_checks(result))

    def _check(self, old_hash: str) -> None:
        result = self.call("host_agent_check", **self.checks)
        if not result.get("failed"):
            return
        api_was_down = _only(result, "api_server") and not self.api_answers()
        self._agent("rolled_back", old_hash)
        if not result.get("failures"):  # the check could not run
            raise Failure(result["msg"])
        if api_was_down or (_only(result, *REMOTE_CHECKS) and self._still_fails(result)):
            raise _not_the_config(result)
        raise Rejected(f"{result['msg']}. The config was undone.", public=_failed_checks(result))

    def _still_fails(self, result: Json) -> bool:
        again = self.call("host_agent_check", **self.checks).get("failures") or []
        return {problem["name"] for problem in result["failures"]} <= {problem["name"] for problem in again}

    def _agent(self, state: str, name: str, **arguments: Any) -> Json:
        return _succeeded(self.call("host_agent", state=state, hash=name, **arguments))

    def _await_host(self, cause: str, confirm_seconds: int) -> Json:
        patience = confirm_seconds + RESTORE_SECONDS
        state: Json = {}

        def away() -> bool:
            with suppress(Lost):
                state.update(self.call("host_agent_info"))
            return not state.get("running")

        if retry_while(patience, away, POLL_SECONDS):
            raise Rejected(
                f"{cause}, and its agent was not back after {patience} s. Look at the host's console.",
                public=f"The host stopped answering over SSH, and its agent was not back after {patience} s.",
            )
        return state


def _succeeded(result: Json) -> Json:
    if result.get("failed"):
        said = result.get("msg") or "The module failed."
        if result.get("invalid"):
            raise Rejected(said, public="The host's agent could not apply the config.")
        raise Failure(said)
    return result


def _failed_checks(result: Json) -> str:
    failed = {problem["check"] for problem in result.get("failures") or ()}
    return f"The config failed the check {listing(name for name in CHECK_NAMES if name in failed)}."


def _only(result: Json, *checks: str) -> bool:
    return bool(result.get("failures")) and all(problem["check"] in checks for problem in result["failures"])


def _not_the_config(result: Json) -> Failure:
    return Failure(f"{result['msg']}. It is down regardless of the new config, which is not marked invalid: run again.")
