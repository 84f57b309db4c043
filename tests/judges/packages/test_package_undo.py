"""The package side of the undo, with the real apt and dnf."""

import json

import pytest

from plugins.module_utils.errors import Failure
from plugins.module_utils.host.machine import Machine
from plugins.module_utils.host.state.versions import Versions
from tests.judges.packages.repositories import Package

apt_only = pytest.mark.parametrize("manager", ["apt"])
dnf_only = pytest.mark.parametrize("manager", ["dnf"])


class Change:
    """The package manager's own commands within `with`, and then the way back."""

    def __init__(self, root):
        self.root, self.versions = root, Versions(Machine(root.run, root.folder))

    def __enter__(self):
        self.listing, self.before = self.root.listing(), self.versions.read()
        return self

    def __exit__(self, *_details):
        self.altered = json.loads(json.dumps(self.versions.compare(self.before, self.versions.read())))

    def put_back(self):
        return " ".join(self.versions.put_back(self.altered))

    def assert_undone(self):
        assert self.root.listing() != self.listing
        assert self.put_back() == ""
        assert self.root.listing() == self.listing


def test_updates_new_packages_and_removals_go_back(manager, repository, root):
    files = {version: {"/opt/tool": version, "/opt/edited": version, "/etc/tool.conf": version} for version in "12"}
    repository.publish(
        Package("tool", "1", depends=["old"], files=files["1"]),
        Package("tool", "1:2", depends=["new"], files=files["2"]),
        Package("old", "1", files={"/etc/old.conf": "x"}),
        Package("new", "1", obsoletes=["old"], files={"/etc/new.conf": "x"}),
    )
    root.install("tool=1")
    with Change(root) as change:
        root.install("tool=1:2", "new=1")
    root.write("/opt/edited", "by hand")
    assert change.versions.intact_files(change.altered) == {"/opt/tool"}
    change.assert_undone()
    assert root.path("/opt/tool").read_text() == "1"
    assert change.put_back() == "", "it can be repeated"


def test_a_lost_version_takes_nothing_with_it(repository, root):
    repository.publish(
        *(Package(name, version) for name in ("other", "library") for version in "12"),
        Package("runtime", "1"),
        Package("runtime", "2", depends=["library >= 2", "kernel-2"]),
        Package("kernel-2", "1"),
    )
    root.install("runtime=1", "library=1", "other=1")
    with Change(root) as change:
        root.install("runtime=2", "other=2")
    repository.withdraw(("runtime", "1"))
    root.install("other=2")  # which refreshes the lists
    said = change.put_back()
    assert "No repository has the earlier version of runtime" in said
    assert "would break or remove another" in said
    assert root.listing().keys() == {"runtime=2", "library=2", "kernel-2=1", "other=1"}


def test_what_someone_has_installed_since_stays(repository, root):
    repository.publish(Package("tool", "1"), Package("library", "1"), Package("theirs", "1", depends=["library"]))
    root.install("tool=1")
    with Change(root) as change:
        root.install("library=1")
    root.install("theirs=1")
    assert "would break or remove another" in change.put_back()
    assert root.listing().keys() == {"tool=1", "library=1", "theirs=1"}


def test_a_database_that_cannot_be_read_is_an_error(manager, repository, root):
    repository.publish(Package("tool", "1"))
    root.install("tool=1")
    root.write("/var/lib/dpkg/status" if manager == "apt" else "/var/lib/rpm/rpmdb.sqlite", "damaged\n" * 1000)
    with pytest.raises(Failure, match=r"dpkg|rpm"):
        Change(root).versions.read()


@apt_only
def test_a_new_package_goes_without_its_data(repository, root):
    repository.publish(Package("database", "1", scripts={"postrm": '[ "$1" != purge ] || rm -r /var/lib/data'}))
    root.write("/var/lib/data/table", "older than the package")
    with Change(root) as change:
        root.install("database=1")
    change.assert_undone()
    assert root.path("/var/lib/data/table").exists()


@apt_only
def test_holds_and_marks_go_back(repository, root):
    repository.publish(*(Package(name, version) for name in ("held", "auto", "free") for version in "12"))
    root.install("held=1", "auto=1", "free=1")
    root.must("sh", "-c", "apt-mark hold held && apt-mark auto auto")
    with Change(root) as change:
        root.must("sh", "-c", "apt-mark unhold held && apt-mark manual auto && apt-mark hold free")
        root.install("held=2")
    change.assert_undone()


@apt_only
def test_a_postinst_that_fails_in_both_versions_is_no_rollback(repository, root):
    script = {"postinst": "[ ! -e /opt/trouble ]"}
    repository.publish(*(Package("tool", it, scripts=script) for it in "12"), *(Package("zoo", it) for it in "12"))
    root.install("tool=1", "zoo=1")
    with Change(root) as change:
        root.write("/opt/trouble", "")
        root.run(["apt-get", "upgrade", "--yes"])
    assert "The package tool is half-configured" in change.put_back()
    assert (change.versions.unsound(), root.listing()) == (["tool"], {"tool=1": "iF", "zoo=1": "ii"})
    root.path("/opt/trouble").unlink()
    change.assert_undone()


@apt_only
@pytest.mark.parametrize("victim", ["tool", "library"])
def test_a_power_cut_in_the_unpack_is_repaired(repository, root, victim):
    cut = {victim: {"preinst": "kill -9 $PPID"}}
    repository.publish(
        Package("tool", "1", files={"/opt/tool": "1"}),
        Package("tool", "2", depends=["library"], files={"/opt/tool": "2"}, scripts=cut.get("tool", {})),
        Package("library", "1", scripts=cut.get("library", {})),
    )
    root.install("tool=1")
    with Change(root) as change:
        root.run(["apt-get", "install", "--yes", "tool"])
    assert root.listing()[f"{victim}=1"] == "iHR"
    change.assert_undone()


@apt_only
def test_a_package_that_was_unsound_before_is_not_held_against_the_undo(repository, root):
    repository.publish(Package("sick", "1", scripts={"postinst": "false"}), Package("tool", "1"), Package("tool", "2"))
    root.install("tool=1")
    root.run(["apt-get", "install", "--yes", "sick"])
    with Change(root) as change:
        root.run(["apt-get", "upgrade", "--yes"])
    change.assert_undone()
    assert change.versions.unsound() == ["sick"]


@apt_only
def test_entries_of_the_first_release_roll_back(repository, root):
    repository.publish(Package("tool", "1"), Package("tool", "2"), Package("other", "1"))
    root.install("tool=1", "other=1")
    with Change(root) as change:
        change.before = {name: {"versions": it["versions"], "held": False} for name, it in change.before.items()}
        root.install("tool=2")
    assert change.altered.keys() == {"tool"}
    change.altered["tool"][1] = {"versions": ["2"], "held": False}
    change.assert_undone()


@dnf_only
def test_an_interrupted_transaction_leaves_no_duplicate(repository, root):
    repository.publish(*(Package("tool", version, files={"/opt/tool": version}) for version in "12"))
    root.install("tool=1")
    with Change(root) as change:
        root.path("/tmp/tool.rpm").write_bytes(repository.files["tool", "2"][1].read_bytes())
        root.must("rpm", "--install", "--force", "/tmp/tool.rpm")
    assert change.versions.unsound() == ["tool.noarch"]
    change.assert_undone()
    assert root.path("/opt/tool").read_text() == "1"
