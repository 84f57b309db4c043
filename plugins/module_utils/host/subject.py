"""The way of every change on a host: inspect, stage, activate, verify, and then commit or undo."""

from __future__ import annotations

from functools import cached_property
from typing import Any, ClassVar

from ..errors import Failure
from ..schema import Json
from . import trial
from .machine import Machine
from .undo import Undo
from .undo_record import ACTIVATED, COMMITTED, VERIFIED, Change, Record, Shelf


class Subject:
    """A subject says what differs, how to write it, and how to tell that it works. `take` does the rest."""

    name: str
    released_files: ClassVar[tuple[str, ...]] = ()  # those of its undo record of format 1

    def __init__(self, machine: Machine) -> None:
        self.machine = machine

    @cached_property
    def undo(self) -> Undo:
        return Undo(self)

    def take(self, step: str, change: Json | None = None, **work: Any) -> Json:
        """`change` is rollout_component, or what inspect found. Any other step is a method of the subject."""
        with trial.held(self.machine):
            return self._take(step, change, **work)

    def _take(self, step: str, change: Json | None, **work: Any) -> Json:
        if step == "activate":
            self.undo.begin(Change.of(change or {}))
            if seconds := (change or {}).get("confirm_seconds"):
                trial.arm(self.machine, self.name, type(self), seconds)
            return self.activate(**work)
        if step == "verify":
            result = self.verify(**work)
            if self.unfinished:
                self.undo.mark(VERIFIED)
            return result
        if step == "commit":
            if self.undo.record and self.can_undo(change):
                self.undo.record.change = Change.of(change or {})  # an earlier try's writes are this change's now
                self.undo.mark(COMMITTED)
            result = self.commit(**work)
            if not Change.of(change or {}).id and self.can_undo(change):
                self.undo.forget()  # outside a rollout nothing can ask for a later rollback
            return result
        if step == "undo":
            return self._undo(**work) if self.can_undo(change) else self.nothing_to_undo()
        return getattr(self, step)(**work)

    def _undo(self, **work: Any) -> Json:
        result = self.restore(**work)
        if not result.get("goes_on"):
            self.undo.forget()
        return {"changed": True, **result}

    @property
    def unfinished(self) -> bool:
        """Whether a change, or its rollback, has begun and was never verified."""
        return bool(self.undo.record and self.undo.record.phase == ACTIVATED)

    def take_all(self, change: Json | None, **work: Any) -> None:
        """For a module that a play may call by itself: what fails is undone at once, and the rest is verified."""
        try:
            self.take("activate", change, **work)
            self.take("verify", change, **work)
        except Failure as failure:
            try:
                self.take("undo", change)
                outcome = "The earlier configuration is active again."
            except Failure as further:
                outcome = f"Going back failed too: {further}"
            raise Failure(f"{str(failure).rstrip('.')}. {outcome}") from None
        if not Change.of(change or {}).id:
            self.take("commit", change)

    def settle(self) -> None:
        """For a host that is found as wanted. A plain play that died before its verify has nothing left to undo."""
        if self.undo.record and self.unfinished and not self.undo.record.change.id:
            self.undo.forget()

    def can_undo(self, change: Json | None) -> bool:
        return bool(self.undo.record and self.undo.record.undoes(Change.of(change or {})))

    def activate(self, *arguments: Any, **work: Any) -> Json:
        """Every write goes through `self.undo`."""
        raise NotImplementedError

    def verify(self, *arguments: Any, **work: Any) -> Json:
        raise NotImplementedError

    def restore(self, *arguments: Any, **work: Any) -> Json:
        """A subject adds what it must refuse before, and how it tells that the earlier state works.

        It may answer `reboot`, and also `goes_on` if it is to be taken again after that. `notes` are for the report.
        """
        self.undo.replay()
        return {}

    def nothing_to_undo(self) -> Json:
        return {"changed": False}

    def commit(self, *arguments: Any, **work: Any) -> Json:
        """Free what only the trial needed. The record stays for rollback_all, until the next change is activated."""
        return {}

    def undo_alone(self, **work: Any) -> Json:
        """When nobody confirms the change. There is no API server to ask, so the Node stays as it is."""
        if self.undo.record and self.undo.record.phase != COMMITTED:
            return self._undo(**work)
        return {}

    def without_our_change(self, name: str, edited: bytes, before: bytes | None) -> bytes | None:
        """What to put back into a file that someone has edited since we wrote it."""
        return before

    def released_record(self, shelf: Shelf) -> Record | None:
        """Its undo record of format 1, if the host has one, in today's terms. It writes nothing."""
        return None
