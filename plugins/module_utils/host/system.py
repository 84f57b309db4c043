"""Which operating systems the roles support."""

from __future__ import annotations

import os
import re

from ..errors import Failure
from .machine import Machine


def os_release(machine: Machine) -> dict[str, str]:
    return dict(re.findall(r"""^(\w+)=["']?(.*?)["']?\s*$""", machine.text("/etc/os-release"), re.MULTILINE))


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
