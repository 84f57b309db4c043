"""The SSH sessions through which the control host works here."""

from __future__ import annotations

import os
import re
import signal
from contextlib import suppress

from .machine import Machine


def caller(machine: Machine) -> list[str]:
    """The client's address and the server's port of the session that this process runs in. sudo hides them."""
    parents, pid = _parents(machine), os.getpid()
    while pid in parents:
        with suppress(OSError):
            if found := re.search(
                r"(?:^|\0)SSH_CONNECTION=([^ %]+)\S* \d+ \S+ (\d+)", machine.text(f"/proc/{pid}/environ")
            ):
                return list(found.groups())
        pid = parents[pid]
    return []


def hang_up(machine: Machine, address: str, port: str) -> None:
    """End the sessions from there with all that runs in them. TCP would deliver what was sent to a cut-off host."""
    peer = f"[{address}]" if ":" in address else address
    said = machine.run(["ss", "-Htnp", "state", "established", f"( dst {peer} and sport = :{port} )"])[1]
    parents, doomed = _parents(machine), list({int(pid) for pid in re.findall(r"pid=(\d+)", said)} - {1})
    for pid in doomed:
        doomed += [child for child, parent in parents.items() if parent == pid and child not in doomed]
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def _parents(machine: Machine) -> dict[int, int]:
    parents = {}
    for folder in machine.path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):  # it has just ended
            parents[int(folder.name)] = int((folder / "stat").read_bytes().rpartition(b")")[2].split()[1])
    return parents
