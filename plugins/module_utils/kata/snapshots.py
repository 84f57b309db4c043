"""What files held before a change, so that it can be undone in a later run."""

from __future__ import annotations

import base64
import stat
from typing import Any

from ..host.machine import Machine
from . import toml_text

Snapshots = dict[str, dict[str, Any]]  # by path: before, mode, and what the change wrote


def encode(text: str | None) -> str | None:
    """A config need not be UTF-8 in its comments, and must come back as it was."""
    return None if text is None else base64.b64encode(text.encode(errors="surrogateescape")).decode()


def decode(content: str) -> str:
    return base64.b64decode(content).decode(errors="surrogateescape")


def content_of(machine: Machine, name: str) -> str | None:
    content = machine.read(name)
    return None if content is None else base64.b64encode(content).decode()


def take(machine: Machine, earlier: Snapshots, files: dict[str, str | None]) -> Snapshots:
    """Before `files` are written. A change that is resumed keeps what its first attempt found."""
    snapshots = {name: {**earlier[name], "before": before} for name, before in originals(machine, earlier).items()}
    for name, content in files.items():
        if name not in snapshots:
            path = machine.path(name)
            mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o644
            snapshots[name] = {"before": content_of(machine, name), "mode": mode}
        snapshots[name]["written"] = content
    return snapshots


def originals(machine: Machine, snapshots: Snapshots) -> dict[str, str | None]:
    """What to put back. In a file that someone has edited since, that is only our block."""
    files = {}
    for name, snapshot in snapshots.items():
        before, now = snapshot["before"], content_of(machine, name)
        shared = any(toml_text.BEGIN in decode(content or "") for content in (before, snapshot["written"]))
        if now and shared and now not in (before, snapshot["written"]):
            before = encode(toml_text.with_block_of(decode(now), decode(before or "")))
        files[name] = before
    return files
