"""frr.conf is the join of two files: the role's part and the agent's. Each owner replaces only its own."""

from __future__ import annotations

import re
from pathlib import Path

from ..errors import Failure
from ..host.machine import Machine
from . import tree, vtysh
from .tree import Tree

CONFIG = Path("/etc/frr/frr.conf")
# Outside /etc/frr, which the package hands to the user frr and deletes when it is purged.
HOME = Path("/var/lib/nodesmith/frr")
BASE = HOME / "base.conf"
AGENT = HOME / "agent.conf"
LOCK = HOME / "lock"
USER = ("frr", "frr")

# The agent's part starts its BGP instances so, and follows when the role changes the AS number.
ROUTER = "router bgp ASN"
_FORMAT = "! nodesmith.kube part, format 1"
_BANNER = f"! Written by nodesmith.kube from {BASE} and {AGENT}. Edits here are lost.\n"


def read(machine: Machine, path: Path) -> Tree:
    text = machine.text(path)
    if text and not text.startswith(f"{_FORMAT}\n"):
        raise Failure(f"{path} has a format that this version does not know; upgrade nodesmith.kube")
    return tree.parse(text)


def encode(part: Tree, note: str = "") -> str:
    return f"{_FORMAT}\n{note}{tree.render(part)}"


def default_router(config: Tree) -> str | None:
    return next((line for line in config if re.fullmatch(r"router bgp \d+", line)), None)


def joined(base: Tree, agent: Tree) -> Tree:
    router = default_router(base) or ROUTER
    return tree.join(base, {line.replace(ROUTER, router, 1): inner for line, inner in agent.items()})


def text_of(config: Tree) -> str:
    return _BANNER + tree.render(config)


def agent_changes(machine: Machine, part: Tree) -> list[str]:
    """What `load_agent` would change."""
    wanted = joined(read(machine, BASE), part)
    changes = tree.differences(tree.managed(vtysh.running(machine)), tree.managed(wanted))
    return changes or ([] if machine.text(CONFIG) == text_of(wanted) else [f"rewrite {CONFIG}"])


def load_agent(machine: Machine, part: Tree) -> None:
    """The files come first: if FRR is down, it starts with this part. After a failure the agent loads its last one."""
    with machine.locked(LOCK):
        wanted = joined(read(machine, BASE), part)
        text = text_of(wanted)
        if text != machine.text(CONFIG) or read(machine, AGENT) != part:
            vtysh.check(machine, text)
            machine.write(AGENT, encode(part), 0o600)
            machine.write(CONFIG, text, 0o640, USER)
        vtysh.converge(machine, wanted, vtysh.running(machine))
