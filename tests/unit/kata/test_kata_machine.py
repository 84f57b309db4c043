"""Preflight and planning, on a folder of files and with recorded answers for commands."""

from types import SimpleNamespace

import pytest

from plugins.module_utils.errors import Failure
from plugins.module_utils.host.machine import Machine
from plugins.module_utils.host.runtime import KNOWN
from plugins.module_utils.host.system import system_problems
from plugins.module_utils.kata import inspection, plan, preflight
from plugins.module_utils.kata.records import Target
from plugins.module_utils.kata.settings import parse

LOADED = ["/sys/module/kvm_amd/x", "/sys/module/vhost_net/x", "/sys/module/vhost_vsock/x"]
DEVICES = ["/dev/kvm", "/dev/vhost-net", "/dev/vhost-vsock"]


def machine_with(root, files, run=lambda command: (0, "")):
    machine = Machine(run, root)
    for name, text in files.items():
        machine.write(name, text.encode())
    return machine


@pytest.mark.parametrize(
    ("flags", "files", "modprobe", "load", "cause"),
    [
        ("svm", LOADED + DEVICES, (1, "never called"), False, None),
        ("svm", [], (0, "insmod x.ko"), False, None),
        ("sse svm_lock", LOADED + DEVICES, (0, ""), False, "neither the vmx nor the svm"),
        ("svm", LOADED + DEVICES[1:], (0, ""), False, "/dev/kvm is missing although"),
        ("svm", LOADED[1:] + DEVICES[1:], (0, ""), True, "/dev/kvm is missing although"),
        ("svm", LOADED[:2] + DEVICES, (1, "Device busy"), True, "'modprobe vhost_vsock' fails (Device busy)"),
        ("svm", LOADED[:2] + DEVICES, (0, "install /bin/true \n"), False, "'modprobe vhost_vsock' fails"),
    ],
)
def test_virtualization(tmp_path, flags, files, modprobe, load, cause):
    def run(command):
        assert ("--dry-run" in command) != load
        return modprobe

    machine = machine_with(tmp_path, {"/proc/cpuinfo": f"flags\t: {flags}\n", **dict.fromkeys(files, "")}, run)
    problems = preflight.virtualization_problems(machine, "x86_64", load)
    assert [cause in problem for problem in problems] == ([True] if cause else [])


@pytest.mark.parametrize(
    ("release", "supported"),
    [
        ("ID=ubuntu\nID_LIKE=debian", True),
        ('ID="rocky"\nID_LIKE="rhel centos fedora"\nVERSION_ID="9.4"', True),
        ('ID="rhel"\nVERSION_ID="8.10"', False),
        ("ID=flatcar", False),
    ],
)
def test_systems(tmp_path, release, supported):
    assert (not system_problems(machine_with(tmp_path, {"/etc/os-release": release}))) == supported


def test_a_host_without_a_running_runtime_is_told_the_override(tmp_path):
    machine = Machine(lambda command: (0, "\n\n".join(["ActiveState=inactive"] * len(KNOWN))), tmp_path)
    with pytest.raises(Failure, match=r"No supported container runtime.*kata_distribution"):
        inspection.inspect(machine, {}, True, {}, 0, False, [])


def test_a_write_keeps_the_files_mode_and_links_and_relabels_under_selinux(tmp_path):
    commands = []
    machine = machine_with(tmp_path, {"/sys/fs/selinux/enforce": "1"}, lambda c: (commands.append(c) or 0, ""))
    machine.write("/real", b"old", 0o600)
    machine.path("/link").symlink_to("real")
    machine.write("/link", b"new")
    assert (machine.read("/real"), machine.path("/link").stat().st_mode & 0o777) == (b"new", 0o600)
    assert commands[-1] == ["restorecon", str(machine.path("/real"))]


def plan_for(unit, files, version="3.28.0", settings=None, **facts):
    runtime = next(known for known in KNOWN if known.unit == unit)
    facts = {
        **dict.fromkeys(["state", "releases"], {}),  # noqa: RUF024
        **dict.fromkeys(["unfinished", "foreign_folder", "backup_exists", "zstd", "unit_enabled"], False),
        "runtime": {**vars(runtime), "version": "1.7.24"},
        "settled_version": "",
        "active": "",
        "architecture": "aarch64",
        "handlers": ["runc"],
        "modules": ["kvm"],
        "problems": [],
        "space_problems": [],
        **facts,
    }
    target = Target(version, ["qemu"], {f"kata-static-{version}-arm64.tar.zst": "0" * 64})
    return plan.make(facts, lambda names: {n: files[n] for n in names if n in files}, parse(settings or {}), target)


@pytest.mark.parametrize(("version", "told"), [("3.27.0", False), ("3.28.0", True)])
def test_k0s_is_not_restarted_and_kata_learns_its_kubelet_folder(version, told):
    made = plan_for("k0sworker", {"/etc/k0s/containerd.toml": "# k0s_managed=true\nversion = 2\n"}, version)
    assert not made.restart
    assert any("/var/lib/k0s/kubelet" in text for text in made.files.values()) == told


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"architecture": "x86_64"}, "no entry for kata-static-3.28.0-amd64.tar.zst"),
        ({"architecture": "riscv64"}, "no release for riscv64"),
        ({"settled_version": "3.100.0"}, "downgrade: this host has 3.100.0"),
        ({"settings": {"fetch_on": "host"}}, "needs the program zstd"),
        ({"settings": {"adopt": True}, "foreign_folder": True, "backup_exists": True}, "earlier adoption"),
    ],
)
def test_a_plan_is_refused(options, cause):
    with pytest.raises(Failure, match=cause):
        plan_for("containerd", {}, **options)


@pytest.mark.parametrize(("free_gb", "refused"), [(18, True), (20, False)])
def test_staging_must_not_push_the_disk_into_eviction(tmp_path, monkeypatch, free_gb, refused):
    disk = SimpleNamespace(f_frsize=1 << 30, f_blocks=100, f_bavail=free_gb, f_fsid=1)
    monkeypatch.setattr(preflight, "disk_of", lambda machine, folder: disk)
    machine = machine_with(tmp_path, {"/var/lib/kubelet/config.yaml": "kind: KubeletConfiguration"})
    problems = preflight.space_problems(machine, 10240)
    assert ["below 15360 MB kubelet evicts pods" in problem for problem in problems] == [True] * refused
