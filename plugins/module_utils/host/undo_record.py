"""How a host stores the way back from a subject's latest change."""

from __future__ import annotations

import hashlib
from dataclasses import asdict, dataclass, field

from .. import stored
from ..errors import Failure
from ..schema import Json
from .machine import Machine

# In format 1 each subject had a record of its own: see Subject.released_record. For format 2, see released_record.py.
FORMAT = 3
HOME = "/var/lib/nodesmith/undo"
ACTIVATED, VERIFIED, COMMITTED = "activated", "verified", "committed"
ROLLED_BACK = "rolled_back"  # by a role's own rollback.yml


@dataclass(frozen=True)
class Change:
    before: str = ""
    hash: str = ""
    id: str = ""  # the rollout's change; empty in a plain play

    @classmethod
    def of(cls, component: Json) -> Change:
        """From rollout_component, or from what inspect found."""
        return cls(component.get("before", ""), component.get("hash", ""), component.get("change", ""))


@dataclass
class Record:
    change: Change
    phase: str = ACTIVATED
    notes: Json = field(default_factory=dict)  # what the subject needs to judge the change and its rollback
    steps: list[Json] = field(default_factory=list)  # each has a `kind` and a `target`; undone from the last

    def goes_on_as(self, change: Change) -> bool:
        """Whether `change` is a further try. The host then no longer shows what was there before the first."""
        # A play that includes the task files by itself may never commit, so there a new goal is a new change.
        on_trial = self.phase == VERIFIED and (bool(self.change.id) or self.change.hash == change.hash)
        return self.phase == ACTIVATED or (on_trial and self.change.before == change.before)

    def undoes(self, change: Change) -> bool:
        """False if that change wrote nothing here, so that this record is of an earlier one."""
        same = (self.change.before, self.change.hash) == (change.before, change.hash)
        return self.goes_on_as(change) or (same and self.change.id in ("", change.id))


class Shelf:
    """A subject's folder: the record, and the copies that it names. Only root may look in; a config can hold a key."""

    def __init__(self, machine: Machine, subject: str) -> None:
        self._machine, self._folder = machine, f"{HOME}/{subject}"
        self._file = f"{self._folder}/record.json"
        self._unsaved: dict[str, bytes] = {}

    def load(self) -> Record | None:
        if (content := self._machine.read(self._file)) is None:
            return None
        remedy = f"Remove {self._folder}; the latest change can then no longer be undone."
        record = stored.parse(content, FORMAT, self._file, remedy)
        try:
            return Record(**{**record, "change": Change(**record["change"])})
        except (KeyError, TypeError):
            raise Failure(f"{self._file} is damaged. {remedy}") from None

    def save(self, record: Record | None) -> None:
        """None clears the shelf."""
        machine = self._machine
        if not record:
            machine.remove(self._file)
            machine.remove(self._folder)
            machine.remove_if_empty(HOME)
            return
        machine.make_folder(self._folder, 0o700)
        named = {step["copy"] for step in record.steps if step.get("copy")}
        present = {path.name for path in machine.path(self._folder).iterdir()} - {"record.json"}
        for name in named - present:
            machine.write(f"{self._folder}/{name}", self.copy(name), 0o600)
        machine.write(self._file, stored.encode(asdict(record), FORMAT), 0o600)
        for name in present - named:
            machine.remove(f"{self._folder}/{name}")

    def keep(self, content: bytes | None) -> str | None:
        """Returns the copy's name. It reaches the disk with the first record that names it."""
        if content is not None:
            self._unsaved[name_of(content) or ""] = content
        return name_of(content)

    def copy(self, name: str | None) -> bytes | None:
        if name is None:
            return None
        content = self._unsaved.get(name, None)
        content = self._machine.read(f"{self._folder}/{name}") if content is None else content
        if name_of(content) != name:
            raise Failure(f"The copy {self._folder}/{name} is lost or damaged. Ask for the earlier state in a new run.")
        return content


def name_of(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()
