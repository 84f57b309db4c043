"""Which operating systems the roles support."""

from __future__ import annotations

import os
import re

from ..errors import Failure
from .machine import Machine

HOME = "/var/lib/nodesmith"
MIN_FREE_BYTES = 4 << 20
MIN_FREE_INODES = 50


def os_release(machine: Machine) -> dict[str, str]:
    return dict(re.findall(r"""^(\w+)=["']?(.*?)["']?\s*$""", machine.text("/etc/os-release"), re.MULTILINE))


def boot_id(machine: Machine) -> str:
    return machine.text("/proc/sys/kernel/random/boot_id").strip()


def package_manager(machine: Machine) -> str:
    """Return apt or dnf, or an empty string on a system that is not supported."""
    release = os_release(machine)
    family = {release.get("ID"), *release.get("ID_LIKE", "").split()}
    if family & {"debian", "ubuntu"}:
        return "apt"
    major_version = release.get("VERSION_ID", "").partition(".")[0]
    if family & {"rhel", "ol"} and major_version == "9":
        return "dnf"
    return ""


def system_problems(machine: Machine) -> list[str]:
    if package_manager(machine):
        return []
    name = os_release(machine).get("PRETTY_NAME", "this system")
    return [f"{name} is not Debian, Ubuntu or of the RHEL 9 family"]


def disk_of(machine: Machine, folder: str) -> os.statvfs_result:
    """Return the figures of the file system that has this folder, or that will have it once it is made."""
    path = machine.path(folder)
    nearest = next(candidate for candidate in (path, *path.parents) if candidate.exists())
    return os.statvfs(nearest)


def room_problems(machine: Machine, *folders: str) -> list[str]:
    """Return which of these folders are on a full disk. The folder of the undo records is always checked too."""
    problems = []
    for folder in (HOME, *folders):
        disk = disk_of(machine, folder)
        free = disk.f_bfree * disk.f_frsize
        # Some file systems do not count inodes, and report a total of 0.
        lacks_inodes = disk.f_files > 0 and disk.f_ffree < MIN_FREE_INODES
        if free < MIN_FREE_BYTES or lacks_inodes:
            problems.append(f"the disk of {folder} is full ({free >> 10} KiB and {disk.f_ffree} inodes are free)")
    return problems


def require_room(machine: Machine, *folders: str) -> None:
    if problems := room_problems(machine, *folders):
        raise Failure(f"This host cannot be changed: {'; '.join(problems)}. Make room, and run again.")


def require_root() -> None:
    if os.geteuid() != 0:
        raise Failure("This task needs root on the host; set `become: true` or `ansible_become`.")


def require_supported(machine: Machine) -> str:
    """Refuse a system that is not supported, or a user other than root. Return the package manager."""
    manager = package_manager(machine)
    if not manager:
        name = os_release(machine).get("PRETTY_NAME", "an unknown system")
        raise Failure(f"This host runs {name}; Debian, Ubuntu and the RHEL 9 family are supported. Leave the host out.")
    require_root()
    return manager
