"""Which kernel gets a trial boot, and the course of that trial. `patch` and `reboot` share it."""

from __future__ import annotations

import re
import time
from collections.abc import Collection

from ..errors import Failure
from ..host import boot
from ..host.machine import Machine
from ..host.packages.base import Packages
from ..host.undo import Undo

SHUTDOWN_SECONDS = 3600
NO_FLAVOUR = ("deb", "bpo", "rc")  # these words come and go within one flavour


def successors(running: str, known: Collection[str], fresh: Collection[str]) -> list[str]:
    """Return those of the fresh kernels that follow the running one. The known ones were there before.

    A host may keep another flavour beside its own, such as UEK beside Red Hat's kernel, or Ubuntu's 6.14 beside its
    6.8. An update of that one is not booted.
    """
    related = [kernel for kernel in fresh if _flavour(kernel) == _flavour(running)]
    if same_series := [kernel for kernel in related if _series(kernel) == _series(running)]:
        return same_series
    latest = max(_series(kernel) for kernel in (running, *known) if _flavour(kernel) == _flavour(running))
    if latest == _series(running):
        later = [kernel for kernel in related if _series(kernel) > latest]
        if later:
            return later
    flavours = {_flavour(kernel) for kernel in (running, *known)}
    return [kernel for kernel in fresh if _flavour(kernel) not in flavours]


def _flavour(kernel: str) -> tuple[str, ...]:
    return tuple(word for word in re.findall(r"[a-z]+", kernel) if word not in NO_FLAVOUR)


def _series(kernel: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", kernel)[:2]))


def untried(machine: Machine, packages: Packages, installed: Collection[str] = ()) -> str:
    """The kernel that the next boot is for, unless that is the running one. A patch has just `installed` some."""
    running, present = boot.running(machine), boot.kernels(machine)
    pending = {kernel for kernel in boot.installed_since_boot(machine) if packages.is_newer(kernel, running)}
    fresh = (pending | set(installed)) - {running}
    if found := successors(running, present - fresh, fresh):
        return packages.newest(found)
    default = boot.grub_of(machine).default()
    return default if default in present - {running} else ""


class KernelTrial:
    """It keeps `old_kernel` and `new_kernel` in the notes of a subject's record."""

    def __init__(self, machine: Machine, undo: Undo) -> None:
        self._machine, self._undo, self._grub = machine, undo, boot.grub_of(machine)

    @property
    def old(self) -> str:
        """Empty if there is no trial."""
        return self._undo.notes.get("old_kernel", "")

    @property
    def new(self) -> str:
        notes = self._undo.notes
        if self.old and "new_kernel" not in notes:  # the first release noted only which kernels there were
            return max(boot.kernels(self._machine) - set(notes["kernels"]), default="")
        return notes.get("new_kernel", "")

    @property
    def is_due(self) -> bool:
        return bool(self.new) and boot.running(self._machine) != self.new

    def begin(self, new: str) -> None:
        """The running kernel stays the default from here on. `new` is empty while it is still to be installed."""
        self._undo.note(old_kernel=self.old or boot.running(self._machine), new_kernel=new)
        self._grub.pin(self.old)

    def boot_once(self) -> None:
        if self.is_due:
            self._grub.boot_once(self.new, self.old)

    def verify(self) -> None:
        if self.is_due:
            running = boot.running(self._machine)
            raise Failure(f"The kernel {self.new} has failed its trial: the host is back on {running}.")

    def commit(self) -> None:
        if self.old:
            self._grub.release(self.new or self.old)

    def step_back(self) -> bool:
        """Have the next boot take the old kernel. Returns whether the host has left that one."""
        if self.old:
            self._grub.fall_back(self.old)
        return bool(self.old) and boot.running(self._machine) != self.old

    def step_back_alone(self) -> None:
        if self.step_back():
            self._machine.must(["systemctl", "reboot"])
            time.sleep(SHUTDOWN_SECONDS)  # the undoing goes on after the boot

    def require_old(self) -> None:
        if self.old and boot.running(self._machine) != self.old:
            raise Failure(f"The host has not come back on its earlier kernel {self.old}.")

    def give_up(self) -> None:
        if self.old:
            self._grub.release(self.old)
