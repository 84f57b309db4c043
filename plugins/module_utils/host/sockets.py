"""The host's TCP sockets, and whose they are."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .machine import Machine

ESTABLISHED, LISTENING = "01", "0A"  # states in /proc/net/tcp


class _Socket(NamedTuple):
    columns: list[str]  # of its line in /proc/net/tcp

    @property
    def local_port(self) -> int:
        return _port(self.columns[1])

    @property
    def remote_port(self) -> int:
        return _port(self.columns[2])

    @property
    def state(self) -> str:
        return self.columns[3]

    @property
    def inode(self) -> str:
        return self.columns[9]


def listening_ports(machine: Machine) -> set[int]:
    return {socket.local_port for socket in _sockets(machine, LISTENING)}


def listeners(machine: Machine, port: int) -> set[str]:
    """Return the names of the programs that listen on this port, also of those in pods on the host's network."""
    inodes = {socket.inode for socket in _sockets(machine, LISTENING) if socket.local_port == port}
    if not inodes:
        return set()
    names = set()
    for process in machine.path("/proc").glob("[0-9]*"):
        if _holds_any(process, inodes):
            names.add(machine.text(f"/proc/{process.name}/comm").strip())
    return names


def is_connected(machine: Machine, pid: int, port: int) -> bool:
    inodes = {socket.inode for socket in _sockets(machine, ESTABLISHED) if socket.remote_port == port}
    return _holds_any(machine.path(f"/proc/{pid}"), inodes)


def _holds_any(process: Path, inodes: set[str]) -> bool:
    # The process may end meanwhile, or close a descriptor.
    with suppress(OSError):
        for descriptor in (process / "fd").iterdir():
            with suppress(OSError):
                if os.readlink(descriptor).removeprefix("socket:[").removesuffix("]") in inodes:
                    return True
    return False


def _sockets(machine: Machine, state: str) -> list[_Socket]:
    sockets = []
    for table in ("tcp", "tcp6"):
        for line in machine.text(f"/proc/net/{table}").splitlines():
            socket = _Socket(line.split())
            if socket.state == state:
                sockets.append(socket)
    return sockets


def _port(address: str) -> int:
    """Return the port of an address such as 0100007F:0050, which ends with it in hexadecimal."""
    return int(address[-4:], 16)
