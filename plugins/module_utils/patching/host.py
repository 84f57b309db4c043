"""A host's updates. Their way back is the toolkit's record, with the old packages beside it."""

from __future__ import annotations

import platform
import time
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from ..errors import Failure, listing
from ..host import boot
from ..host.packages.base import Packages, Versions
from ..host.packages.manager import packages_of
from ..host.recorded import Recorded
from ..host.system import HOME, boot_id, os_release, require_room, require_supported
from ..host.undo_record import COMMITTED
from ..schema import Json

SHUTDOWN_SECONDS = 3600


class Patching(Recorded):
    name = "patch"
    downloads = f"{HOME}/patch"

    @cached_property
    def _packages(self) -> Packages:
        require_supported(self.machine)
        return packages_of(self.machine, self.downloads) or Packages(self.machine)

    def offer(self, security: bool) -> Json:
        machine, packages, release = self.machine, self._packages, os_release(self.machine)
        require_room(machine)
        packages.refresh()
        installed = self._newest()
        return {
            "system": f"{release.get('ID')} {release.get('VERSION_ID')} {platform.machine()}",
            "installed": installed,
            "names": {package: packages.name(package) for package in installed},
            "held": sorted(name for name, entry in packages.read().items() if entry["held"]),
            "updates": packages.candidates(security),
            "kernel": boot.running(machine),
            "trial_obstacle": boot.grub_of(machine).obstacle(),
            "reboot_reasons": boot.reboot_reasons(machine),
            "unfinished": self.unfinished,
            "owes_reboot": self.unfinished and "owes_reboot" in self.undo.notes,
        }

    def boot_state(self) -> Json:
        return {"boot": boot_id(self.machine), "reasons": boot.reboot_reasons(self.machine)}

    def ahead(self, versions: Versions) -> Json:
        """Those of which the host has a newer one."""
        installed = self._newest()
        return {"ahead": [it for it, version in versions.items() if self._packages.is_newer(installed[it], version)]}

    def bring(self, wanted: Versions, fixed: Versions) -> Json:
        packages, installed = self._packages, self._newest()
        obtainable = dict(packages.obtainable(wanted.items()))
        if gone := [f"{package} {version}" for package, version in wanted.items() if package not in obtainable]:
            raise Failure(f"No repository has {listing(gone)}. Correct that, or begin anew with patch_refresh=true.")
        versions = packages.simulate(wanted, (), wanted).versions if wanted else {}
        if newer := {it: fixed[it] for it, version in versions.items() if fixed.get(it, version) != version}:
            versions = packages.simulate({**wanted, **newer}, (), wanted).versions
        old = {package: installed[package] for package in versions if package in installed}
        lost = old.keys() - dict(packages.obtainable(old.items())).keys()
        return {"versions": versions, "names": {it: packages.name(it) for it in versions}, "lost": sorted(lost)}

    def download(self, versions: Versions) -> Json:
        packages, installed = self._packages, self._newest()
        self.stage()
        packages.download(versions.items())
        old = {package: installed[package] for package in versions if package in installed}
        packages.download(packages.obtainable(old.items()))
        return {}

    def activate(self, paths: Sequence[str] = (), **work: Any) -> Json:
        """A further try may find the packages installed, and still owe the reboot."""
        machine, versions, grub = self.machine, work["versions"], boot.grub_of(self.machine)
        super().activate(paths)
        notes = self.undo.notes
        self.undo.note(versions={**notes.get("versions", {}), **versions})
        if work["reboots"]:
            self.undo.note(
                owes_reboot=boot_id(machine), only_kernel=notes.get("only_kernel", True) and work["only_kernel"]
            )
        if work["trial"] and "old_kernel" not in notes:
            self.undo.note(old_kernel=boot.running(machine), kernels=sorted(boot.kernels(machine)))
        if "old_kernel" in notes:
            grub.pin(notes["old_kernel"])
        if versions and (found := self._packages.rehearse(versions.items(), ()).versions) != versions:
            raise Failure(f"The packages have changed since the plan: now it would install {listing(found)}.")
        brought = versions.keys() - self._newest().keys()
        marks = {name: entry for name, entry in self._packages.read().items() if name in versions}
        if versions:
            self._packages.change(versions.items(), ())
        self._packages.mark({**marks, **{name: {"automatic": True} for name in brought}})
        reboots = notes.get("owes_reboot") == boot_id(machine)
        if new := self._new_kernel():
            reboots = reboots or boot.running(machine) != new
            if reboots:
                grub.boot_once(new, notes["old_kernel"])
        self.seal()
        return {"reboot": reboots}

    def verify(self) -> Json:
        installed, notes, new = self._newest(), self.undo.notes, self._new_kernel()
        if new and boot.running(self.machine) != new:
            raise Failure(f"The kernel {new} has failed its trial: the host is back on {boot.running(self.machine)}.")
        if other := [it for it, version in notes.get("versions", {}).items() if installed.get(it) != version]:
            raise Failure(f"{listing(other)} does not have the version that was installed.")
        if notes.get("owes_reboot") == boot_id(self.machine):
            raise Failure("The host has not rebooted since its updates.")
        return {}

    def commit(self) -> Json:
        if new := self._new_kernel():
            boot.grub_of(self.machine).release(new)
        altered = self.undo.notes.get("altered", {}).get("packages", {})
        self._packages.keep_only({(name, it) for name, (old, _new) in altered.items() if old for it in old["versions"]})
        return {}

    def leave_kernel(self) -> Json:
        """Before the undoing, which removes the new kernel."""
        old = self.undo.notes.get("old_kernel")
        if old:
            boot.grub_of(self.machine).fall_back(old)
        return {"reboot": bool(old and boot.running(self.machine) != old)}

    def step_back(self, of: Json) -> Json:
        return self.leave_kernel() if self.can_undo(of) else {"reboot": False}

    def restore(self) -> Json:
        notes = self.undo.notes
        old, owed = notes.get("old_kernel"), notes.get("owes_reboot")
        if old and boot.running(self.machine) != old:
            raise Failure(f"The host has not come back on its earlier kernel {old}.")
        super().restore()
        if old:
            boot.grub_of(self.machine).release(old)
        self.machine.remove(self.downloads)
        booted_with_them = owed and owed != boot_id(self.machine)
        return {"reboot": bool(booted_with_them and not (old and notes["only_kernel"]))}

    def undo_alone(self, **work: Any) -> None:
        if self.undo.record and self.undo.record.phase != COMMITTED and self.leave_kernel()["reboot"]:
            self.machine.must(["systemctl", "reboot"])
            time.sleep(SHUTDOWN_SECONDS)  # the trial goes on after the boot
        super().undo_alone(**work)

    def _newest(self) -> Versions:
        return {package: self._packages.newest(found) for package, found in self._packages.installed().items()}

    def _new_kernel(self) -> str:
        notes = self.undo.notes
        return max(boot.kernels(self.machine) - set(notes["kernels"]), default="") if "kernels" in notes else ""
