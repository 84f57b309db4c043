"""Apply, confirm or undo. The state is saved before the host is touched, so a restart knows what to restore."""

from __future__ import annotations

import json
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

from ..errors import Failure
from ..frr import vtysh
from ..host.machine import Machine
from . import reconciler, state
from .config import Config, Undone, Unfit
from .devices import Link

_RETRY_SECONDS = 5
_STUCK_SECONDS = 900
_MOST_CHANGES = 1000
log = logging.getLogger(__name__)

Reply = dict[str, Any]


def status_of(now: state.State, seconds_left: int | None) -> Reply:
    return {
        "hash": now.good.hash,
        "previous_hash": now.previous and now.previous.hash,
        "pending": now.pending and {"hash": now.pending.hash, "seconds_left": seconds_left},
        "restored": now.restored,
        "sessions": now.sessions,
    }


class Agent:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._state = state.load(machine)
        self._reconciler = reconciler.Reconciler(machine)
        self._lock = threading.Lock()
        self._turn_began = time.monotonic()
        self._stopped = False
        self._deadline: float | None = None
        self._retry_at = 0.0
        self._error = ""  # why the host is not known to have the good config

    def start(self) -> None:
        """Nobody confirmed what was pending, and after a reboot the devices are gone."""
        with self._lock:
            self._undo("restart", "the agent or the host restarted before the config was confirmed")

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            if self._state.pending:
                self._undo("restart", "the agent was stopped before the config was confirmed")

    def tick(self) -> None:
        """Call it every second."""
        try:
            with self._turn():
                if self._error and time.monotonic() >= self._retry_at:
                    self._restore()
                self._reconciler.advertise_neighbours()
        except Failure as error:
            log.warning("%s", error)

    def is_responsive(self) -> bool:
        return time.monotonic() < self._turn_began + _STUCK_SECONDS

    def status(self) -> Reply:
        deadline = self._deadline
        left = None if deadline is None else max(0, round(deadline - time.monotonic()))
        return {**status_of(self._state, left), "error": self._error}

    def plan(self, config: Config) -> Reply:
        wanted = config.parse()
        with self._turn():
            _target, changes = self._reconciler.inspect(wanted)
            return {
                **self.status(),
                "changes": _shortened(changes),
                "warnings": reconciler.warnings(self._machine, wanted.network),
            }

    def apply(self, config: Config, seconds: int) -> Reply:
        with self._turn():
            reply = self._apply(config)
            if self._state.pending:
                self._deadline = time.monotonic() + seconds
            return {**self.status(), **reply}

    def apply_for_good(self, config: Config, interfaces_down: Callable[[], list[str]]) -> None:
        """Upstream's call, which has no confirmation."""
        with self._turn():
            if self._state.pending:
                raise Unfit(f"The config {self._state.pending.hash} waits for its confirmation; try again later.")
            self._apply(config)
            problems = interfaces_down()
            if problems:
                raise self._failed("; ".join(problems))
            self._commit()

    def confirm(self, name: str) -> Reply:
        with self._turn():
            now = self._state
            if now.pending and now.pending.hash == name:
                self._commit()
                return {**self.status(), "changed": True}
            if now.restored and now.restored["hash"] == name:
                raise Unfit(f"The config {name} has been undone: {now.restored['reason']}.")
            if now.pending or now.good.hash != name:
                active = (now.pending or now.good).hash or "no config"
                raise Unfit(f"The config {name} cannot be confirmed, because the host has {active}. Apply it first.")
            return {**self.status(), "changed": False}

    def roll_back(self, name: str) -> Reply:
        """Go to the good config, the one before it, or none."""
        with self._turn():
            now = self._state
            goal = next((known for known in (now.good, now.previous, Config()) if known and known.hash == name), None)
            changed = bool(now.pending or self._error or goal is not now.good)
            if goal and goal is not now.good:
                restored = {"hash": now.good.hash, "cause": "request", "reason": "a rollback was requested"}
                self._save(good=goal, previous=None, restored=restored)
            if changed:
                self._undo("request", "a rollback was requested")
            if not goal:
                raise Unfit(f"The config {name} is no longer kept on this host, which has {now.good.hash or 'none'}.")
            if self._error:
                raise Unfit(f"The earlier config does not work yet, and the agent keeps trying: {self._error}")
            return {**self.status(), "changed": changed}

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock:
            if self._stopped:
                raise Unfit("The agent is stopping; try again later.")
            self._turn_began = time.monotonic()
            self._expire()
            yield

    def _save(self, **changes: Any) -> None:
        changed = replace(self._state, **changes)
        if changed != self._state:
            state.save(self._machine, changed)
        self._state = changed

    def _apply(self, config: Config) -> Reply:
        target, changes = self._reconciler.inspect(config.parse())
        reconciler.require_frr(self._machine, target)
        now = self._state
        # A repeated apply must not forget the sessions that its first attempt broke.
        sessions = now.sessions
        if not now.pending:
            sessions = vtysh.established(vtysh.sessions(self._machine)) if vtysh.has_bgp(self._machine) else []
        if not changes and not self._error and config == (now.pending or now.good):
            self._save(sessions=sessions, restored=None)
            return {"changed": False, "changes": []}
        self._back_up(target.adopted)
        adopted = sorted({*now.adopted, *(link.name for link in target.adopted)})
        self._save(pending=config, adopted=adopted, sessions=sessions, restored=None)
        self._deadline, self._error = None, ""
        log.info("Applying %s: %d changes", config.hash, len(changes))
        try:
            self._reconciler.apply(target)
        except Exception as error:  # whatever went wrong, the node must not be left half changed
            raise self._failed(_explained(error)) from None
        return {"changed": True, "changes": _shortened(changes)}

    def _back_up(self, links: list[Link]) -> None:
        if links:
            file = state.FOLDER / f"adopted-{time.strftime('%Y%m%dT%H%M%S')}.json"
            record = {"format": 1, "devices": [asdict(link) for link in links]}
            self._machine.write(file, json.dumps(record, default=sorted), 0o600)

    def _failed(self, reason: str) -> Undone:
        self._undo("failed", reason)
        outcome = f"Restoring the last good config failed too: {self._error}" if self._error else "It has been undone."
        return Undone(f"The config does not work on this host: {reason}. {outcome}")

    def _commit(self) -> None:
        now = self._state
        if now.pending:
            previous = now.previous if now.pending.hash == now.good.hash else now.good
            self._save(good=now.pending, previous=previous, pending=None, adopted=[])
            self._deadline = None
            log.info("Confirmed %s", now.pending.hash)

    def _expire(self) -> None:
        if self._deadline is not None and time.monotonic() >= self._deadline:
            self._undo("deadline", "it was not confirmed in time")

    def _undo(self, cause: str, reason: str) -> None:
        """`pending` is cleared last: whoever sees it gone can rely on the host."""
        pending, self._deadline = self._state.pending, None
        if pending:
            log.warning("Undoing %s: %s", pending.hash, reason)
        self._restore()
        if pending:
            restored = {"hash": pending.hash, "cause": cause, "reason": reason}
            # In memory first, so that even on a full disk it can no longer be confirmed.
            self._state = replace(self._state, pending=None, restored=restored)
            try:
                state.save(self._machine, self._state)
            except Failure as error:
                log.error("Could not save the state: %s", error)

    def _restore(self) -> None:
        try:
            self._reconciler.restore(self._state.good.parse(), self._state.adopted)
            self._save(adopted=[])
            self._error = ""
        except Exception as error:  # at boot FRR or the underlay may be late
            if _explained(error) != self._error:
                log.error("The good config is not active; trying again every %d s: %s", _RETRY_SECONDS, error)
            self._error, self._retry_at = _explained(error), time.monotonic() + _RETRY_SECONDS


def _explained(error: Exception) -> str:
    return str(error) if isinstance(error, (Failure, OSError)) else f"{type(error).__name__}: {error}"


def _shortened(changes: list[str]) -> list[str]:
    rest = len(changes) - _MOST_CHANGES
    return [*changes[:_MOST_CHANGES], f"and {rest} more"] if rest > 0 else changes
