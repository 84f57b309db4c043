"""What the role stores on a host beside the undo record, and the undo record of format 1."""

from __future__ import annotations

from pathlib import Path

from .. import stored
from ..host.machine import Machine
from ..host.undo_record import ACTIVATED, COMMITTED, VERIFIED, Change, Record, UndoStore
from ..schema import Json
from .layout import DROP_IN, OWN, PROGRAM, SERVICE, STATE, UNIT, name_of_hub

FORMAT = 1
FILES = {STATE: 0o644, PROGRAM: 0o755, UNIT: 0o644, DROP_IN: 0o644}
RELEASED_UNDO, RELEASED_COPIES = f"{OWN}/undo.json", f"{OWN}/undo"


def read(machine: Machine, name: str = STATE) -> Json:
    content = machine.read(name)
    if content is None:
        return {}
    return stored.parse(content, FORMAT, name, "Remove it, and run again with yurthub_adopt.")


def released_undo(machine: Machine, undo_store: UndoStore) -> Record | None:
    """With the steps that Hub.install would have recorded."""
    if not (undo := read(machine, RELEASED_UNDO)):
        return None
    before, _arrow, wanted = undo["change"].partition(":")[2].partition(">")
    state, steps = read(machine), []
    if undo["hub"]:
        steps.append({"kind": "revive", "target": SERVICE, "active": True, "enabled": True})
        steps.append({"kind": "call", "target": "match_firewall", "arguments": {}})
        for name, mode in FILES.items():
            copy = undo_store.add_copy(machine.read(f"{RELEASED_COPIES}/{Path(name).name}"))
            steps.append({"kind": "file", "target": name, "copy": copy, "mode": mode})
        if read(machine, f"{RELEASED_COPIES}/state.json").get("identity") != state.get("identity"):
            steps.append({"kind": "call", "target": "drop_data", "arguments": {}})
    # It does not say whether its soak ended. Unless the host still shows `before`, only a further try can name that.
    ended = COMMITTED if before == name_of_hub(state.get("pool", ""), state.get("version", "")) else VERIFIED
    notes = {key: undo[key] for key in ("hub", "labels", "pods")}
    return Record(Change(before, wanted), ACTIVATED if undo["open"] else ended, notes, steps)
