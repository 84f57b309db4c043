"""What `patch` installs and takes back, with the real apt and dnf."""

import os

import pytest

from plugins.module_utils.errors import Failure
from tests.judges.packages import product
from tests.judges.packages.repositories import Package

apt_only = pytest.mark.parametrize("manager", ["apt"])
dnf_only = pytest.mark.parametrize("manager", ["dnf"])
RECORD = "/var/lib/nodesmith/undo/patch/record.json"


def both(*names, **more):
    return [Package(name, version, **more) for name in names for version in "12"]


def kept_back(found):
    """The names, without dnf's architecture."""
    sentences = (it for it in found["warnings"] if "is kept back" in it)
    names = (name for it in sentences for name in it.removeprefix("The update of ").partition(" is ")[0].split(", "))
    return {name.removesuffix(".noarch") for name in names}


@apt_only
def test_an_update_that_is_not_yet_phased_in_is_kept_back(repository, root, host):
    repository.publish(Package("phased", "1"), Package("phased", "2", phase=0), *both("tool"))
    root.install("phased=1", "tool=1")
    assert kept_back(host.patch()) == {"phased"}
    assert root.listing().keys() == {"phased=1", "tool=2"}


@pytest.mark.parametrize(("manager", "updates"), [("apt", "all"), ("apt", "security"), ("dnf", "all")])
def test_an_update_that_cannot_be_had_holds_up_no_other(manager, repository, root, host, updates):
    names = ("tool", "held", "needy", "rival", "victim", "kubelet", "addon")
    repository.publish(
        *(Package(name, "1") for name in names),
        *(Package(name, "2", security=True) for name in ("tool", "held", "kubelet")),
        Package("needy", "2", depends=["held >= 2"], security=True),
        Package("addon", "2", depends=["kubelet >= 2"], security=True),
        Package("rival", "2", conflicts=["victim"], security=True),
    )
    root.install(*(f"{name}=1" for name in names))
    if manager == "apt":
        root.must("apt-mark", "hold", "held")
    else:
        root.write("/etc/dnf/plugins/versionlock.list", "held-0:1-1.*\n")
    assert kept_back(host.patch(updates=updates)) == {"held", "needy", "rival", "kubelet", "addon"}
    assert root.listing().keys() == {"tool=2", *(f"{name}=1" for name in names[1:])}


def test_a_named_package_is_updated_in_spite_of_its_hold_or_exclude(manager, repository, root, host):
    repository.publish(*both("kubelet", "kubeadm", "tool"))
    root.install("kubelet=1", "kubeadm=1", "tool=1")
    if manager == "apt":
        root.must("apt-mark", "hold", "kubelet", "kubeadm")
    else:
        with root.path("/etc/yum.repos.d/test.repo").open("a") as file:
            file.write("exclude=kubelet kubeadm\n")
    before = root.listing()
    assert host.patch(packages=("kubelet",))["drain"]
    assert root.listing() == {"kubelet=2": before["kubelet=1"], "kubeadm=1": before["kubeadm=1"], "tool=1": "ii"}
    host.undo()
    assert root.listing() == before


@apt_only
def test_a_named_version_that_no_repository_has_is_an_error(repository, root, host):
    repository.publish(*both("tool"))
    root.install("tool=1")
    with pytest.raises(Failure, match="No repository has tool 3"):
        host.patch(packages=("tool=3",))


@apt_only
def test_a_host_whose_packages_are_broken_already_is_an_error(repository, root, host):
    repository.publish(*both("tool"), Package("needy", "1", depends=["library"]), Package("library", "1"))
    root.install("tool=1", "needy=1")
    root.must("dpkg", "--remove", "--force-depends", "library")
    with pytest.raises(Failure, match="needy : Depends: library"):
        host.patch()


