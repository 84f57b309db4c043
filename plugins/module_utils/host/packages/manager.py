"""The host's package manager."""

from __future__ import annotations

from ..machine import Machine
from ..system import package_manager
from .apt import Apt
from .base import DOWNLOADS, Packages
from .dnf import Dnf


def packages_of(machine: Machine, folder: str = DOWNLOADS) -> Packages | None:
    """Return the host's package manager, or None on a system that is not supported."""
    kind = {"apt": Apt, "dnf": Dnf}.get(package_manager(machine))
    return kind(machine, folder) if kind else None
