"""What the agent remembers across a kill or a reboot."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .. import stored
from ..errors import Failure
from ..host.machine import Machine
from .config import Config

FOLDER = Path("/var/lib/nodesmith/agent")
FILE = FOLDER / "state.json"
_FORMAT = 1


@dataclass(frozen=True)
class State:
    good: Config = field(default_factory=Config)
    previous: Config | None = None  # the good config before this one
    pending: Config | None = None  # on the host, wholly or in part, and not confirmed
    adopted: list[str] = field(default_factory=list)  # devices to give back, not delete, unless that is confirmed
    sessions: list[str] = field(default_factory=list)  # established before the last apply
    restored: dict[str, str] | None = None  # hash, cause and reason of the config that was undone last


def load(machine: Machine) -> State:
    content = machine.read(FILE)
    if content is None:
        return State()
    # Starting with no config would delete every network.
    remedy = "Restore it, or delete it to start with no networks."
    found = stored.parse(content, _FORMAT, str(FILE), remedy)
    with suppress(TypeError, KeyError):
        found.update({key: found[key] and Config(**found[key]) for key in ("good", "previous", "pending")})
        return State(**found)
    raise Failure(f"{FILE} is damaged. {remedy}")


def save(machine: Machine, state: State) -> None:
    machine.write(FILE, json.dumps({"format": _FORMAT, **asdict(state)}), 0o600)
