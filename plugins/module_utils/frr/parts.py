"""frr.conf is the join of two files: the role's part and the agent's. Each owner replaces only its own."""

from __future__ import annotations

import fcntl
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import Failure
from . import system, tree, vtysh
from .tree import Tree

CONFIG = Path("/etc/frr/frr.conf")
# Outside /etc/frr, which the package hands to the user frr and deletes when it is purged.
HOME = Path("/var/lib/nodesmith/frr")
BASE = HOME / "base.conf"
AGENT = HOME / "agent.conf"

# The agent's part starts its BGP instances so, and follows when the role changes the AS number.
ROUTER = "router bgp ASN"
_FORMAT = "! nodesmith.kube part, format 1"
_BANNER = f"! Written by nodesmith.kube from {BASE} and {AGENT}. Edits here are lost.\n"


@contextmanager
def locked() -> Iterator[None]:
    with (HOME / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def read(path: Path) -> Tree:
    text = system.read(path)
    if text and not text.startswith(f"{_FORMAT}\n"):
        raise Failure(f"{path} has a format that this version does not know; upgrade nodesmith.kube")
    return tree.parse(text)


def write(path: Path, part: Tree, note: str = "") -> None:
    system.write(path, f"{_FORMAT}\n{note}{tree.render(part)}")


def default_router(config: Tree) -> str | None:
    return next((line for line in config if re.fullmatch(r"router bgp \d+", line)), None)


def joined(base: Tree, agent: Tree) -> Tree:
    router = default_router(base) or ROUTER
    return tree.join(base, {line.replace(ROUTER, router, 1): inner for line, inner in agent.items()})


def text_of(config: Tree) -> str:
    return _BANNER + tree.render(config)


def save(text: str) -> None:
    system.write(CONFIG, text, 0o640, "frr")


def agent_changes(part: Tree) -> list[str]:
    """What `load_agent` would change."""
    wanted = joined(read(BASE), part)
    changes = tree.differences(tree.managed(vtysh.running()), tree.managed(wanted))
    return changes or ([] if system.read(CONFIG) == text_of(wanted) else [f"rewrite {CONFIG}"])


def load_agent(part: Tree) -> None:
    """The files come first: if FRR is down, it starts with this part. After a failure the agent loads its last one."""
    with locked():
        wanted = joined(read(BASE), part)
        text = text_of(wanted)
        if text != system.read(CONFIG) or read(AGENT) != part:
            vtysh.check(text)
            write(AGENT, part)
            save(text)
        vtysh.converge(wanted, vtysh.running())
