"""A machine with a kernel of its own, for what a container cannot have: VRFs, vsock, KVM, modules, sysctls."""

from __future__ import annotations

import inspect
import json
import shlex
import shutil
import socket
import subprocess
import sys
import uuid
from pathlib import Path

from . import access, host, image
from .cache import cached
from .layout import BRIDGE, Settings
from .machine import Machine
from .process import LabError, python_module, run

PACKAGES = ["e2fsprogs", "grub-pc-bin", "kmod", "qemu-system-x86"]
KERNEL_ARGUMENTS = [
    "root=/dev/nvme0n1",  # the one disk driver built into the cloud kernel, so no initramfs is needed
    "rootwait",
    "rootflags=noinit_itable",
    "rw",
    "console=ttyS0",
    "quiet",
    "mitigations=off",
    "cryptomgr.notests",
    "no_timer_check",  # it can fail on a busy host
    "panic=1",  # boot again: under emulation, one CPU can run into code that the other is patching
]


def prepare(release: int) -> Path:
    """Install QEMU, and return a folder with `vmlinuz` and, under `root`, its modules."""
    host.install(PACKAGES)
    suite = image.SUITES[release]
    return cached(f"kernel{release}", [suite, inspect.getsource(_build_kernel)], lambda to: _build_kernel(to, suite))


def prepare_from_inside_the_lab() -> None:
    access.download(*python_module("__main__"), "prepare", "--vm", f"--debian={Settings.load().debian}")


def _build_kernel(folder: Path, suite: str) -> None:
    unpacked, modules = folder / "unpacked", folder / "root/usr/lib/modules"
    image.mmdebstrap("--variant=extract", "--include=linux-image-cloud-amd64", suite, unpacked)
    (kernel,) = unpacked.glob("boot/vmlinuz-*")
    version = kernel.name.removeprefix("vmlinuz-")
    shutil.copy(kernel, folder / "vmlinuz")
    modules.mkdir(parents=True)
    next(unpacked.glob(f"**/lib/modules/{version}")).rename(modules / version)
    (folder / "root/lib").symlink_to("usr/lib")
    run("depmod", f"--basedir={folder / 'root'}", version)
    shutil.rmtree(unpacked)


class VirtualMachine(Machine):
    boot_seconds = command_seconds = 600

    @property
    def loader(self) -> Path:
        """A boot loader, which finds the kernel on the disk."""
        return self.state / "loader"

    def layers(self) -> list[Path]:
        return [prepare(Settings.load().debian) / "root", *super().layers()]

    def install(self) -> None:
        super().install()
        self.furnish()
        run("mke2fs", "-q", "-t", "ext4", "-E", "lazy_journal_init", "-d", self.root, self.state / "disk", "8G")

    def furnish(self) -> None:
        """Before its files become a disk."""

    def power(self) -> None:
        machine = self.identity
        direct = {"-kernel": prepare(Settings.load().debian) / "vmlinuz", "-append": " ".join(KERNEL_ARGUMENTS)}
        qemu: dict[str, object] = {
            "-machine": "q35,sata=off,smbus=off",
            "-accel": "tcg",  # KVM would be faster, but then nested KVM would depend on the host
            "-cpu": "max",
            "-smp": "2",
            "-m": "2G",
            "-display": "none",
            "-serial": "stdio",
            **({"-kernel": self.loader} if self.loader.exists() else direct),
            "-drive": f"id=disk,if=none,format=raw,cache=unsafe,file={self.state / 'disk'}",
            "-netdev": f"tap,id=net,ifname={machine.port},script=no,downscript=no",
            "-chardev": f"socket,id=exec,server=on,wait=off,path={machine.folder / 'exec.sock'}",
        }
        devices = [
            "nvme,drive=disk,serial=lab",
            f"virtio-net-pci,netdev=net,mac={machine.mac},romfile=",
            "virtio-serial-pci,max_ports=2",
            "virtserialport,chardev=exec",
        ]
        options = [*qemu.items(), *(("-device", device) for device in devices)]
        command = ["qemu-system-x86_64", "-nodefaults", *(str(word) for option in options for word in option)]
        try:
            run("ip", "tuntap", "add", machine.port, "mode", "tap")
            run("ip", "link", "set", machine.port, "master", BRIDGE, "up")
            subprocess.run(command, stdout=sys.stderr, check=False)
        finally:
            run("ip", "link", "delete", machine.port, check=False)

    def execute(self, command: str, check: bool, seconds: float | None = None) -> str:
        if not self.running:
            raise LabError(f"{self.identity.name} is not running.")
        ticket = uuid.uuid4().hex  # an interrupted caller may have left its reply behind
        seconds = seconds or self.command_seconds
        # The machine runs one command at a time, so it must end one that nobody waits for any more.
        limited = shlex.join(["timeout", "--signal=KILL", str(seconds + 1), "sh", "-c", command])
        try:
            with socket.socket(socket.AF_UNIX) as port, port.makefile() as replies:
                port.settimeout(seconds)
                port.connect(str(self.identity.folder / "exec.sock"))
                port.sendall(f"{json.dumps({'id': ticket, 'command': limited})}\n".encode())
                reply = json.loads(next(line for line in replies if ticket in line))
        except (OSError, StopIteration) as error:
            raise LabError(f"{self.identity.name} gave no answer within {seconds:g} s to: {command}") from error
        if check and reply["code"]:
            raise LabError(
                f"On {self.identity.name}, {command} exited with {reply['code']}:\n{reply['stdout']}{reply['stderr']}"
            )
        return reply["stdout"]
