"""The checks that decide whether a new config is kept."""

from __future__ import annotations

import socket
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ..errors import Failure
from ..frr import vtysh
from ..host.machine import Machine


class Problem(NamedTuple):
    check: str
    name: str
    cause: str
    refused: bool = False

    def __str__(self) -> str:
        return f"check {self.check} failed for {self.name}: {self.cause}"


def frr(machine: Machine, sessions: Collection[str]) -> list[Problem]:
    """`sessions` must be established, unless they are no longer configured."""
    if not vtysh.service(machine).active:
        return [Problem("frr", "frr.service", "it is not running")]
    try:
        down = vtysh.sessions_down(machine, sessions)
    except Failure as error:
        return [Problem("frr", "frr.service", str(error))]
    return [Problem("bgp", peer, f"the session was established and is now {state}") for peer, state in down.items()]


def interfaces(machine: Machine, names: Iterable[str]) -> list[Problem]:
    present = {name for _index, name in socket.if_nameindex()}
    found = []
    for name in names:
        state = machine.text(f"/sys/class/net/{name}/operstate").strip() if name in present else None
        # Dummy, VXLAN and loopback devices have no carrier to report: they are "unknown" while they are up.
        if state not in ("up", "unknown"):
            found.append(Problem("interface", name, f"it is {state}" if state else "it does not exist"))
    return found


def connection(check: str, host: str, port: int, timeout: float, attempts: int) -> list[Problem]:
    """A refusal shows that the path works. Only the API server must also accept."""
    problem = []
    for _attempt in range(attempts):
        try:
            socket.create_connection((host, port), timeout).close()
        except (OSError, UnicodeError) as error:
            refused = isinstance(error, ConnectionRefusedError)
            if refused and check == "target":
                return []
            name = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
            problem = [Problem(check, name, getattr(error, "strerror", None) or str(error), refused)]
        else:
            return []
    return problem
