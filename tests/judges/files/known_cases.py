"""Changes with which an earlier undo lost data, or said that a changed host was as before."""

import os
from pathlib import Path

from tests.judges.files import sandbox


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


KNOWN_CASES = (
    a_share_is_mounted_into_etc,
    a_file_is_moved_into_etc,
    kubelets_folder_is_a_link,
    a_unit_is_named_through_lib,
    an_administrator_works_after_a_cancel,
    a_program_is_broken,
    a_file_behind_a_link_is_broken,
    the_clouds_config_is_broken,
)
