"""A worker's ports in firewalld (the RHEL family) or ufw (Ubuntu), whichever is active."""

from __future__ import annotations

from collections.abc import Sequence

from ..host.firewalld import Firewalld, Opening
from ..host.machine import Machine

PRIORITY = 10250
COMMENT = "nodesmith-worker"
EVERYONE = ("0.0.0.0/0", "::/0")


def ensure(machine: Machine, ports: Sequence[str]) -> None:
    """Leave the role with these openings, such as 30000-32767/tcp, and no others."""
    firewalld = Firewalld(machine, PRIORITY)
    if firewalld.running:
        zones, pairs = firewalld.zones_in_use(), [port.split("/") for port in ports]
        wanted = [Opening(zone, source, *pair) for zone in zones for source in EVERYONE for pair in pairs]
        firewalld.take(firewalld.steps(wanted))
    status = machine.run(["ufw", "status"])[1]
    if status.startswith("Status: active"):
        _ensure_in_ufw(machine, status, {port.replace("-", ":") for port in ports})


def _ensure_in_ufw(machine: Machine, status: str, wanted: set[str]) -> None:
    """An administrator's rule for a port, whatever it says, is neither replaced nor widened."""
    rules = [line.split() for line in status.splitlines() if line.strip()]
    for port in sorted(wanted - {words[0] for words in rules}):
        machine.must(["ufw", "allow", port, "comment", COMMENT])
    for port in sorted({words[0] for words in rules if words[-1] == COMMENT} - wanted):
        machine.must(["ufw", "delete", "allow", port])
