"""A change that has no way back of its own. The host is read before it and after it, and what differs is put back."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from ..errors import Failure
from ..schema import Json
from . import change_record, released_record, sessions, trial
from .change_record import ChangeRecord
from .files import scope
from .files.copies import MARGIN_FOR_CONFIGS
from .files.listings import STORE
from .files.recording import Recorder
from .machine import DiskFull
from .restoring import Incomplete, Restoration, aspects_of, told
from .state.aspect import State, changed_since
from .state.units import Units
from .subject import Subject
from .system import boot_id, require_root
from .systemd import Unit
from .undo_record import COMMITTED, HOME, ROLLED_BACK, Change, Shelf

PUT_BACK = "put_back"
# It is freed when an undo begins, so that a disk which the change has filled has room for the undo's first steps.
RESERVE, RESERVE_BYTES = f"{STORE}/reserve", 4 << 20


class Recorded(Subject):
    """Its undo record only names the change's own record, which has both states."""

    downloads = ""  # a folder with old packages
    reboots_again = True  # in its undo, if the host has rebooted in the change
    _change = Change()
    _effects: Json | None = None

    def take(
        self, step: str, change: Json | None = None, role: str = "", effects: Json | None = None, **work: Any
    ) -> Json:
        """`effects` has the paths that the role's tasks have `written`, and the tasks whose work is `unrecorded`."""
        if role:
            self.name = f"role-{role}"
        self._change, self._effects = Change.of(change or {}), effects
        return super().take(step, change, **work)

    def stage(self, paths: Sequence[str] = (), pod_paths: Sequence[str] = ()) -> Json:
        """`paths` are recorded besides the usual ones. `pod_paths` are the host paths that pods write to."""
        require_root()
        for aspect in aspects_of(self.machine).values():
            aspect.read()
        recorder, kept = self._recorder, [record.files for record in change_record.load_all(self.machine)]
        warnings = recorder.stage(scope.choose(self.machine, paths, pod_paths), kept)
        if not self.machine.path(RESERVE).exists() and recorder.copies.room.allows(RESERVE_BYTES, MARGIN_FOR_CONFIGS):
            with suppress(DiskFull):
                self.machine.write(RESERVE, os.urandom(RESERVE_BYTES), 0o600)  # zeros might be compressed
        return {"notes": warnings}

    def activate(self, paths: Sequence[str] = (), pod_paths: Sequence[str] = ()) -> Json:
        """A further try keeps what the earlier ones have found, unless someone has changed that since."""
        require_root()
        machine, earlier = self.machine, self._record
        if earlier:
            self._seal(earlier)
        began = time.time()
        with self._reading_aspects() as readings:
            if earlier:
                files = self._recorder.begin(earlier.files.scope, earlier.files)
            else:
                files = self._recorder.begin(scope.choose(machine, paths, pod_paths), None)
        before = {name: read() for name, read in readings.items()}

        name = earlier.name if earlier else change_record.new_name(machine, self.name)
        change = self.undo.record.change.id if self.undo.record else ""
        record = ChangeRecord(name, self.name, change, files, began, boot_id(machine), sessions.caller(machine), before)
        if earlier:
            self._carry_over(earlier, record)
        self._adopt(record)
        self._prune()
        return {}

    def seal(self) -> Json:
        """Once the change is made. What happens later is someone else's doing."""
        unread: list[str] = []
        if record := self._record:
            unread = self._seal(record)
            self._note_effects(record)
            record.save(self._recorder)
        if unread:
            raise Failure(f"The host cannot be read after its change. {' '.join(unread)}")
        return {"given_up": self.machine.path(trial.GIVEN_UP).exists()}

    def commit(self) -> Json:
        """The node is in service again, so there is time to keep what the change has brought."""
        if (record := self._record) and record.is_sealed:
            with suppress(DiskFull):
                self._recorder.protect_news(record.files.before, record.files.after)
        return {}

    def restore(self) -> Json:
        """Where the host must reboot, the second reading that counts is the one after that."""
        machine = self.machine
        machine.remove(RESERVE)
        if not (record := self._record):
            return {"reboot": False}
        self._seal(record)
        self._note_effects(record)
        # In emergency mode, or in a boot that hangs, no service can start and no package can be fetched.
        is_down = "inactive" in Unit(machine, "sysinit.target").values("ActiveState")
        has_rebooted = record.put_back_in_boot not in ("", boot_id(machine))
        reboots = (is_down or (record.rebooted and self.reboots_again)) and not has_rebooted

        restoration = Restoration(self._recorder, record, self.downloads)
        restoration.put_back(with_units=not is_down, is_repeated=has_rebooted)
        outcome = restoration.read_again()
        goes_on = reboots and (is_down or not restoration.problems)
        if goes_on:
            record.put_back_in_boot = boot_id(machine)
        elif not restoration.problems:
            record.outcome = outcome
        with suppress(DiskFull):
            record.save(self._recorder)
        if not goes_on:
            self._require_whole(restoration, told(record, outcome))
        return {"reboot": goes_on, "goes_on": goes_on, **told(record, outcome)}

    def nothing_to_undo(self) -> Json:
        """The host may have undone the change alone, and what that has left must still be told."""
        records = reversed(change_record.load_all(self.machine))
        ours = (one for one in records if one.subject == self.name and one.change == self._change.id)
        if not (record := next(ours, None)):
            return {"changed": False, "reboot": False}
        outcome = record.outcome or Restoration(self._recorder, record).look_back()
        self._note_effects(record)
        return {"changed": False, "reboot": False, **told(record, outcome)}

    def reopen(self) -> Json:
        """Before the role's own rollback.yml. If that cuts the host off, the trial must take it back too."""
        if self._is_this_change and self.machine.path(trial.RECORD).exists():
            self.activate()
        return {}

    def compare(self) -> Json:
        """After the role's own rollback.yml. The record stays, in case no new connection confirms the rollback."""
        if not (self._is_this_change and (record := self._record)):
            return self.nothing_to_undo()
        self._seal(record)
        restoration = Restoration(self._recorder, record, self.downloads)
        record.files.written, record.unrecorded = [], []  # rollback.yml may well have taken those back
        record.outcome = restoration.compare()
        with suppress(DiskFull):
            record.save(self._recorder)
        self._require_whole(restoration, record.outcome)
        with suppress(DiskFull):
            self.undo.mark(ROLLED_BACK)
        return record.outcome

    def undo_alone(self, **work: Any) -> Json:
        if not self.undo.record or self.undo.record.phase == COMMITTED:
            return {}
        if (record := self._record) and not record.is_sealed and record.caller:  # a task may still be on its way
            sessions.hang_up(self.machine, *record.caller)
        return super().undo_alone(**work)

    @property
    def _is_this_change(self) -> bool:
        return bool(self.undo.record and self.undo.record.undoes(self._change))

    @cached_property
    def _recorder(self) -> Recorder:
        return Recorder(self.machine)

    @cached_property
    def _record(self) -> ChangeRecord | None:
        notes = self.undo.notes
        if "record" in notes:
            return change_record.load(self.machine, notes["record"], self._to_accept)
        if not (self.undo.record and "paths" in notes):
            return None
        copies = self.undo.attached(PUT_BACK)
        record = released_record.convert(self.machine, self.name, self.undo.record.change.id, notes, copies)
        for key in ("paths", "before", "altered", "ran"):
            notes.pop(key, None)
        self.undo.record.steps.clear()
        self._adopt(record)
        return record

    @property
    def _to_accept(self) -> str:
        return f"To accept the host as it is, remove {HOME}/{self.name}."

    def _adopt(self, record: ChangeRecord) -> None:
        record.save(self._recorder)
        self.undo.note(record=record.name)
        self._record = record

    def _require_whole(self, restoration: Restoration, outcome: Json) -> None:
        if restoration.problems:
            sentences = [*restoration.problems, *outcome["notes"], f"The record is kept. {self._to_accept}"]
            raise Incomplete(" ".join(sentences), outcome)

    @contextmanager
    def _reading_aspects(self) -> Iterator[dict[str, Callable[[], State]]]:
        """Their programs run while the block reads the files, since the node is cordoned all this time."""
        with ThreadPoolExecutor() as pool:
            yield {name: pool.submit(aspect.read).result for name, aspect in aspects_of(self.machine).items()}

    def _seal(self, record: ChangeRecord) -> list[str]:
        """Returns why an aspect could not be read. That must not keep the others from going back."""
        if record.is_sealed:
            return []
        with self._reading_aspects() as readings:
            self._recorder.seal(record.files)
        record.rebooted |= record.boot != boot_id(self.machine)
        unread = []
        for name, read in readings.items():
            try:
                record.after[name] = read()
            except Failure as failure:
                unread.append(str(failure))
        with suppress(Failure):
            record.reloaded = sorted({*record.reloaded, *Units(self.machine).reloaded(record.began)})
        return unread

    def _note_effects(self, record: ChangeRecord) -> None:
        if self._effects:
            self._recorder.note_written(record.files, self._effects["written"])
            record.unrecorded = list(dict.fromkeys([*record.unrecorded, *self._effects["unrecorded"]]))

    def _carry_over(self, earlier: ChangeRecord, record: ChangeRecord) -> None:
        record.reloaded, record.rebooted, record.unrecorded = earlier.reloaded, earlier.rebooted, earlier.unrecorded
        for name, aspect in aspects_of(self.machine).items():
            now = record.before[name]
            altered = aspect.compare(earlier.before[name], earlier.after.get(name, now))
            theirs = changed_since(altered, now) if name == "packages" else ()
            merged = {**now, **{key: old for key, (old, _new) in altered.items() if key not in theirs}}
            record.before[name] = {key: value for key, value in merged.items() if value is not None}

    def _prune(self) -> None:
        """A node's journal has only its latest change, so nothing can ask for the records of finished earlier ones."""
        latest, kept = self._record.change if self._record else "", set[str]()
        for name in (folder.name for folder in self.machine.path(HOME).iterdir()):
            with suppress(Failure):
                if record := (shelf := Shelf(self.machine, name)).load():
                    is_finished = record.phase in (COMMITTED, ROLLED_BACK)
                    if name.startswith("role-") and is_finished and record.change.id != latest:
                        shelf.save(None)
                    else:
                        kept.add(record.notes.get("record", ""))
        change_record.keep_only(self.machine, kept)
