"""The host's TCP sockets, and whose they are."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from .machine import Machine

ESTABLISHED, LISTENING = "01", "0A"  # states in /proc/net/tcp


def listening_ports(machine: Machine) -> set[int]:
    return {int(row[1][-4:], 16) for row in _rows(machine, LISTENING)}


def listeners(machine: Machine, port: int) -> set[str]:
    """The names of the programs, also of those in pods on the host's network."""
    inodes = {row[9] for row in _rows(machine, LISTENING) if int(row[1][-4:], 16) == port}
    processes = machine.path("/proc").glob("[0-9]*") if inodes else ()
    return {machine.text(f"/proc/{one.name}/comm").strip() for one in processes if _has_any(one, inodes)}


def is_connected(machine: Machine, pid: int, port: int) -> bool:
    inodes = {row[9] for row in _rows(machine, ESTABLISHED) if int(row[2][-4:], 16) == port}
    return _has_any(machine.path(f"/proc/{pid}"), inodes)


def _has_any(process: Path, inodes: set[str]) -> bool:
    with suppress(OSError):  # it may end meanwhile, or close one
        for descriptor in (process / "fd").iterdir():
            with suppress(OSError):
                if os.readlink(descriptor).removeprefix("socket:[").removesuffix("]") in inodes:
                    return True
    return False


def _rows(machine: Machine, state: str) -> list[list[str]]:
    rows = (line.split() for table in ("tcp", "tcp6") for line in machine.text(f"/proc/net/{table}").splitlines())
    return [row for row in rows if row[3] == state]
