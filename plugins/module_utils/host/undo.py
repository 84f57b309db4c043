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
from .undo_record import ACTIVATED, Change, Record, UndoStore, checksum_of


class Undoable(Protocol):
    """What `Undo` needs of the subject whose change it records."""

    name: str
    machine: Machine
    released_files: ClassVar[tuple[str, ...]]

    def released_record(self, undo_store: UndoStore) -> Record | None: ...

    def without_our_change(self, name: str, edited: bytes, before: bytes | None) -> bytes | None: ...


class Undo:
    """Writes files and restarts units for a subject, and records in its store how to take each step back."""

    def __init__(self, subject: Undoable) -> None:
        self._subject = subject
        self._machine = subject.machine
        self._store = UndoStore(self._machine, subject.name)
        self._unit_step: Json | None = None  # the step of the unit whose `with` block is open
        self.record = self._store.load() or subject.released_record(self._store)

    @property
    def notes(self) -> Json:
        return self.record.notes if self.record else {}

    def begin(self, change: Change) -> None:
        """Start or continue a record. The previous change's stays on the disk until this one has a step to record."""
        if self.record and self.record.is_retried_by(change):
            self.record.change = change
            self.mark(ACTIVATED)
        else:
            self.record = Record(change)

    def note(self, **notes: Any) -> None:
        self._begun_record.notes.update(notes)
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
        """Write or remove a file as Machine.write does, after keeping a copy of it."""
        if content is None and self._machine.path(name).is_symlink():
            self.link(name, None)
            return
        if isinstance(content, str):
            content = content.encode(errors="surrogateescape")
        details: Json = {"written": checksum_of(content)}
        if owner:
            details["owner_given"] = True
        self.keep(name, **details)
        self._machine.write(name, content, mode, owner)

    def keep(self, name: Name, **details: Any) -> None:
        """Keep a copy of a file that is about to be changed or removed. `details` are added to the recorded step."""
        path = self._machine.path(name)
        earlier_step = self._find_step("file", name)
        if earlier_step:
            found = {**earlier_step, "copy": self._store.add_copy(self._content_to_restore(earlier_step))}
        elif path.exists():
            status = path.stat()
            found = {
                "copy": self._store.add_copy(path.read_bytes()),
                "mode": stat.S_IMODE(status.st_mode),
                "owner": [status.st_uid, status.st_gid],
            }
        else:
            missing_folders = [str(folder) for folder in Path(name).parents if not self._machine.path(folder).exists()]
            found = {"copy": None, "folders": missing_folders}
        self._add("file", name, {**found, **details}, replace=True)

    def link(self, name: Name, target: str | None) -> None:
        """Set a symbolic link, or remove it if `target` is None."""
        path = self._machine.path(name)
        old_target = os.readlink(path) if path.is_symlink() else None
        self._add("link", name, {"to": old_target})
        self._set_link(name, target)

    def move(self, name: Name, to: Name) -> None:
        self._add("move", name, {"to": str(to)})
        self._machine.move(name, to)

    def call(self, method: str, **arguments: Any) -> None:
        """Record that an undo must call this method of the subject. The method must be safe to call twice."""
        self._add("call", method, {"arguments": arguments})

    def archive_of(self, method: str) -> bytes:
        """Return the archive that a record of format 2 keeps with its call of this method."""
        step = self._find_step("call", method)
        if not step:
            return b""
        return self._store.read_copy(step["copy"]) or b""

    @contextmanager
    def restarting(self, name: str) -> Iterator[None]:
        """Restart someone else's unit after the block has written its config, and again after that is undone."""
        with self._unit_block("restart", name, {}):
            yield
        Unit(self._machine, name).restart()

    @contextmanager
    def installing(self, name: str) -> Iterator[None]:
        """Enable and restart a unit of our own after the block has written its files."""
        unit = Unit(self._machine, name)
        with self._unit_block("revive", name, {"active": unit.active, "enabled": unit.enabled}) as before:
            yield
        self._add("retire", name, {"active": before["active"], "enabled": before["enabled"]})
        daemon_reload(self._machine)
        unit.must("enable")
        unit.restart()

    @contextmanager
    def removing(self, name: str) -> Iterator[None]:
        """Stop and disable a unit of our own before the block removes its files."""
        unit = Unit(self._machine, name)
        with self._unit_block("revive", name, {"active": unit.active, "enabled": unit.enabled}):
            unit.stop()
            unit.attempt("disable")
            yield
        daemon_reload(self._machine)

    def replay(self) -> None:
        """Take the inverse steps, from the last. After a failure or a crash, the next replay goes on from there."""
        record = self._begun_record
        self._note_progress()  # Half a rollback counts as an unfinished change.
        while record.steps:
            step = record.steps[-1]
            undo_step = getattr(self, f"_undo_{step['kind']}")
            undo_step(step["target"], step)
            record.steps.pop()
            self._note_progress()

    def _note_progress(self) -> None:
        """Save the record, unless the disk is full. Without the note, a later replay only repeats some steps."""
        with suppress(DiskFull):
            self.mark(ACTIVATED)

    def _undo_file(self, name: str, step: Json) -> None:
        content = self._content_to_restore(step)
        current = self._machine.read(name)
        # Equal content is written too, since the mode or the owner may differ.
        if content is not None or current is not None:
            # With an owner, the write would replace a link that the change has only written through.
            keeps_link = self._machine.path(name).is_symlink() and not step.get("owner_given")
            owner = None
            if "owner" in step and not keeps_link:
                owner = (step["owner"][0], step["owner"][1])
            self._machine.write_even_if_full(name, content, step.get("mode"), owner)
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
        """Stop and disable a unit that the change has brought up, while its unit file is still there."""
        if not step["active"]:
            Unit(self._machine, name).stop()
        if not step["enabled"]:
            Unit(self._machine, name).attempt("disable")

    def _content_to_restore(self, step: Json) -> bytes | None:
        """Return the file's earlier content. If someone has edited the file since, the subject may keep that edit."""
        before = self._store.read_copy(step["copy"])
        current = self._machine.read(step["target"])
        # Without `written` another program has changed the file for us, so an edit cannot be told from the change.
        if not current or "written" not in step:
            return before
        if checksum_of(current) in (step["copy"], step["written"]):
            return before
        return self._subject.without_our_change(step["target"], current, before)

    def _set_link(self, name: Name, target: str | None) -> None:
        if target:
            self._machine.link(name, target)
        elif self._machine.path(name).is_symlink():
            self._machine.remove(name)

    @contextmanager
    def _unit_block(self, kind: str, name: str, before: Json) -> Iterator[Json]:
        """Record a unit's step before the writes of the block, so that it is undone after them."""
        step = self._add(kind, name, before)
        outer_step = self._unit_step
        self._unit_step = step
        try:
            yield step
        finally:
            self._unit_step = outer_step

    def _add(self, kind: str, target: Name, details: Json, replace: bool = False) -> Json:
        """Record a step and save the record. A step of an earlier attempt keeps its details, unless `replace`."""
        steps = self._begun_record.steps
        step = self._find_step(kind, target)
        if not step:
            step = {"kind": kind, "target": str(target), **details}
            steps.append(step)
        elif self._unit_step and steps.index(step) < steps.index(self._unit_step):
            # Steps are undone from the last, and this one must be undone before the unit restarts.
            steps.remove(step)
            steps.append(step)
        if replace:
            step.update(details)
        self.mark(ACTIVATED)
        return step

    def _find_step(self, kind: str, target: Name) -> Json | None:
        for step in self._begun_record.steps:
            if step["kind"] == kind and step["target"] == str(target):
                return step
        return None

    @property
    def _begun_record(self) -> Record:
        if not self.record:
            raise RuntimeError("A host is changed only after Undo.begin.")
        return self.record

    def _save(self) -> None:
        # Without a record of today's format the one of format 1 would be read again, so it must not go last.
        if self.record:
            self._store.save(self.record)
            self._remove_released_record()
        else:
            self._remove_released_record()
            self._store.clear()

    def _remove_released_record(self) -> None:
        for name in self._subject.released_files:
            self._machine.remove(name)
