"""A machine that is a systemd-nspawn container."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from . import cgroups
from .layout import BRIDGE
from .machine import Machine
from .process import LabError, run

REBOOT = 133  # how systemd-nspawn --keep-unit exits when the container asks for one
HOST_ONLY_CAPABILITIES = ["sys_module", "sys_time", "sys_rawio", "syslog", "audit_control"]
ROOT_ENVIRONMENT = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": "/root",
    "LANG": "C.UTF-8",
}
NSPAWN_SETTINGS = {
    "SYSTEMD_SECCOMP": "0",  # runc needs calls that the default filter forbids
    "SYSTEMD_NSPAWN_API_VFS_WRITABLE": "network",  # the rest of /proc/sys is the host's, and stays read-only
    "SYSTEMD_NSPAWN_TMPFS_TMP": "0",
    "SYSTEMD_NSPAWN_LOCK": "0",
}


class Container(Machine):
    def power(self) -> None:
        while self._boot() == REBOOT:
            pass

    def execute(self, command: str, check: bool, seconds: float | None = None) -> str:
        namespaces = ["--mount", "--uts", "--ipc", "--net", "--pid", "--cgroup", "--root", "--wd"]
        drop = ["setpriv", f"--bounding-set={','.join(f'-{name}' for name in HOST_ONLY_CAPABILITIES)}"]
        enter = ["nsenter", "--no-fork", f"--target={self._init()}", *namespaces]
        # A shell is the parent, since nsenter stops when its child does. A shutdown stops every process for a moment,
        # and would then wait for ever for the stopped nsenter to reap that child.
        shell = ["sh", "-c", 'sh -c "$1"; exit $?', "sh", command]
        return run(*drop, *enter, *shell, check=check, env=ROOT_ENVIRONMENT, seconds=seconds or self.command_seconds)

    def _boot(self) -> int:
        """Every boot gets a new network namespace, so links and routes are lost as on a real machine."""
        machine = self.identity
        nspawn = [
            "systemd-nspawn",
            "--boot",
            f"--directory={self.root}",
            f"--machine={machine.name}",
            "--register=no",
            "--keep-unit",
            "--settings=no",
            "--link-journal=no",
            "--resolv-conf=off",
            "--timezone=off",
            "--console=read-only",
            "--network-namespace-path=/proc/self/ns/net",
            "--capability=all",
            f"--drop-capability={','.join(f'CAP_{name.upper()}' for name in HOST_ONLY_CAPABILITIES)}",
            "SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1",  # without it Debian 13 will not boot on a cgroup v1 host
        ]
        try:
            script = [
                *(f"echo $$ >{shlex.quote(str(members))}" for members in cgroups.create(machine.name)),
                "mount --types=tmpfs tmpfs /run",  # systemd-nspawn leaves files there
                f"ip link add eth0 address {machine.mac} type veth peer name {machine.port} netns {os.getpid()}",
                f"nsenter --target={os.getpid()} --net ip link set {machine.port} master {BRIDGE} up",
                f"exec {shlex.join(nspawn)}",
            ]
            return subprocess.call(
                ["unshare", "--net", "--mount", "--propagation=slave", "sh", "-ec", "\n".join(script)],
                stdout=sys.stderr,
                env={**ROOT_ENVIRONMENT, **NSPAWN_SETTINGS},
            )
        finally:
            cgroups.remove(machine.name)
            run("ip", "link", "delete", machine.port, check=False)

    def _init(self) -> int:
        """The container's first process: PID 1 one namespace down, with the machine's files as its root."""
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):  # it ended meanwhile
                if f"NSpid:\t{process.name}\t1\n" in (process / "status").read_text() and self.root.samefile(
                    process / "root"
                ):
                    return int(process.name)
        raise LabError(f"{self.identity.name} is not running.")
