"""Changes with which an undo has lost data or left a host changed. All but the NAMED_CASES must be restored."""

import os
import shutil
import time
from pathlib import Path

from tests.judges.files import sandbox
from tests.judges.files.cases import PLENTY


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def a_share_is_mounted_into_etc(case):
    write("/srv/share/data", "the only copy")
    write("/etc/app/hidden", "under the mount")
    case.begin()
    sandbox.bind("/srv/share", "/etc/app")
    case.take("seal")
    case.undo()


def a_file_is_moved_into_etc(case):
    write("/home/licence", "the only copy")
    write("/etc/motd", "hello")
    case.begin()
    os.rename("/home/licence", "/etc/licence")
    case.take("seal")
    case.undo()


def kubelets_folder_is_a_link(case):
    write("/data/kubelet/config.yaml", "maxPods: 110")
    write("/etc/motd", "hello")
    os.symlink("/data/kubelet", "/var/lib/kubelet")
    case.begin()
    write("/var/lib/kubelet/config.yaml", "maxPods: 2")
    case.take("seal")
    case.undo()


def a_unit_is_named_through_lib(case):
    write("/usr/lib/systemd/system/app.service", "good")
    write("/etc/systemd/system.conf", "")
    os.symlink("usr/lib", "/lib")
    os.symlink("/lib/systemd/system/app.service", "/etc/systemd/app.service")
    case.begin()
    write("/lib/systemd/system/app.service", "bad")
    case.take("seal")
    case.undo()


def an_administrator_works_after_a_cancel(case):
    write("/etc/passwd", "root")
    case.begin()
    write("/etc/app.conf", "the role's")
    write("/etc/passwd", "root and alice")
    write("/etc/sudoers.d/alice", "the administrator's")
    case.undo()


def a_program_is_broken(case):
    write("/etc/motd", "hello")
    for path in ("/usr/bin/kubelet", "/usr/local/bin/tool", "/opt/cni/bin/bridge"):
        write(path, f"the good {path}")
    case.begin()
    write("/usr/bin/new", "a broken kubelet")
    os.rename("/usr/bin/new", "/usr/bin/kubelet")
    write("/usr/local/bin/tool", "a broken tool")
    os.unlink("/opt/cni/bin/bridge")
    case.take("seal")
    case.undo()


def a_file_behind_a_link_is_broken(case):
    write("/srv/app/main.conf", "good")
    write("/etc/motd", "hello")
    os.symlink("/srv/app", "/etc/app")
    case.begin()
    write("/etc/app/main.conf", "bad")
    case.take("seal")
    case.undo()


def the_clouds_config_is_broken(case):
    write("/etc/kubernetes/cloud.conf", "[Global]\nregion=one")
    case.begin()
    write("/etc/kubernetes/cloud.conf", "[Global]\nregion=")
    case.take("seal")
    case.undo()


def a_link_is_repointed(case):
    write("/srv/app/main.conf", "good")
    write("/srv/other/main.conf", "someone else's")
    write("/etc/motd", "hello")
    os.symlink("/srv/app", "/etc/app")
    write("/etc/tool/main.conf", "good too")
    case.begin()
    write("/etc/app/main.conf", "bad")
    os.unlink("/etc/app")
    shutil.rmtree("/etc/tool")
    for link in ("/etc/app", "/etc/tool"):
        os.symlink("/srv/other", link)
    case.take("seal")
    case.undo()


def the_change_fills_the_disk(case):
    write("/usr/bin/kubelet", "good" * 2_000_000)  # more than any room that the undo has put by
    write("/etc/app.conf", "good")
    case.begin()
    write("/usr/bin/kubelet", "bad" * 3_000_000)
    write("/etc/app.conf", "bad")
    write("/etc/new.conf", "new")
    case.limit_disks({os.stat("/").st_dev: (0, PLENTY)})
    assert not case.undo().failure


def _begin_with_hard_links(case):
    for path in ("/usr/bin/kubelet", "/opt/cni/bin/bridge", "/etc/app.conf"):
        write(path, f"the good {path}")
    write("/var/lib/kubelet/config.yaml", "maxPods: 110")
    case.disks.add_ballast(os.stat("/").st_dev, 3 << 20)
    case.limit_disks({os.stat("/").st_dev: (256 << 10, PLENTY)})
    case.begin()
    assert "hard links in place of copies" in case.outcome.kinds


def there_is_room_only_for_hard_links(case):
    _begin_with_hard_links(case)
    write("/usr/bin/new", "a broken kubelet")
    os.rename("/usr/bin/new", "/usr/bin/kubelet")
    shutil.rmtree("/opt/cni")
    case.take("seal")
    assert not case.undo().failure


def a_cancelled_change_leaves_no_byte_free(case):
    _begin_with_hard_links(case)
    for number in range(200):  # whose listing needs room too
        write(f"/etc/new-{number}", "")
    os.unlink("/etc/app.conf")
    case.limit_disks({os.stat("/").st_dev: (0, PLENTY)})
    report = case.undo()
    assert not report.failure
    assert case.take("undo").set_aside == report.set_aside != [], "a later run must be told too"


def a_second_role_edits_what_the_first_has_brought(case):
    write("/etc/motd", "hello")
    case.begin()
    write("/etc/app.conf", "the first role's")
    case.take("seal")
    case.go_on_to("second", case.change_id)
    case.take("activate")
    write("/etc/app.conf", "the second role's")
    case.take("seal")
    case.undo()


