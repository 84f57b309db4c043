"""The role's work on a host: take FRR over, load the base part, go back, and give FRR up."""

from __future__ import annotations

import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from .. import stored
from ..errors import Failure
from ..schema import Json
from . import firewall, parts, system, tree, vtysh
from .tree import Tree

DAEMONS = parts.CONFIG.with_name("daemons")
OWNER = parts.HOME / "owner.json"
OWNER_FORMAT = 1
PREVIOUS = parts.HOME / "base.previous.conf"
BACKUP = Path("/var/lib/nodesmith/frr-adopted")


def is_installed() -> bool:
    return shutil.which("vtysh") is not None and DAEMONS.exists()


def is_owned() -> bool:
    return OWNER.exists()


def was_adopted() -> bool:
    return is_owned() and bool(_owner()["adopted"])


def _owner() -> Json:
    return stored.parse(system.read(OWNER), OWNER_FORMAT, str(OWNER), "Restore it: it says whether FRR may be purged.")


def revision(path: Path = parts.BASE) -> int:
    """Counts the base parts that this host has had. Unlike a hash it tells nothing about passwords."""
    found = re.search(r"^! revision (\d+)$", system.read(path), re.MULTILINE)
    return int(found[1]) if found else 0


def require_ours(adopt: bool) -> None:
    if _is_foreign() and not adopt:
        raise Failure(
            f"FRR on this host was not installed by this role ({parts.CONFIG.parent} exists). Set frr_adopt: true to "
            f"copy that folder to {BACKUP}, replace the configuration and restart FRR."
        )


def require_none() -> None:
    if _is_foreign():
        raise Failure("FRR on this host was not installed by this role, so the role does not remove it.")


def _is_foreign() -> bool:
    return not is_owned() and (parts.CONFIG.exists() or DAEMONS.exists())


def claim() -> None:
    """Comes before the package, so that an interrupted installation is still ours."""
    record = {"format": OWNER_FORMAT, "adopted": _is_foreign()}
    parts.HOME.parent.mkdir(exist_ok=True)
    parts.HOME.mkdir(0o700, exist_ok=True)
    if record["adopted"]:
        record.update(active=vtysh.is_active(), enabled=vtysh.is_enabled())
        BACKUP.mkdir(0o700, exist_ok=True)
        _copy(parts.CONFIG.parent, BACKUP / "frr")
    system.write(OWNER, json.dumps(record))


def _copy(source: Path, target: Path) -> None:
    ok, output = system.run("cp", "--archive", "--no-target-directory", str(source), str(target))
    if not ok:
        raise Failure(f"Could not copy {source} to {target}: {output.strip()}")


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


@dataclass(frozen=True)
class Plan:
    base: Tree
    wanted: Tree
    running: Tree
    text_before: str
    daemons_before: str
    restart: str  # the reason, if a reload will not do
    changes: list[str]

    @property
    def text(self) -> str:
        return parts.text_of(self.wanted)


def plan(base: Tree) -> Plan:
    wanted = parts.joined(base, parts.read(parts.AGENT))
    daemons = vtysh.daemons() if is_installed() else set()
    running = vtysh.running() if daemons else {}
    needed = needed_daemons(wanted)
    restart = ""
    if not revision():
        restart = "first configuration"
    elif not daemons >= {"zebra", *needed}:
        restart = f"start {' and '.join(sorted({'zebra', *needed} - daemons))}"
    elif parts.default_router(running) not in (None, parts.default_router(wanted)):
        restart = "new AS number"
    text, daemons_text = system.read(parts.CONFIG), system.read(DAEMONS)
    changes = [f"restart FRR ({restart})"] if restart else tree.differences(tree.managed(running), tree.managed(wanted))
    if text != parts.text_of(wanted) or tree.render(parts.read(parts.BASE)) != tree.render(base):
        changes.append(f"write {parts.CONFIG}")
    if with_daemons(daemons_text, needed) != daemons_text:
        changes.append(f"write {DAEMONS}")
    if not vtysh.is_enabled():
        changes.append("enable frr.service")
    if firewall.differs(base):
        changes.append("let the peers through firewalld")
    return Plan(base, wanted, running, text, daemons_text, restart, changes)


def preview(base: Tree) -> Plan:
    step = plan(base)
    if step.changes and is_installed():
        vtysh.check(step.text)
    return step


def load(base: Tree, number: int | None = None) -> Plan:
    """If FRR does not take the new part, it gets back what it had. `number` is given for an earlier revision."""
    with parts.locked():
        step = preview(base)
        if not step.changes:
            return step
        firewall.open_for(base)
        try:
            _activate(step, step.text, with_daemons(step.daemons_before, needed_daemons(step.wanted)))
            vtysh.converge(step.wanted, vtysh.running() if step.restart else step.running)
        except Failure as error:
            raise Failure(f"{error}. {_undo(step)}") from None
        first = not revision()
        if tree.render(parts.read(parts.BASE)) != tree.render(base):
            system.write(PREVIOUS, system.read(parts.BASE))
            parts.write(parts.BASE, base, f"! revision {number or revision() + 1}\n")
        if not vtysh.is_enabled():
            vtysh.systemctl("enable")
    if first:
        # The agent's sandbox lets it write only to those of FRR's folders that existed when it started.
        system.run("systemctl", "try-restart", "nodesmith-agent.service")
    return step


def _activate(step: Plan, text: str, daemons: str) -> None:
    parts.save(text)
    system.write(DAEMONS, daemons, 0o640, "frr")
    if step.restart:
        vtysh.systemctl("restart")


def _undo(step: Plan) -> str:
    try:
        firewall.open_for(parts.read(parts.BASE))
        _activate(step, step.text_before, step.daemons_before)
        if not step.restart:
            vtysh.converge(step.running, vtysh.running())
    except Failure as error:
        return f"Going back failed too: {error}"
    return "The earlier configuration is active again."


def earlier(number: int) -> Tree:
    """The base part of that revision, which is the present one or the one before."""
    for path in (parts.BASE, PREVIOUS):
        if revision(path) == number:
            return parts.read(path)
    raise Failure(
        f"Revision {number} of FRR's base configuration is no longer kept; set the variables and run the role"
    )


def require_unused() -> None:
    if parts.read(parts.AGENT):
        raise Failure("The host agent still has networks in FRR. Remove it first, with host_agent_state: absent.")


def release() -> None:
    """An adopted FRR gets its files and its service state back. The role purges any other before it calls this."""
    record = _owner()
    if record["adopted"]:
        parts.CONFIG.unlink(missing_ok=True)
        _copy(BACKUP / "frr", parts.CONFIG.parent)
        vtysh.systemctl("restart" if record["active"] else "stop")
        vtysh.systemctl("enable" if record["enabled"] else "disable")
    elif is_installed():
        raise Failure("The package frr is still installed; the role nodesmith.kube.frr removes it first.")
    else:
        # dnf keeps changed files, passwords and all, as *.rpmsave.
        shutil.rmtree(parts.CONFIG.parent, ignore_errors=True)
    firewall.open_for({})
    shutil.rmtree(parts.HOME)
    shutil.rmtree(BACKUP, ignore_errors=True)
