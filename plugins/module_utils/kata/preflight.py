"""Whether a host can run Kata's virtual machines."""

from __future__ import annotations

import re

from ..errors import Failure
from ..host.kubelet import Kubelet
from ..host.machine import Machine
from ..host.system import disk_of
from .releases import RELEASES

UNIT = "nodesmith-kata-check.service"
UNIT_FILE = f"/etc/systemd/system/{UNIT}"
RELEASE_MB = 4096  # what staging is taken to need, at most
DEVICES = {"kvm": "/dev/kvm", "vhost_net": "/dev/vhost-net", "vhost_vsock": "/dev/vhost-vsock"}


def space_problems(machine: Machine, wanted_mb: int) -> list[str]:
    disk = disk_of(machine, RELEASES)
    free = disk.f_bavail * disk.f_frsize >> 20
    if free < wanted_mb:
        return [f"{RELEASES} has {free} MB free, and kata_min_free_mb asks for {wanted_mb}"]
    kubelet, left = Kubelet(machine), free - min(wanted_mb, RELEASE_MB)
    folders = {"nodefs": kubelet.flag("--root-dir") or "/var/lib/kubelet", "imagefs": "/var/lib/containerd"}
    shared = [signal for signal, folder in folders.items() if disk_of(machine, folder).f_fsid == disk.f_fsid]
    spare = max((kubelet.spare_bytes(signal, disk.f_blocks * disk.f_frsize) >> 20 for signal in shared), default=0)
    said = f"staging would leave {left} MB free on the disk of {RELEASES}, and below {spare} MB kubelet evicts pods"
    return [said] if left < spare else []


def kernel_modules(machine: Machine, architecture: str) -> list[str]:
    """Return the kernel modules that Kata needs, or none on an x86 processor that cannot virtualise."""
    if architecture != "x86_64":
        return ["kvm", "vhost_net", "vhost_vsock"]
    line = re.search(r"^flags\s*:(.*)$", machine.text("/proc/cpuinfo"), re.MULTILINE)
    flags = line[1].split() if line else []
    if "vmx" in flags:
        return ["kvm_intel", "vhost_net", "vhost_vsock"]
    if "svm" in flags:
        return ["kvm_amd", "vhost_net", "vhost_vsock"]
    return []


def virtualization_problems(machine: Machine, architecture: str, load: bool = False) -> list[str]:
    """Without `load` nothing changes, and a module passes if modprobe would try to load it."""
    modules = kernel_modules(machine, architecture)
    if not modules:
        return ["the CPU has neither the vmx nor the svm flag, so there is no KVM (enable virtualization, or nesting)"]
    problems = []
    for module in modules:
        device = _device(module)
        present = machine.path(device).exists()
        # A loaded module does not prove its device, and systemd creates the vhost devices before their modules load.
        loaded = machine.path(f"/sys/module/{module}").exists() or (
            present and re.search(rf" {device[5:]}$", machine.text("/proc/misc"), re.MULTILINE)
        )
        if not loaded:
            code, output = machine.run(["modprobe", "--verbose", *([] if load else ["--dry-run"]), module])
            if code or re.search(r"^install \S*\b(false|true)\s*$", output, re.MULTILINE):
                absent = "" if present else f"{device} is missing and "
                said = [line.strip() for line in output.splitlines() if not line.startswith("insmod ")]
                problems.append(f"{absent}'modprobe {module}' fails ({' '.join(said)})")
                continue
        if (loaded or load) and not machine.path(device).exists():
            problems.append(f"{device} is missing although the module {module} is loaded")
    return problems


def refuse(problems: list[str]) -> None:
    if problems:
        raise Failure(
            f"This host cannot run Kata: {'; '.join(problems)}. Fix that, or leave the node out of the selector."
        )


def boot_unit(modules: list[str], runtime_unit: str) -> str:
    """Nothing requires this unit, so its failure shows in `systemctl --failed` and keeps no other pod from running."""
    steps = [f"ExecStart=modprobe {module}" for module in modules]
    steps += [f"ExecStart=test -c {_device(module)}" for module in modules]
    return "\n".join(
        [
            "# Written by nodesmith.kube.kata.",
            "[Unit]",
            "Description=Load and check the kernel modules of Kata Containers",
            "After=systemd-modules-load.service",
            f"Before={runtime_unit}.service",
            "",
            "[Service]",
            "Type=oneshot",
            "RemainAfterExit=yes",
            *steps,
            "",
            "[Install]",
            "WantedBy=multi-user.target",
            "",
        ]
    )


def _device(module: str) -> str:
    return DEVICES.get(module, DEVICES["kvm"])
