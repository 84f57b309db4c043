"""What the role stores on a host: what is installed, and how to undo the latest change."""

from __future__ import annotations

import hashlib
import shutil

from .. import stored
from ..host.machine import Machine
from ..schema import Json
from .layout import DROP_IN, OWN, PROGRAM, STATE, UNIT

FORMAT = 1
UNDO = f"{OWN}/undo.json"
COPIES = f"{OWN}/undo"
FILES = {STATE: 0o644, PROGRAM: 0o755, UNIT: 0o644, DROP_IN: 0o644}


def read(machine: Machine, name: str) -> Json:
    content = machine.read(name)
    if content is None:
        return {}
    return stored.parse(content, FORMAT, name, "Remove it, and run again with yurthub_adopt.")


def write(machine: Machine, name: str, record: Json) -> None:
    machine.write(name, stored.encode(record, FORMAT).encode())


def checksum(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()


def amend_undo(machine: Machine, **changes: object) -> None:
    undo = read(machine, UNDO)
    if undo and undo != {**undo, **changes}:
        write(machine, UNDO, {**undo, **changes})


def copy_of(name: str) -> str:
    return f"{COPIES}/{name.rpartition('/')[2]}"


def keep_copies(machine: Machine, wanted: bool) -> None:
    forget_undo(machine)
    for name in FILES if wanted else ():
        machine.write(copy_of(name), machine.read(name))


def forget_undo(machine: Machine) -> None:
    machine.write(UNDO, None)
    shutil.rmtree(machine.path(COPIES), ignore_errors=True)
