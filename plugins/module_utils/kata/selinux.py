"""container-selinux labels Kata's programs by their path under /opt/kata, which here is only a link."""

from __future__ import annotations

from pathlib import Path

from ..host.machine import Machine
from .releases import RELEASES

TYPE = "container_runtime_exec_t"
PROGRAMS = f"{RELEASES}/[^/]+/(bin|libexec|runtime-rs/bin)(/.*)?"


def label(machine: Machine, release: Path) -> None:
    """By a rule in the policy, so that a relabel keeps it. Without container-selinux the default labels will do."""
    if not machine.selinux:
        return
    if TYPE in machine.run(["matchpathcon", "/usr/bin/containerd"])[1] and not _has_rule(machine):
        remedy = f"Kata's programs need the SELinux type {TYPE}. semanage is in policycoreutils-python-utils."
        machine.must(["semanage", "fcontext", "--add", "--type", TYPE, PROGRAMS], remedy)
    machine.must(["restorecon", "-RF", str(release)])


def forget(machine: Machine) -> None:
    if machine.selinux and _has_rule(machine):
        machine.must(["semanage", "fcontext", "--delete", PROGRAMS])


def _has_rule(machine: Machine) -> bool:
    return PROGRAMS in machine.run(["semanage", "fcontext", "--list", "--locallist"])[1]
