"""What containers and virtual machines have in common."""

from __future__ import annotations

import fcntl
import os
import shutil
import signal
import socket
import subprocess
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path

from . import access, image
from .layout import Identity, Settings
from .process import COMMAND_SECONDS, LabError, is_locked, python_module, run, tail, wait_until
from .provision import provision


class Machine(ABC):
    """A handle with no state of its own, so any process in the lab can operate any machine."""

    boot_seconds = 180
    command_seconds = COMMAND_SECONDS

    def __init__(self, identity: Identity) -> None:
        self.identity = identity
        self.state = identity.folder / "state"  # what a reset throws away
        self.root = self.state / "root"
        self.console = identity.folder / "console.log"
        self._power = identity.folder / "power.pid"

    @abstractmethod
    def power(self) -> None:
        """Run the machine, through any reboots, until it powers off or an exception arrives."""

    @abstractmethod
    def execute(self, command: str, check: bool, seconds: float | None = None) -> str:
        """Run a shell command as root, without using the machine's network."""

    def layers(self) -> list[Path]:
        return image.layers(Settings.load().debian)

    def install(self) -> None:
        """Give a stopped machine pristine files."""
        self.uninstall()
        for name in ("root", "upper", "work"):
            (self.state / name).mkdir(parents=True)
        lower = ":".join(map(str, self.layers()))
        options = f"lowerdir={lower},upperdir={self.state}/upper,workdir={self.state}/work,volatile"
        run("mount", "--types=overlay", f"--options={options}", "overlay", self.root)
        for name in ("containerd", "kubelet"):  # containerd cannot put an overlay on an overlay
            (self.state / name).mkdir()
            (self.root / "var/lib" / name).mkdir(exist_ok=True)
            run("mount", "--bind", self.state / name, self.root / "var/lib" / name)
        provision(self.root, self.identity)

    def uninstall(self) -> None:
        if self.root.is_mount():
            run("umount", "--lazy", self.root)
        if self.state.exists():
            shutil.rmtree(self.state)

    @property
    def running(self) -> bool:
        return is_locked(self._power)

    def start(self) -> None:
        if self.running:
            return
        with self._power.open("w") as lock, self.console.open("ab") as console:
            fcntl.flock(lock, fcntl.LOCK_EX)
            # setsid forks, so the machine outlives its starter; it holds the lock as its standard output.
            subprocess.run(
                ["setsid", "--fork", *python_module("power"), self.identity.name],
                stdin=subprocess.DEVNULL,
                stdout=lock,
                stderr=console,
                check=True,
                timeout=COMMAND_SECONDS,
            )
        wait_until(lambda: self._power.read_text() or not self.running, f"{self.identity.name} to start", interval=0.05)

    def stop(self) -> None:
        """Pull the plug."""
        if self.running:
            with suppress(ProcessLookupError):
                os.kill(int(self._power.read_text()), signal.SIGTERM)
            wait_until(lambda: not self.running, f"{self.identity.name} to stop", log=self.console, interval=0.05)
        access.forget_connections(self.identity)

    def wait_for_ssh(self) -> None:
        wait_until(self._answers, f"SSH on {self.identity.name}", self.boot_seconds, self.console)

    def _answers(self) -> bool:
        if not self.running:
            raise LabError(f"{self.identity.name} stopped while booting:\n{tail(self.console)}")
        try:
            with socket.create_connection((self.identity.address, 22), timeout=1) as connection:
                connection.settimeout(10)
                return connection.recv(4) == b"SSH-"
        except OSError:
            return False
