"""Which updates a host gets."""

from datetime import UTC, datetime, timedelta

import pytest

from plugins.module_utils.cluster.fleet import NodeState
from plugins.module_utils.cluster.journal import Entry, Journal
from plugins.module_utils.errors import Failure
from plugins.module_utils.host import boot
from plugins.module_utils.host.machine import Machine
from plugins.module_utils.patching import plan
from plugins.module_utils.patching.cluster import Fixed
from plugins.module_utils.patching.settings import Settings
from plugins.module_utils.schema import read_fields

NAMES = ("curl", "kubelet", "containerd", "libc6", "pinned", "linux-image-6.1.0-1-amd64")
OFFERED = {
    "installed": dict.fromkeys(NAMES, "1"),
    "updates": dict.fromkeys(NAMES, "2"),
    "names": {name: name for name in NAMES},
    "held": ["pinned"],
    "ahead": [],
    "kernel": "6.1.0-1-amd64",
    "trial_obstacle": "",
    "reboot_reasons": [],
    "unfinished": False,
    "owes_reboot": False,
}


def change(*packages, fixed=None, settings=None, **offered):
    versions = dict.fromkeys(packages, "2")
    brought = {**plan.NOTHING, "versions": versions, "names": {name: name for name in packages}}
    return plan.change({**OFFERED, **offered}, brought, versions if fixed is None else fixed, settings or Settings())


def test_kubernetes_and_held_packages_stay_unless_named():
    assert set(NAMES) - plan.proposed(OFFERED, Settings()).keys() == {"kubelet", "pinned"}
    named = read_fields(Settings, {"packages": "kubelet=1.5, pinned\r\nabsent"}, "patch_")
    assert plan.proposed(OFFERED, named) == {"kubelet": "1.5", "pinned": "2"}
    assert "newer kubelet, which is held" in change("curl", "kubelet")["hold"]


@pytest.mark.parametrize("name", ["--purge", "lib*", "a;b", "curl="])
def test_only_a_name_is_a_name(name):
    with pytest.raises(Failure, match="patch_packages has"):
        read_fields(Settings, {"packages": [name]}, "patch_")


def test_a_host_that_is_ahead_is_not_downgraded():
    assert plan.wanted_of({**OFFERED, "ahead": ["curl"]}, {"curl": "0", "libc6": "2"}, Settings()) == {"libc6": "2"}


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
