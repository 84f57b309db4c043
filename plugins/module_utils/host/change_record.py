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
    began: float  # the latest try, as also the next two
    boot: str
    caller: list[str] = field(default_factory=list)
    before: dict[str, State] = field(default_factory=dict)  # by aspect
    after: dict[str, State] = field(default_factory=dict)  # it lacks an aspect that could not be read
    reloaded: list[str] = field(default_factory=list)  # units
    rebooted: bool = False
    unrecorded: list[str] = field(default_factory=list)  # tasks that have changed something that is not read
    put_back_in_boot: str = ""  # after which the host must reboot, and be read again
    outcome: Json = field(default_factory=dict)  # of the undo that has ended it

    @property
    def is_sealed(self) -> bool:
        return bool(self.files.after)

    def save(self, recorder: Recorder) -> None:
        """The readings that it names reach the disk first."""
        machine = recorder.machine
        recorder.listings.save()
        machine.make_folder(CHANGES, 0o700)
        content = stored.encode({**vars(self), "files": self.files.encode()}, FORMAT)
        machine.write(_file(self.name), content, 0o600)


def new_name(machine: Machine, subject: str) -> str:
    """The number keeps the order, even if the clock is set back."""
    numbers = (int(name.partition("-")[0]) for name in names(machine))
    return f"{max(numbers, default=0) + 1:05}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{subject}"


def names(machine: Machine) -> list[str]:
    """From the oldest on."""
    return sorted(path.stem for path in machine.path(CHANGES).glob("[0-9]*-*.json"))


def load(machine: Machine, name: str, remedy: str = "") -> ChangeRecord:
    remedy = remedy or f"Remove {_file(name)}."
    record = stored.parse(machine.read(_file(name)) or b"", FORMAT, _file(name), remedy)
    try:
        return ChangeRecord(**{**record, "files": FileChange.decode(record["files"])})
    except (KeyError, TypeError, ValueError):
        raise Failure(f"{_file(name)} is damaged. {remedy}") from None


def load_all(machine: Machine) -> list[ChangeRecord]:
    """One that is damaged is named only when its change is to be undone."""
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
