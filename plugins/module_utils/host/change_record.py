"""The record of one change on a host: its state before, its state after, and what an undo has made of it."""

from __future__ import annotations

import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from .. import stored
from ..errors import Failure
from ..schema import Json
from .files.recording import FileChange, Recorder
from .machine import Machine
from .state.aspect import State
from .system import HOME

FORMAT = 1
CHANGES = f"{HOME}/changes"


@dataclass
class ChangeRecord:
    name: str  # of its file, and of the folder in which its undo sets things aside; names sort by time
    subject: str
    change: str  # the rollout's id
    files: FileChange
    began: float  # when the latest attempt began
    boot: str  # the boot id at that time
    caller: list[str] = field(default_factory=list)  # the address and the port of that attempt's SSH session
    before: dict[str, State] = field(default_factory=dict)  # by aspect
    after: dict[str, State] = field(default_factory=dict)  # it lacks an aspect that could not be read
    reloaded: list[str] = field(default_factory=list)  # the units that were reloaded during the change
    rebooted: bool = False
    unrecorded: list[str] = field(default_factory=list)  # tasks that have changed something that is not read
    put_back_in_boot: str = ""  # the id of the boot in which an undo ran that goes on after a reboot
    outcome: Json = field(default_factory=dict)  # of the undo that has ended it

    @property
    def is_sealed(self) -> bool:
        """Whether the host has been read after the change."""
        return bool(self.files.after)

    def save(self, recorder: Recorder) -> None:
        """Write the record, after the readings of the files that it names."""
        machine = recorder.machine
        recorder.listings.save()
        machine.make_folder(CHANGES, 0o700)
        content = stored.encode({**vars(self), "files": self.files.encode()}, FORMAT)
        machine.write(_file(self.name), content, 0o600)


def new_name(machine: Machine, subject: str) -> str:
    """Return the name for a new record. Its number keeps the order, even if the clock is set back."""
    numbers = [int(name.partition("-")[0]) for name in names(machine)]
    number = max(numbers, default=0) + 1
    timestamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    return f"{number:05}-{timestamp}-{subject}"


def names(machine: Machine) -> list[str]:
    """Return the names of the host's records, the oldest first."""
    return sorted(path.stem for path in machine.path(CHANGES).glob("[0-9]*-*.json"))


def load(machine: Machine, name: str, remedy: str = "") -> ChangeRecord:
    remedy = remedy or f"Remove {_file(name)}."
    record = stored.parse(machine.read(_file(name)) or b"", FORMAT, _file(name), remedy)
    try:
        return ChangeRecord(**{**record, "files": FileChange.decode(record["files"])})
    except (KeyError, TypeError, ValueError):
        raise Failure(f"{_file(name)} is damaged. {remedy}") from None


def load_all(machine: Machine) -> list[ChangeRecord]:
    """Return the records that can be read. A damaged one is reported only when its change is to be undone."""
    records = []
    for name in names(machine):
        with suppress(Failure):
            records.append(load(machine, name))
    return records


def keep_only(machine: Machine, kept: Collection[str]) -> None:
    for name in names(machine):
        if name not in kept:
            machine.remove(_file(name))


def _file(name: str) -> str:
    return f"{CHANGES}/{name}.json"
