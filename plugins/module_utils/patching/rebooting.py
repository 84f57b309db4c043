"""A host's reboot. Only one that tries a new kernel has a record, and a way back."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from ..host import boot
from ..host.packages.manager import packages_of
from ..host.subject import Subject
from ..host.system import boot_id
from ..host.undo_record import COMMITTED
from ..schema import Json
from .kernels import KernelTrial, untried


class Rebooting(Subject):
    name = "reboot"

    @cached_property
    def _trial(self) -> KernelTrial:
        return KernelTrial(self.machine, self.undo)

    def inspect(self) -> Json:
        machine, packages = self.machine, packages_of(self.machine)
        obstacle = boot.grub_of(machine).obstacle() if packages else "its system is not supported"
        if self._is_open:  # the default is the old kernel for as long as the trial lasts
            kernel, obstacle = self._trial.new, ""
        elif packages and not obstacle:
            kernel = untried(machine, packages)
        else:
            kernel = " or ".join(sorted(boot.installed_since_boot(machine)))
        return {
            "boot": boot_id(machine),
            "reasons": boot.reboot_reasons(machine),
            "kernel": kernel,
            "trial_obstacle": obstacle,
            "unfinished": self.unfinished,
        }

    def activate(self, **work: Any) -> Json:
        self._trial.begin(work["kernel"])
        self._trial.boot_once()
        return {}

    def verify(self, **work: Any) -> Json:
        """A record that is committed is of an earlier reboot."""
        if self._is_open:
            self._trial.verify()
        return {"boot": boot_id(self.machine)}

    def finish(self, of: Json) -> Json:
        return self._take("commit", of) if self.can_undo(of) else {}

    def commit(self, **work: Any) -> Json:
        self._trial.commit()
        return {}

    def step_back(self, of: Json) -> Json:
        """A host that has gone back by itself has no record any more, and runs the kernel that it had."""
        has_trial = self.can_undo(of)
        return {"reboot": has_trial and self._trial.step_back(), "has_trial": has_trial, "boot": boot_id(self.machine)}

    def restore(self, **work: Any) -> Json:
        self._trial.require_old()
        self._trial.give_up()
        left = f"The kernel {self._trial.new} stays installed, and {self._trial.old} is now GRUB's default."
        return {"notes": [left], "is_whole": False}

    def undo_alone(self, **work: Any) -> Json:
        if self._is_open:
            self._trial.step_back_alone()
        return super().undo_alone(**work)

    @property
    def _is_open(self) -> bool:
        return bool(self.undo.record and self.undo.record.phase != COMMITTED)