def configs_outside_etc_were_edited_after_staging(case):
    paths = ("/var/lib/kubelet/config.yaml", "/srv/app/main.conf")
    write("/etc/motd", "hello")
    os.symlink("/srv/app", "/etc/app")
    for text, step in (("first", "stage"), ("second", "activate"), ("broken", "seal")):
        for path in paths:
            write(path, text)
        case.take(step)
    case.undo()


def kubelets_config_becomes_a_folder(case):
    write("/var/lib/kubelet/config.yaml", "maxPods: 110")
    case.begin()
    os.unlink("/var/lib/kubelet/config.yaml")
    write("/var/lib/kubelet/config.yaml/by-mistake", "maxPods: 2")
    case.take("activate")
    case.undo()


def a_folder_with_one_of_two_hard_links_is_moved_away(case):
    write("/usr/lib/app/tool", "good")
    os.link("/usr/lib/app/tool", "/usr/lib/tool")
    time.sleep(0.05)  # a file that is brand new is always compared with care
    case.begin()
    os.rename("/usr/lib/app", "/var/app")
    case.take("seal")
    case.undo()


def tries_hide_their_edits_below_mounts(case):
    write("/srv/share/data", "the only copy")
    write("/etc/app/in\rner/main.conf", "good")
    case.begin()
    write("/etc/app/in\rner/main.conf", "bad")
    sandbox.bind("/srv/share", "/etc/app/in\rner")
    case.take("activate")
    sandbox.bind("/srv/share", "/etc/app")
    case.take("activate")
    sandbox.unmount("/etc/app")
    case.take("seal")
    case.undo()


def a_new_mount_hides_an_earlier_one_of_the_same_share(case):
    write("/srv/share/data", "the only copy")
    os.makedirs("/etc/app/share")
    sandbox.bind("/srv/share", "/etc/app/share")
    case.begin()
    sandbox.bind("/srv/share", "/etc/app")
    case.take("seal")
    case.undo()


def a_file_without_a_copy_is_written_in_place(case):
    _begin_with_hard_links(case)
    case.overwritten.add((os.stat("/").st_dev, os.stat("/etc/app.conf").st_ino))
    write("/etc/app.conf", "bad")
    case.take("seal")
    assert case.undo().failure


def an_administrator_edits_a_file_of_the_role(case):
    write("/etc/app.conf", "good")
    case.begin()
    write("/etc/app.conf", "the role's")
    case.take("seal")
    case.expect_edits_after_sealing()
    write("/etc/app.conf", "the administrator's")
    assert case.undo().failure


def the_source_of_a_mount_is_moved(case):
    write("/opt/app/data", "in use")
    os.makedirs("/usr/share/app")
    sandbox.bind("/opt/app", "/usr/share/app")
    case.begin()
    os.rename("/opt/app", "/opt/moved")
    case.take("seal")
    case.undo()
    assert Path("/usr/share/app/data").read_text() == "in use"


def a_new_tmpfs_is_mounted_twice(case):
    for folder in ("/etc/one", "/etc/two"):
        os.makedirs(folder)
    case.begin()
    case.disks.mount_new("/etc/one")
    write("/etc/one/data", "only in memory")
    sandbox.bind("/etc/one", "/etc/two")
    case.take("seal")
    assert case.undo().failure


def the_top_one_of_three_mounts_is_removed(case):
    for name in ("one", "two", "three"):
        write(f"/srv/{name}/data", name)
        os.makedirs("/etc/app", exist_ok=True)
        sandbox.bind(f"/srv/{name}", "/etc/app")
    case.begin()
    sandbox.unmount("/etc/app")
    case.take("seal")
    assert case.undo().failure
    assert Path("/etc/app/data").read_text() == "two"


def a_folder_is_moved_with_a_mount_in_it(case):
    write("/srv/disk/data", "in use")
    os.makedirs("/opt/app/disk")
    sandbox.bind("/srv/disk", "/opt/app/disk")
    case.begin()
    os.rename("/opt/app", "/opt/moved")
    case.take("seal")
    assert case.undo().failure
    assert Path("/opt/moved/disk/data").read_text() == "in use"


RESTORED_CASES = (
    a_share_is_mounted_into_etc,
    a_file_is_moved_into_etc,
    kubelets_folder_is_a_link,
    a_unit_is_named_through_lib,
    an_administrator_works_after_a_cancel,
    a_program_is_broken,
    a_file_behind_a_link_is_broken,
    the_clouds_config_is_broken,
    a_link_is_repointed,
    the_change_fills_the_disk,
    there_is_room_only_for_hard_links,
    a_cancelled_change_leaves_no_byte_free,
    a_second_role_edits_what_the_first_has_brought,
    configs_outside_etc_were_edited_after_staging,
    kubelets_config_becomes_a_folder,
    a_folder_with_one_of_two_hard_links_is_moved_away,
    tries_hide_their_edits_below_mounts,
    a_new_mount_hides_an_earlier_one_of_the_same_share,
)
NAMED_CASES = (
    a_file_without_a_copy_is_written_in_place,
    an_administrator_edits_a_file_of_the_role,
    the_source_of_a_mount_is_moved,
    a_folder_is_moved_with_a_mount_in_it,
    a_new_tmpfs_is_mounted_twice,
    the_top_one_of_three_mounts_is_removed,
)
