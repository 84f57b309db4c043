"""The SSH sessions through which the control host works here."""

from __future__ import annotations

import os
import re
import signal
from contextlib import suppress

from .machine import Machine

_SSH_CONNECTION = re.compile(r"(?:^|\0)SSH_CONNECTION=([^ %]+)\S* \d+ \S+ (\d+)")


def current_client(machine: Machine) -> list[str]:
    """Return the client's address and the server's port of the session that this process runs in, if there is one."""
    parents = _parents(machine)
    pid = os.getpid()
    # sudo hides the variable, so it is also looked for in the processes above this one.
    while pid in parents:
        with suppress(OSError):
            found = _SSH_CONNECTION.search(machine.text(f"/proc/{pid}/environ"))
            if found:
                return list(found.groups())
        pid = parents[pid]
    return []


def kill_all_from(machine: Machine, address: str, port: str) -> None:
    """End the sessions from this address, with all that runs in them.

    Otherwise TCP would deliver, after an undo, the commands that were sent while the host was cut off.
    """
    peer = f"[{address}]" if ":" in address else address
    _code, output = machine.run(["ss", "-Htnp", "state", "established", f"( dst {peer} and sport = :{port} )"])
    parents = _parents(machine)
    socket_owners = {int(pid) for pid in re.findall(r"pid=(\d+)", output)}
    # With socket activation, systemd itself also holds the socket.
    to_kill = list(socket_owners - {1})
    for pid in to_kill:  # The list grows by each process's children.
        children = [child for child, parent in parents.items() if parent == pid and child not in to_kill]
        to_kill += children
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def _parents(machine: Machine) -> dict[int, int]:
    """Return the parent of each process."""
    parents = {}
    for folder in machine.path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):  # The process has just ended.
            # The program's name may hold anything. After it come the state and the parent.
            after_name = (folder / "stat").read_bytes().rpartition(b")")[2]
            parents[int(folder.name)] = int(after_name.split()[1])
    return parents
