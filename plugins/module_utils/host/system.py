"""Which operating systems the roles support."""

from __future__ import annotations

import os
import re

from ..errors import Failure
from .machine import Machine

HOME = "/var/lib/nodesmith"
LEAST_FREE_BYTES, LEAST_FREE_FILES = 4 << 20, 50


def os_release(machine: Machine) -> dict[str, str]:
    return dict(re.findall(r"""^(\w+)=["']?(.*?)["']?\s*$""", machine.text("/etc/os-release"), re.MULTILINE))


def boot_id(machine: Machine) -> str:
    return machine.text("/proc/sys/kernel/random/boot_id").strip()


def package_manager(machine: Machine) -> str:
    """apt or dnf; empty on a system that is not supported."""
    release = os_release(machine)
    family = {release.get("ID"), *release.get("ID_LIKE", "").split()}
    if family & {"debian", "ubuntu"}:
        return "apt"
    return "dnf" if family & {"rhel", "ol"} and release.get("VERSION_ID", "").partition(".")[0] == "9" else ""


def system_problems(machine: Machine) -> list[str]:
    name = os_release(machine).get("PRETTY_NAME", "this system")
    return [] if package_manager(machine) else [f"{name} is not Debian, Ubuntu or of the RHEL 9 family"]


def disk_of(machine: Machine, folder: str) -> os.statvfs_result:
    """Also of a folder that is still to be made."""
    path = machine.path(folder)
    return os.statvfs(next(one for one in (path, *path.parents) if one.exists()))


def room_problems(machine: Machine, *folders: str) -> list[str]:
    """For a preflight, also of the folder in which a change keeps its way back."""
    problems = []
    for folder in (HOME, *folders):
        disk = disk_of(machine, folder)
        if (free := disk.f_bfree * disk.f_frsize) < LEAST_FREE_BYTES or (
            disk.f_files and disk.f_ffree < LEAST_FREE_FILES
        ):
            problems.append(f"the disk of {folder} is full ({free >> 10} KiB and {disk.f_ffree} inodes are free)")
    return problems


def require_room(machine: Machine, *folders: str) -> None:
    if problems := room_problems(machine, *folders):
        raise Failure(f"This host cannot be changed: {'; '.join(problems)}. Make room, and run again.")


def require_root() -> None:
    if os.geteuid() != 0:
        raise Failure("This task needs root on the host; set `become: true` or `ansible_become`.")


def require_supported(machine: Machine) -> str:
    """For a module that a play may call by itself. Returns the package manager."""
    if not (manager := package_manager(machine)):
        name = os_release(machine).get("PRETTY_NAME", "an unknown system")
        raise Failure(f"This host runs {name}; Debian, Ubuntu and the RHEL 9 family are supported. Leave the host out.")
    require_root()
    return manager