@apt_only
def test_a_later_node_gets_the_fixed_versions_and_is_never_downgraded(repository, root, host):
    repository.publish(*both("tool", "other"))
    root.install("tool=1", "other=1")
    later, shared = root.twin("later"), product.new_round()
    host.patch(shared)
    repository.publish(Package("tool", "3"), Package("other", "3"))
    later.install("other=3")
    found = product.Host(later).patch(product.next_run(shared))
    assert later.listing().keys() == {"tool=2", "other=3"}
    assert found["warnings"] == ["Newer updates of tool wait for the next rollout, or for patch_refresh=true."]


def test_a_recommended_package_that_comes_out_later_holds_up_no_node(repository, root, host):
    repository.publish(Package("tool", "1"), Package("tool", "2", recommends=["plugin"]))
    root.install("tool=1")
    shared = product.new_round()
    root.write("/etc/apt/apt.conf.d/first", 'APT::Install-Recommends "false";\n')  # or apt would keep the update back
    assert host.inspect(shared)["needed"]
    root.path("/etc/apt/apt.conf.d/first").unlink()
    repository.publish(Package("plugin", "1"))
    host.patch(product.next_run(shared))
    assert root.listing().keys() == {"tool=2"}


@dnf_only
def test_a_fixed_version_holds_across_a_change_of_architecture(repository, root, host):
    """The digits say which of a package's three versions are for one architecture."""
    native = {"tool": "2", "other": "3", "third": "1", "ahead": "2"}
    builds = [Package(name, version, native=version in it) for name, it in native.items() for version in "123"]
    repository.publish(*(it for it in builds if it.version != "3"))
    root.install(*(f"{name}=1" for name in native))
    later, shared = root.twin("later"), product.new_round()
    host.inspect(shared)
    repository.publish(*(it for it in builds if it.version == "3"), Package("ahead", "4"))
    later.install("ahead=3")
    product.Host(later).patch(product.next_run(shared))
    assert later.listing().keys() == {"tool=2", "other=2", "third=2", "ahead=3"}


@apt_only
@pytest.mark.parametrize("names_itself", [True, False])
def test_an_update_that_asks_for_a_reboot_gets_a_drain_first(repository, root, host, names_itself):
    script = "touch /run/reboot-required"
    if names_itself:
        script += "; echo driver >> /run/reboot-required.pkgs"
    repository.publish(Package("driver", "1"), Package("driver", "2", scripts={"postinst": script}))
    root.install("driver=1")
    later, shared = product.Host(root.twin("later")), product.new_round()
    assert host.install(shared) == {"reboot": False, "drain": True, "asked_by": ["driver"]}
    assert host.inspect(shared)["drain"], "also in a run that resumes the node"
    assert host.apply(may_disrupt=True)["reboot"]
    with pytest.raises(Failure, match="has not rebooted"):
        host.ask("verify")
    root.boot()
    host.ask("verify")
    assert host.undo()["reboot"], "it has booted with the new driver"

    shared.fixed.note_reboot(host.system, ["driver"])
    assert later.install(product.next_run(shared))["reboot"]
    assert later.found["summary"] == "driver 1 -> 2, with a reboot"
    assert not later.undo()["reboot"], "this one has not"


@apt_only
def test_a_reboot_that_was_due_before_is_not_the_patch_s(repository, root, host):
    repository.publish(*both("tool"))
    root.install("tool=1")
    root.write("/run/reboot-required", "")
    assert host.install() == {"reboot": False, "drain": False, "asked_by": []}
    assert "needs a reboot for /run/reboot-required already" in host.found["warnings"][0]


@apt_only
def test_an_undo_that_leaves_a_package_half_configured_fails_and_keeps_its_record(repository, root, host):
    repository.publish(*both("tool", scripts={"postinst": "[ ! -e /var/trouble ]"}))
    root.install("tool=1")
    root.write("/var/trouble", "")
    with pytest.raises(Failure, match="apt failed"):
        host.install()
    with pytest.raises(Failure, match=r"tool is half-configured.*The record is kept"):
        host.undo()
    assert (root.listing(), root.path(RECORD).exists()) == ({"tool=1": "iF"}, True)
    root.path("/var/trouble").unlink()
    repository.withdraw(*list(repository.files))
    host.undo()
    assert (root.listing(), root.path(RECORD).exists()) == ({"tool=1": "ii"}, False)


