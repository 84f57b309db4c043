"""Which updates a host gets."""

from datetime import UTC, datetime, timedelta

import pytest

from plugins.module_utils import stored
from plugins.module_utils.cluster.fleet import NodeState
from plugins.module_utils.cluster.journal import Entry, Journal
from plugins.module_utils.errors import Failure
from plugins.module_utils.host import boot
from plugins.module_utils.host.machine import Machine
from plugins.module_utils.patching import cluster, kernels, plan
from plugins.module_utils.patching.cluster import Fixed, Round
from plugins.module_utils.patching.settings import Settings
from plugins.module_utils.schema import read_fields

NAMES = ("curl", "containerd", "libc6", "linux-image-6.1.0-1-amd64")
OFFERED = {
    "installed": dict.fromkeys(NAMES, "1"),
    "candidates": {},
    "names": {name: name for name in NAMES},
    "kubernetes": [],
    "kernel": "6.1.0-1-amd64",
    "trial_obstacle": "",
    "reboot_reasons": [],
    "unfinished": False,
    "owes_reboot": False,
}


def change(*packages, fixed=None, settings=None, rebooting=(), **offered):
    versions = dict.fromkeys(packages, "2")
    chosen = {"transaction": {"versions": versions}, "names": {name: name for name in packages}, "lost": []}
    offered = {**OFFERED, "own": chosen, **offered}
    return plan.change(offered, chosen, versions if fixed is None else fixed, settings or Settings(), rebooting)


def test_names_may_come_as_one_text():
    settings = read_fields(Settings, {"packages": "kubelet=1.5, pinned\r\nabsent"}, "patch_")
    assert settings.named == {"kubelet": "1.5", "pinned": "", "absent": ""}


def test_a_name_is_unknown_only_if_no_host_has_it():
    shared = Round(Settings(packages=("openssl", "driver", "opensssl")), Fixed())
    shared.note_installed(["openssl"])
    shared.note_installed(["openssl", "driver"])
    assert shared.unknown_names() == ["opensssl"]


def test_a_reboot_is_planned_for_what_has_asked_another_host_for_one():
    fixed = Fixed()
    assert [fixed.note_reboot("debian", it) for it in (["curl", "driver"], ["curl", "driver", "x"])] == [True, False]
    assert change("curl", "driver", "zlib", rebooting=fixed.rebooting["debian"])["drain"]
    assert not change("curl", rebooting=fixed.rebooting["debian"])["drain"]


def test_versions_that_the_earlier_format_has_fixed_still_open(monkeypatch):
    earlier = {"request": ["all"], "since": "2027-01-01T00:00:00+00:00", "systems": {"debian": {"curl": "2"}}}
    lease = {"metadata": {"name": "lock", "annotations": {cluster.ANNOTATION: stored.encode(earlier, 1)}}}
    monkeypatch.setattr(cluster.lock, "read", lambda _client: lease)
    assert cluster.read(None) == Fixed(**earlier)


@pytest.mark.parametrize(
    ("running", "other", "fresh", "booted"),
    [
        ("6.8.0-50-generic", "6.14.0-9-generic", "6.8.0-51-generic 6.14.0-10-generic", "6.8.0-51-generic"),
        ("6.14.0-9-generic", "6.8.0-50-generic", "6.8.0-51-generic 6.14.0-10-generic", "6.14.0-10-generic"),
        ("6.8.0-50-generic", "6.14.0-9-generic", "6.14.0-10-generic", ""),
        ("6.11.0-9-generic", "6.8.0-50-generic", "6.14.0-10-generic", "6.14.0-10-generic"),
        ("6.1.0-9-amd64", "6.1.0-9-rt-amd64", "6.1.0-10-amd64 6.1.0-10-rt-amd64", "6.1.0-10-amd64"),
        ("5.14.0-1.el9_4.x86_64", "5.15.0-1.el9uek.x86_64", "5.15.0-2.el9uek.x86_64", ""),
        ("5.14.0-1.el9.x86_64", "", "5.14.0-2.el9_5.x86_64", "5.14.0-2.el9_5.x86_64"),
    ],
)
def test_only_a_kernel_of_the_running_flavour_is_booted(running, other, fresh, booted):
    assert kernels.successors(running, [running, *other.split()], fresh.split()) == booted.split()


@pytest.mark.parametrize("name", ["--purge", "lib*", "a;b", "curl="])
def test_only_a_name_is_a_name(name):
    with pytest.raises(Failure, match="patch_packages has"):
        read_fields(Settings, {"packages": [name]}, "patch_")


@pytest.mark.parametrize(
    ("package", "drains", "reboots"),
    [("curl", False, False), ("containerd", True, False), ("libc6", True, True), ("kernel-core", True, True)],
)
def test_it_drains_only_for_a_reboot_or_the_runtime(package, drains, reboots):
    found = change(package)
    assert (found["drain"], found["work"]["reboots"], found["hold"]) == (drains, reboots, "")


def test_the_hash_is_the_same_before_and_after():
    assert change("curl")["hash"] == change(installed={**OFFERED["installed"], "curl": "2"})["hash"] != change()["hash"]


def test_what_holds_a_node():
    assert "need new 2, which this rollout has not fixed" in change("curl", "new", fixed={"curl": "2"})["hold"]
    assert "overwrites the running kernel" in change(NAMES[-1])["hold"]
    assert "since no GRUB" in change("kernel-core", trial_obstacle="no GRUB")["hold"]
    assert change("kernel-core", trial_obstacle="no GRUB", settings=Settings(trial_boot=False))["hold"] == ""


def test_versions_stay_fixed_while_a_node_has_them():
    now = datetime(2027, 1, 20, tzinfo=UTC)
    fixed = Fixed(["all"], now.isoformat())

    def fleet(phase, days=0):
        updated = (now + timedelta(days)).isoformat()
        return [NodeState("a", journal=Journal("c", "r", phase, (Entry("patch", "h"),), updated=updated))]

    assert fixed.holds(["all"], fleet("done"), now)
    assert fixed.holds(["all"], fleet("apply"), now)
    assert not fixed.holds(["all"], fleet("rolled_back"), now)
    assert not fixed.holds(["all"], fleet("done", -1), now)
    assert not fixed.holds(["security"], fleet("done"), now)
    assert not fixed.holds(["all"], fleet("done"), now + timedelta(15))


@pytest.mark.parametrize(
    ("probed", "default", "said"),
    [
        ("ext2", "0", ""),
        ("diskfilter\nlvm\n", "0", "grubenv on lvm"),
        ("btrfs", "0", "on btrfs"),
        ("", "1>2", "is 1>2"),
    ],
)
def test_where_grub_allows_no_trial(tmp_path, probed, default, said):
    """With a stand-in for grub-probe."""
    machine = Machine(lambda command: (0, probed), tmp_path)
    assert boot.grub_of(machine).obstacle() == "it has not booted through GRUB"
    machine.write("/boot/grub/grub.cfg", 'if [ "${next_entry}" ]')
    machine.write("/boot/vmlinuz-6.1", "")
    machine.write("/proc/cmdline", "BOOT_IMAGE=(hd0,gpt2)/vmlinuz-6.1 ro")
    machine.write("/etc/default/grub.d/50-cloud.cfg", f'GRUB_DEFAULT="{default}"\n')
    found = boot.grub_of(machine).obstacle()
    assert said in found
    assert bool(found) == bool(said)
