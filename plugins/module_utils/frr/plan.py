"""What it takes to give a host's FRR a base part."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from ..errors import Failure, listing
from ..host.machine import Machine
from ..host.sockets import listeners
from . import firewall, networkd, parts, tree, vtysh
from .firewall import BGP_PORT
from .tree import Tree

DAEMONS = parts.CONFIG.with_name("daemons")
PREVIOUS = parts.HOME / "base.previous.conf"  # for the option `revision`, which also serves outside a rollout


@dataclass(frozen=True)
class Plan:
    base: Tree
    wanted: Tree
    running: Tree
    files: dict[Path, str]  # FRR's own
    restart: str  # the reason, if a reload will not do
    changes: list[str]


def is_installed(machine: Machine) -> bool:
    return machine.path(DAEMONS).exists() and machine.succeeds(["vtysh", "--help"])


def require_installed(machine: Machine) -> None:
    if not is_installed(machine):
        raise Failure("FRR is not installed on this host; the role nodesmith.kube.frr installs it.")


def require_port(machine: Machine) -> None:
    """Refuse a host where another program has BGP's port: it would lose it if bgpd started first at the next boot."""
    dials_only = re.search(r"^bgpd_options=.*(-p|--bgp_port)[ =]?0\b", machine.text(DAEMONS), re.MULTILINE)
    if dials_only:
        return
    others = listeners(machine, BGP_PORT) - {"bgpd"}
    if others:
        raise Failure(
            f"{listing(sorted(others))} listens on BGP's port {BGP_PORT}, which FRR would take. Move it to another "
            f"port (for Calico: spec.listenPort of its BGPConfiguration). Or, if FRR is installed, add -p 0 to "
            f"bgpd_options in {DAEMONS}: then FRR only dials out, so its peers must listen."
        )


def revision(machine: Machine, path: Path = parts.BASE) -> int:
    """Counts the base parts that this host has had. Unlike a hash it tells nothing about passwords."""
    found = re.search(r"^! revision (\d+)$", machine.text(path), re.MULTILINE)
    return int(found[1]) if found else 0


def earlier(machine: Machine, number: int) -> Tree:
    """The base part of that revision, which is the present one or the one before."""
    for path in (parts.BASE, PREVIOUS):
        if revision(machine, path) == number:
            return parts.read(machine, path)
    raise Failure(
        f"Revision {number} of FRR's base configuration is no longer kept; set the variables and run the role"
    )


def needed_daemons(config: Tree) -> set[str]:
    uses_bfd = any(re.fullmatch(r"neighbor \S+ bfd", line) for section in config.values() for line in section)
    return {"bgpd", "bfdd"} if uses_bfd else {"bgpd"}


def with_daemons(text: str, names: set[str]) -> str:
    """/etc/frr/daemons with these switched on. The other lines belong to the package or the administrator."""
    for name in sorted(names):
        text, count = re.subn(rf"(?m)^{name}=.*$", f"{name}=yes", text)
        if not count:
            text = f"{text.rstrip()}\n{name}=yes\n"
    return text


def plan(machine: Machine, base: Tree, restart: str = "") -> Plan:
    """FRR's parser has seen the result, if FRR is installed."""
    wanted, installed = parts.joined(base, parts.read(machine, parts.AGENT)), is_installed(machine)
    daemons = vtysh.daemons(machine) if installed else set()
    running = vtysh.running(machine) if daemons else {}
    needed = needed_daemons(wanted)
    if not revision(machine):
        restart = "first configuration"
    elif not daemons >= {"zebra", *needed}:
        restart = f"start {' and '.join(sorted({'zebra', *needed} - daemons))}"
    elif parts.default_router(running) not in (None, parts.default_router(wanted)):
        restart = "new AS number"
    files = {parts.CONFIG: parts.text_of(wanted), DAEMONS: with_daemons(machine.text(DAEMONS), needed)}
    changes = [f"restart FRR ({restart})"] if restart else tree.differences(tree.managed(running), tree.managed(wanted))
    if files[parts.CONFIG] != machine.text(parts.CONFIG) or is_new(machine, base):
        changes.append(f"write {parts.CONFIG}")
    if files[DAEMONS] != machine.text(DAEMONS):
        changes.append(f"write {DAEMONS}")
    if not vtysh.service(machine).enabled:
        changes.append("enable frr.service")
    if firewall.differs(machine, base):
        changes.append("let the peers through firewalld")
    if networkd.differs(machine, base):
        changes.append("keep systemd-networkd from deleting FRR's routes")
    if changes and installed:
        vtysh.check(machine, files[parts.CONFIG])
    return Plan(base, wanted, running, files, restart, changes)


def is_new(machine: Machine, base: Tree) -> bool:
    return tree.render(parts.read(machine, parts.BASE)) != tree.render(base)
