"""What the lab needs from the machine that it runs on."""

from __future__ import annotations

import fcntl
import os
import platform
import shutil
import sys
from collections.abc import Sequence

from .process import DOWNLOAD_SECONDS, LabError, run

PACKAGES = [
    "apt-utils",
    "debian-archive-keyring",
    "iproute2",
    "mmdebstrap",
    "mount",
    "openssh-client",
    "systemd-container",
    "util-linux",
]


def check() -> None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64") or not shutil.which("apt-get"):
        raise LabError(
            "The lab needs Debian or Ubuntu on x86-64, as it builds its nodes with apt and boots them with "
            "systemd-nspawn. Run it in a virtual machine with Debian 12 or newer."
        )
    if os.geteuid() != 0:
        raise LabError(
            "The lab needs root to create namespaces, mounts and cgroups. Run the same command with sudo. "
            "The unit and API tests need no root."
        )


def install(packages: Sequence[str]) -> None:
    """Test processes take turns, since apt does not wait for another one's update of its lists."""
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _install_missing(packages)


def _install_missing(packages: Sequence[str]) -> None:
    listing = run("dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n", *packages, check=False)
    missing = [name for name in packages if f"{name} installed" not in listing.splitlines()]
    if missing:
        print(f"lab: installing {', '.join(missing)}", file=sys.stderr, flush=True)
        # An unrelated source may be broken; the next command decides.
        run("apt-get", "update", check=False, seconds=DOWNLOAD_SECONDS)
        environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        options = ["--yes", "--no-install-recommends", "--option=DPkg::Lock::Timeout=300"]
        run("apt-get", "install", *options, *missing, env=environment, seconds=DOWNLOAD_SECONDS)
