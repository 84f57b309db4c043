"""The role's work on a host: take FRR over, load the base part, and give FRR up. The role handles the package."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from .. import stored
from ..errors import Failure
from ..host.subject import Subject
from ..host.systemd import Unit
from ..schema import Json
from . import firewall, networkd, parts, vtysh
from .plan import DAEMONS, PREVIOUS, Plan, is_new, plan, require_installed, revision
from .tree import Tree

FOLDER = parts.CONFIG.parent
OWNER = parts.HOME / "owner.json"
OWNER_FORMAT = 1
BACKUP = Path("/var/lib/nodesmith/frr-adopted")


class Frr(Subject):
    name = "frr"

    def is_ours(self) -> bool:
        return self.machine.path(OWNER).exists()

    def is_foreign(self) -> bool:
        return not self.is_ours() and any(self.machine.path(name).exists() for name in (parts.CONFIG, DAEMONS))

    def owner(self) -> Json:
        remedy = "Restore it: it says whether FRR may be purged."
        return stored.parse(self.machine.text(OWNER), OWNER_FORMAT, str(OWNER), remedy)

    def claim(self) -> None:
        """Comes before the package, so that an interrupted installation is still ours."""
        record: Json = {"adopted": self.is_foreign()}
        self.machine.make_folder(parts.HOME, 0o700)
        if record["adopted"]:
            service = vtysh.service(self.machine)
            record.update(active=service.active, enabled=service.enabled)
            self.back_up(anew=True)
        self.machine.write(OWNER, stored.encode(record, OWNER_FORMAT), 0o600)

    def back_up(self, anew: bool = False) -> None:
        """In a rollback, a backup that a later adoption has made stands: the folder has our files again by then."""
        if anew or not self.machine.path(BACKUP / "frr").exists():
            self.machine.make_folder(BACKUP, 0o700)
            self._copy(FOLDER, BACKUP / "partial")
            self.machine.remove(BACKUP / "frr")
            self.machine.move(BACKUP / "partial", BACKUP / "frr")

    def activate(self, base: Tree | None, number: int | None = None) -> Json:
        """`number` is given for an earlier revision. Without a base, FRR is given up."""
        if base is None:
            self._release()
            return {}
        machine, last = self.machine, revision(self.machine)
        with machine.locked(parts.LOCK):
            step = plan(machine, base)
            for name in step.files:
                self.undo.keep(name, owner_given=True)
            if networkd.differs(machine, base):
                self.undo.write(networkd.DROP_IN, networkd.SETTINGS, 0o644)
            self._load(step)
            if is_new(machine, base):
                self.undo.write(PREVIOUS, machine.text(parts.BASE), 0o600)
                self.undo.write(parts.BASE, parts.encode(base, f"! revision {number or last + 1}\n"), 0o600)
        if not last:
            self._show_the_agent()
        return {}

    def verify(self, base: Tree | None, number: int | None = None) -> Json:
        """Loading has read the configuration back, and the role waits for the sessions."""
        if base is not None and not vtysh.service(self.machine).active:
            raise Failure("frr.service has stopped; see `journalctl -u frr`")
        return {}

    def restore(self) -> Json:
        """frr.conf is joined anew, since the agent's part may have changed meanwhile."""
        machine, removed = self.machine, self.undo.notes.get("removed")
        require_installed(machine)
        machine.make_folder(parts.HOME, 0o700)
        with machine.locked(parts.LOCK):
            self.undo.replay()
            if revision(machine):
                self._load(plan(machine, parts.read(machine, parts.BASE), "it was removed" if removed else ""))
            else:
                firewall.open_for(machine, {})
                vtysh.restart(machine)
        if removed:
            self._show_the_agent()
        return {}

    def keep_files(self) -> None:
        """Before the package goes, which takes its folder along."""
        self.undo.note(removed=True)
        for path in sorted(self.machine.path(FOLDER).rglob("*")):
            name = FOLDER / path.relative_to(self.machine.path(FOLDER))
            if path.is_symlink():
                self.undo.link(name, os.readlink(path))
            elif path.is_file():
                self.undo.keep(name, owner_given=True)
                with suppress(KeyError):  # by name: the package's user may come back with another number
                    self.undo.keep(name, owner=[path.owner(), path.group()])

    def _load(self, step: Plan) -> None:
        machine, service = self.machine, vtysh.service(self.machine)
        firewall.open_for(machine, step.base)
        for name, text in step.files.items():
            machine.write(name, text, 0o640, parts.USER)
        if step.restart:
            vtysh.restart(machine)
        vtysh.converge(machine, step.wanted, vtysh.running(machine) if step.restart else step.running)
        if not service.enabled:
            service.must("enable")

    def _release(self) -> None:
        """An adopted FRR gets its files and its service state back."""
        machine, owner, service = self.machine, self.owner(), vtysh.service(self.machine)
        self.keep_files()
        if owner["adopted"]:
            machine.remove(parts.CONFIG)
            self._copy(BACKUP / "frr", FOLDER)
            if owner["active"]:
                vtysh.restart(machine)
            else:
                service.stop()
            service.must("enable" if owner["enabled"] else "disable")
            self.undo.call("back_up")
        else:
            machine.remove(FOLDER)  # dnf keeps changed files, passwords and all, as *.rpmsave
        firewall.open_for(machine, {})
        for name in (networkd.DROP_IN, parts.AGENT, PREVIOUS, parts.BASE, OWNER):
            self.undo.write(name, None)
        machine.remove(parts.HOME)
        machine.remove(BACKUP)

    def _copy(self, source: Path, target: Path) -> None:
        source, target = self.machine.path(source), self.machine.path(target)
        self.machine.must(["cp", "--archive", "--no-target-directory", str(source), str(target)])
        self.machine.must(["sync", "--file-system", str(target)])

    def _show_the_agent(self) -> None:
        """Its sandbox lets it write only to those of FRR's folders that existed when it started."""
        Unit(self.machine, "nodesmith-agent.service").attempt("try-restart")
