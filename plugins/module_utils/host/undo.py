"""Change a host so that the change can be undone: each step's inverse is on the disk before the step is taken."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar, Protocol

from ..schema import Json
from .machine import DiskFull, Machine, Name, Owner
from .systemd import Unit, daemon_reload
from .undo_record import ACTIVATED, Change, Record, Shelf, name_of


class Undoable(Protocol):
    """What `Undo` needs of the subject whose change it records."""

    name: str
    machine: Machine
    released_files: ClassVar[tuple[str, ...]]

    def released_record(self, shelf: Shelf) -> Record | None: ...

    def without_our_change(self, name: str, edited: bytes, before: bytes | None) -> bytes | None: ...


class Undo:
    def __init__(self, subject: Undoable) -> None:
        self._subject, self._machine = subject, subject.machine
        self._shelf = Shelf(self._machine, subject.name)
        self._floor: Json | None = None  # the step of the unit whose block is open
        self.record = self._shelf.load() or subject.released_record(self._shelf)

    @property
    def notes(self) -> Json:
        return self.record.notes if self.record else {}

    def begin(self, change: Change) -> None:
        """The record of the change before stays on the disk until this one has something to record."""
        if self.record and self.record.goes_on_as(change):
            self.record.change = change
            self.mark(ACTIVATED)
        else:
            self.record = Record(change)

    def note(self, **notes: Any) -> None:
        self._open.notes.update(notes)
        self._save()

    def mark(self, phase: str) -> None:
        if self.record:
            self.record.phase = phase
            self._save()

    def forget(self) -> None:
        self.record = None
        self._save()

    def write(
        self, name: Name, content: bytes | str | None, mode: int | None = None, owner: Owner | None = None
    ) -> None:
        """As Machine.write."""
        if content is None and self._machine.path(name).is_symlink():
            self.link(name, None)
            return
        content = content.encode(errors="surrogateescape") if isinstance(content, str) else content
        self.keep(name, written=name_of(content), **({"owner_given": True} if owner else {}))
        self._machine.write(name, content, mode, owner)

    def keep(self, name: Name, **more: Any) -> None:
        """Before something else changes or removes this file."""
        path, step = self._machine.path(name), self._find("file", name)
        if step:
            found = {**step, "copy": self._shelf.keep(self._original(step))}
        elif path.exists():
            now = path.stat()
            found = {"copy": self._shelf.keep(path.read_bytes()), "mode": stat.S_IMODE(now.st_mode)}
            found["owner"] = [now.st_uid, now.st_gid]
        else:
            lacking = [str(folder) for folder in Path(name).parents if not self._machine.path(folder).exists()]
            found = {"copy": None, "folders": lacking}
        self._add("file", name, {**found, **more}, replace=True)

    def link(self, name: Name, target: str | None) -> None:
        """Set or remove a symbolic link."""
        path = self._machine.path(name)
        self._add("link", name, {"to": os.readlink(path) if path.is_symlink() else None})
        self._set_link(name, target)

    def move(self, name: Name, to: Name) -> None:
        self._add("move", name, {"to": str(to)})
        self._machine.move(name, to)

    def call(self, method: str, **arguments: Any) -> None:
        """Before a step whose inverse is this method of the subject. It must bear being called twice."""
        self._add("call", method, {"arguments": arguments})

    def attached(self, method: str) -> bytes:
        """The archive that a record of format 2 keeps for this method."""
        step = self._find("call", method)
        return (step and self._shelf.copy(step["copy"])) or b""

    @contextmanager
    def restarting(self, name: str) -> Iterator[None]:
        """Around the writes to what another's unit reads. It restarts after them, and again after their undoing."""
        with self._block("restart", name, {}):
            yield
        Unit(self._machine, name).restart()

    @contextmanager
    def installing(self, name: str) -> Iterator[None]:
        """Around the writes of a unit of our own, which is then enabled and restarted."""
        unit = Unit(self._machine, name)
        with self._block("revive", name, {"active": unit.active, "enabled": unit.enabled}) as before:
            yield
        self._add("retire", name, {"active": before["active"], "enabled": before["enabled"]})
        daemon_reload(self._machine)
        unit.must("enable")
        unit.restart()

    @contextmanager
    def removing(self, name: str) -> Iterator[None]:
        """Around the removal of the files of a unit of our own, which is first stopped and disabled."""
        unit = Unit(self._machine, name)
        with self._block("revive", name, {"active": unit.active, "enabled": unit.enabled}):
            unit.stop()
            unit.attempt("disable")
            yield
        daemon_reload(self._machine)

    def replay(self) -> None:
        """Take the inverse steps, from the last. After a failure or a crash, the next replay goes on from there."""
        record = self._open
        self._note_progress()  # half a rollback is an unfinished change
        while record.steps:
            step = record.steps[-1]
            getattr(self, f"_undo_{step['kind']}")(step["target"], step)
            record.steps.pop()
            self._note_progress()

    def _note_progress(self) -> None:
        """A full disk must not hold up a rollback. Without the note, a later one only repeats some steps."""
        with suppress(DiskFull):
            self.mark(ACTIVATED)

    def _undo_file(self, name: str, step: Json) -> None:
        content = self._original(step)
        if content != self._machine.read(name) or content is not None:
            linked = self._machine.path(name).is_symlink() and not step.get("owner_given")
            owner = None if linked or "owner" not in step else (step["owner"][0], step["owner"][1])
            self._machine.write_anyhow(name, content, step.get("mode"), owner)
        self._machine.remove_if_empty(*step.get("folders", ()))

    def _undo_link(self, name: str, step: Json) -> None:
        self._set_link(name, step["to"])

    def _undo_move(self, name: str, step: Json) -> None:
        if os.path.lexists(self._machine.path(step["to"])) and not os.path.lexists(self._machine.path(name)):
            self._machine.move(step["to"], name)

    def _undo_call(self, method: str, step: Json) -> None:
        getattr(self._subject, method)(**step["arguments"])

    def _undo_restart(self, name: str, step: Json) -> None:
        Unit(self._machine, name).restart()

    def _undo_revive(self, name: str, step: Json) -> None:
        daemon_reload(self._machine)
        if step["enabled"]:
            Unit(self._machine, name).must("enable")
        if step["active"]:
            Unit(self._machine, name).restart()

    def _undo_retire(self, name: str, step: Json) -> None:
        """While its unit file is still there."""
        if not step["active"]:
            Unit(self._machine, name).stop()
        if not step["enabled"]:
            Unit(self._machine, name).attempt("disable")

    def _original(self, step: Json) -> bytes | None:
        before, now = self._shelf.copy(step["copy"]), self._machine.read(step["target"])
        edited = now is not None and name_of(now) not in (step["copy"], step.get("written", name_of(now)))
        return self._subject.without_our_change(step["target"], now, before) if now and edited else before

    def _set_link(self, name: Name, target: str | None) -> None:
        if target:
            self._machine.link(name, target)
        elif self._machine.path(name).is_symlink():
            self._machine.remove(name)

    @contextmanager
    def _block(self, kind: str, name: str, before: Json) -> Iterator[Json]:
        step, outer = self._add(kind, name, before), self._floor
        self._floor = step
        try:
            yield step
        finally:
            self._floor = outer

    def _add(self, kind: str, target: Name, details: Json, replace: bool = False) -> Json:
        """A further try keeps what the first one found."""
        steps, step = self._open.steps, self._find(kind, target)
        if not step:
            steps.append(step := {"kind": kind, "target": str(target), **details})
        elif self._floor and steps.index(step) < steps.index(self._floor):  # to be undone before the unit restarts
            steps.remove(step)
            steps.append(step)
        step.update(details if replace else {})
        self.mark(ACTIVATED)
        return step

    def _find(self, kind: str, target: Name) -> Json | None:
        return next((step for step in self._open.steps if (step["kind"], step["target"]) == (kind, str(target))), None)

    @property
    def _open(self) -> Record:
        if not self.record:
            raise RuntimeError("A host is changed only after Undo.begin.")
        return self.record

    def _save(self) -> None:
        # Without a record of today's format the released one would be read again, so it must not be the last to go.
        if self.record:
            self._shelf.save(self.record)
        for name in self._subject.released_files:
            self._machine.remove(name)
        if not self.record:
            self._shelf.save(None)
