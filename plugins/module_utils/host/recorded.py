"""A change that has no way back of its own. The host is read before it and after it, and what differs is put back."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ..errors import Failure
from ..schema import Json
from . import sessions, trial
from .kubelet import Kubelet
from .machine import DiskFull
from .state.aspect import Aspect, changed_since
from .state.files import USUAL, Files
from .state.firewall import Firewall
from .state.sysctls import Sysctls
from .state.units import Units
from .state.versions import Versions
from .subject import Subject
from .system import boot_id, disk_of, require_root
from .systemd import daemon_reload
from .undo_record import COMMITTED, HOME, Shelf

PUT_BACK = "put_back"
CNI_FOLDER, RUNTIMES = "/etc/cni/net.d", ("containerd.service", "crio.service")


class Recorded(Subject):
    """Its notes have `before`, the whole host, until `seal` has replaced that with `altered`."""

    downloads = ""  # a folder with old packages

    def take(self, step: str, change: Json | None = None, role: str = "", **work: Any) -> Json:
        if role:
            self.name = f"role-{role}"
        return super().take(step, change, **work)

    def stage(self, paths: Sequence[str] = ()) -> Json:
        require_root()
        size, disk = Files(self.machine, self._paths(paths)).size(), disk_of(self.machine, HOME)
        if disk.f_bfree * disk.f_frsize < 2 * size:
            raise Failure(f"The disk of {HOME} lacks {(2 * size >> 20) + 1} MiB for the way back. Make room.")
        return {}

    def activate(self, paths: Sequence[str] = ()) -> Json:
        """A further try keeps what the earlier ones have found, unless someone has changed that since."""
        self.stage(paths)
        self.seal()
        self._prune()
        earlier = self.undo.notes
        paths = sorted({*self._paths(paths), *earlier.get("paths", ())})
        aspects, began = self._aspects(paths), time.time()
        before = {name: aspect.read() for name, aspect in aspects.items()}
        for name, altered in earlier.get("altered", {}).items():
            theirs = changed_since(altered, before[name]) if name in ("files", "packages") else ()
            before[name].update({key: old for key, (old, _new) in altered.items() if key not in theirs})
            before[name] = {key: value for key, value in before[name].items() if value is not None}
        copies = self._files(paths).copy(before["files"])
        now = {"began": began, "boot": boot_id(self.machine), "caller": sessions.caller(self.machine)}
        self.undo.attach(PUT_BACK, copies, paths=paths, before=before, **now)
        return {}

    def seal(self) -> Json:
        """Once the change is made. What happens later is someone else's doing."""
        notes = self.undo.notes
        if before := notes.get("before"):
            aspects, rebooted = self._aspects(notes["paths"]), notes["boot"] != boot_id(self.machine)
            altered = {name: aspect.compare(before[name], aspect.read()) for name, aspect in aspects.items()}
            reloaded = Units(self.machine).reloaded(notes["began"])
            self.undo.attach(
                PUT_BACK,
                self._files(notes["paths"]).copy({name: old for name, (old, _new) in altered["files"].items()}),
                before=None,
                altered={**altered, "units": {} if rebooted else altered["units"]},
                ran=sorted(before["units"]),
                reloaded=sorted({*notes.get("reloaded", ()), *reloaded}),
                rebooted=rebooted or notes.get("rebooted", False),
            )
        return {"given_up": self.machine.path(trial.GIVEN_UP).exists()}

    def restore(self) -> Json:
        with suppress(DiskFull):  # what it has found is in memory all the same
            self.seal()
        reboot = self.undo.notes.get("rebooted", False)
        self.undo.replay()
        return {"reboot": reboot}

    def put_back(self) -> None:
        machine, notes = self.machine, self.undo.notes
        altered, files, units = notes["altered"], self._files(notes["paths"]), Units(machine)
        versions = Versions(machine, self.downloads)
        files.decide(altered["files"])
        problems = units.stop_new(altered["units"])
        Firewall(machine).put_back(altered["firewall"])  # the packages may need the network
        # dpkg must still find a package's user. But if that fails, the change may have broken the sources.
        if versions.put_back(altered["packages"]):
            files.put_back(altered["files"])
            problems += versions.put_back(altered["packages"])
        problems += files.put_back(altered["files"])
        problems += Sysctls(machine).put_back(altered["sysctls"]) + Firewall(machine).put_back(altered["firewall"])
        daemon_reload(machine)
        deaf = RUNTIMES if CNI_FOLDER in altered["files"] else ()  # their watch has ended with that folder
        problems += units.revive(altered["units"], notes["ran"], notes["reloaded"], deaf)
        if problems:
            raise Failure(
                f"{' '.join(problems)} The rest is as before. The earlier files are in the zip archive in "
                f"{HOME}/{self.name}. To accept the host as it is, remove that folder."
            )

    def undo_alone(self, **work: Any) -> None:
        if self.undo.record and self.undo.record.phase != COMMITTED:
            if self.undo.notes.get("before") and self.undo.notes.get("caller"):  # a task may still be on its way
                sessions.hang_up(self.machine, *self.undo.notes["caller"])
            reboot = self.restore()["reboot"]
            self.undo.forget()
            if reboot:  # in a while, so that the trial can note its end
                soon = ["systemd-run", "--on-active=10", "--timer-property=AccuracySec=1"]
                self.machine.must([*soon, "systemctl", "reboot"])

    def _prune(self) -> None:
        """A node's journal has only its latest change, so nothing can ask for the records of earlier ones."""
        for name in {folder.name for folder in self.machine.path(HOME).glob("role-*")} - {self.name}:
            with suppress(Failure):
                record = (shelf := Shelf(self.machine, name)).load()
                if (
                    record
                    and self.undo.record
                    and record.phase == COMMITTED
                    and record.change.id != self.undo.record.change.id
                ):
                    shelf.save(None)

    def _paths(self, more: Sequence[str]) -> list[str]:
        kubelet = Kubelet(self.machine)
        own = (kubelet.flag(name) for name in ("--config", "--config-dir"))
        return list(dict.fromkeys([*USUAL, *(path.rstrip("/") for path in own if path.startswith("/")), *more]))

    def _files(self, paths: Sequence[str]) -> Files:
        return Files(self.machine, paths, self.undo.attached(PUT_BACK))

    def _aspects(self, paths: Sequence[str]) -> dict[str, Aspect]:
        machine = self.machine
        kinds = {"units": Units, "sysctls": Sysctls, "firewall": Firewall, "packages": Versions}
        return {"files": Files(machine, paths), **{name: kind(machine) for name, kind in kinds.items()}}