@apt_only
@pytest.mark.parametrize("goes_back", [True, False])
def test_a_power_cut_in_the_unpack_is_repaired_in_both_directions(repository, root, host, goes_back):
    cut = {"preinst": "[ -e /var/cut ] || { touch /var/cut; kill -9 $PPID; }"}
    repository.publish(*(Package("tool", it, files={"/opt/tool": it}, scripts=cut if it == "2" else {}) for it in "12"))
    root.install("tool=1")
    with pytest.raises(Failure, match="apt failed"):
        host.install()
    root.boot()
    assert root.listing() == {"tool=1": "iHR"}
    if goes_back:
        host.undo()
    else:
        host.patch()
    version = "1" if goes_back else "2"
    assert (root.listing(), root.path("/opt/tool").read_text()) == ({f"tool={version}": "ii"}, version)


def test_an_undo_that_lacks_an_old_version_removes_nothing_that_was_there(repository, root, host):
    repository.publish(
        Package("containerd", "1"), Package("containerd", "2", depends=["library"]), Package("library", "1")
    )
    repository.publish(*both("tool"))
    root.install("containerd=1", "tool=1")
    repository.withdraw(("containerd", "1"))
    assert "No repository has the installed version of containerd" in host.patch()["warnings"][0]
    with pytest.raises(Failure, match="No repository has the earlier version of containerd"):
        host.undo()
    assert root.listing().keys() == {"containerd=2", "library=1", "tool=1"}


@dnf_only
def test_the_old_packages_outlast_dnf_s_next_transaction(repository, root, host):
    repository.publish(*both("tool"), Package("theirs", "1"))
    root.install("tool=1")
    host.inspect(product.new_round())
    host.stage()
    root.install("theirs=1")
    host.apply()
    host.commit()
    repository.withdraw(*list(repository.files))
    host.undo()
    assert root.listing().keys() == {"tool=1", "theirs=1"}


@apt_only
def test_a_host_with_a_large_etc_is_patched_and_put_back(repository, root, host):
    harm = {"postinst": "echo new | tee /etc/large /srv/named /opt/volume/data"}
    repository.publish(Package("tool", "1"), Package("tool", "2", scripts=harm))
    root.install("tool=1")
    large, scope = os.urandom(140 << 20), {"paths": ["/srv/named"], "pod_paths": ["/opt/volume"]}
    root.path("/etc/large").write_bytes(large)
    for name in ("/srv/named", "/opt/volume/data"):
        root.write(name, "old\n")
    host.inspect(product.new_round())
    host.stage(**scope)
    host.apply(**scope)
    assert (root.listing(), root.path("/etc/large").stat().st_size) == ({"tool=2": "ii"}, 4)
    assert "/etc/large" in host.undo()["notes"][-1]
    is_back = root.path("/etc/large").read_bytes() == large
    assert (root.listing(), is_back) == ({"tool=1": "ii"}, True)
    assert [root.path(name).read_text() for name in ("/srv/named", "/opt/volume/data")] == ["old\n", "new\n"]


@apt_only
def test_an_undo_in_emergency_mode_goes_on_after_one_reboot(repository, root):
    repository.publish(*both("systemd"))
    root.install("systemd=1")
    down = {"systemctl": lambda command: (0, "ActiveState=inactive\n" if "sysinit.target" in command else "")}
    host = product.Host(root)
    assert host.install()["reboot"]
    root.boot()
    answer = product.Host(root, down).ask("undo_alone")
    assert (answer["reboot"], answer["goes_on"], root.path(RECORD).exists()) == (True, True, True)
    root.boot()
    answer = host.ask("undo_alone")
    assert (answer["reboot"], answer["goes_on"], root.path(RECORD).exists()) == (False, False, False)
    assert root.listing() == {"systemd=1": "ii"}
