"""What the role stores on a host, besides the toolkit's undo record."""

from __future__ import annotations

import base64

from .. import stored
from ..host.machine import Machine
from ..host.undo_record import ACTIVATED, COMMITTED, Change, Record, UndoStore, checksum_of
from ..schema import Json
from . import store
from .preflight import UNIT, UNIT_FILE
from .releases import ACTIVE

FORMAT = 2  # format 1 has no checksums
HOME = "/var/lib/nodesmith/kata"
STATE = f"{HOME}/state.json"
BACKUPS = f"{HOME}/adopted"
RELEASED_UNDO = f"{HOME}/undo.json"
REMEDY = "Remove it, then run with kata_adopt=true."


def installed(machine: Machine) -> Json:
    """Empty without Kata."""
    content = machine.read(STATE)
    return stored.parse(content, FORMAT, STATE, REMEDY) if content else {}


def released_undo(machine: Machine, undo_store: UndoStore) -> Record | None:
    """The undo record of format 1, with the steps that Kata.activate would have recorded."""
    if not (content := machine.read(RELEASED_UNDO)):
        return None
    undo = stored.parse(content, 1, RELEASED_UNDO, REMEDY)
    state = undo_store.add_copy(stored.encode(undo["state"], 1).encode() if undo["state"] else None)
    steps: list[Json] = [{"kind": "restart", "target": undo["runtime"]["unit"]}] if undo["restart"] else []
    steps.append({"kind": "file", "target": STATE, "copy": state, "mode": 0o600, "folders": [HOME]})
    switch: list[Json] = [{"kind": "move", "target": ACTIVE, "to": store.ADOPTED}] if undo["moved"] else []
    if not store.foreign(machine):  # another installer's link is not ours to remove
        switch.append({"kind": "link", "target": ACTIVE, "to": undo["active"] and store.link_to(undo["active"])})
    writes = _released_writes(undo["files"], undo_store)
    steps += writes + switch if undo["active"] or undo["moved"] else switch + writes
    before, _arrow, goal = undo["change"].partition(">")
    notes: Json = {key: undo[key] for key in ("state", "adopted", "signs", "runtime", "restart")}
    return Record(Change(before, goal), COMMITTED if undo["finished"] else ACTIVATED, notes, steps)


def _released_writes(files: Json, undo_store: UndoStore) -> list[Json]:
    """Undone from the last: what was removed comes back before the config that imports it; what is new goes after."""
    steps = []
    for name in sorted(files, key=lambda name: (files[name]["before"] is not None, files[name]["written"] is None)):
        was = files[name]
        before, written = (None if was[key] is None else base64.b64decode(was[key]) for key in ("before", "written"))
        step = {
            "kind": "file",
            "target": name,
            "copy": undo_store.add_copy(before),
            "mode": was["mode"],
            "written": checksum_of(written),
        }
        unit = {"target": UNIT, "active": bool(before), "enabled": bool(before)}
        steps += [{"kind": "revive", **unit}, step, {"kind": "retire", **unit}] if name == UNIT_FILE else [step]
    return steps
