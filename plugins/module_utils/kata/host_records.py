"""What the role stores on a host."""

from __future__ import annotations

import json

from .. import stored
from ..host.machine import Machine
from ..schema import Json

FORMAT = 1
HOME = "/var/lib/nodesmith/kata"
STATE = f"{HOME}/state.json"  # what is installed
UNDO = f"{HOME}/undo.json"  # how things were before the latest change
BACKUPS = f"{HOME}/adopted"


def read(machine: Machine, name: str) -> Json:
    content = machine.read(name)
    return stored.parse(content, FORMAT, name, "Remove it, then run with kata_adopt=true.") if content else {}


def write(machine: Machine, name: str, record: Json) -> None:
    """An empty record removes the file."""
    machine.write(name, json.dumps({**record, "format": FORMAT}, indent=1).encode() if record else None, 0o600)
