"""What a recorded change puts back, on a real file system."""

import os
import random
import shutil
from contextlib import suppress

import pytest

from plugins.module_utils.errors import Failure
from plugins.module_utils.host.machine import Machine
from plugins.module_utils.host.state import files as recorded_files
from plugins.module_utils.host.state.files import Files


@pytest.fixture
def machine(tmp_path):
    (tmp_path / "etc").mkdir()
    return Machine(lambda command: (0, ""), tmp_path.resolve())


def recorded(machine, change):
    """Returns the undoing."""
    files = Files(machine, ["/etc"])
    before = files.read()
    copies = files.copy(before)
    change()
    altered = files.compare(before, files.read())
    kept = Files(machine, ["/etc"], copies).copy({name: old for name, (old, _new) in altered.items()})
    return lambda: Files(machine, ["/etc"], kept).put_back(altered)


def picture(root):
    """Made without the code under test."""

    def described(path):
        found = path.lstat()
        content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        attributes = {} if path.is_symlink() else {key: os.getxattr(path, key) for key in os.listxattr(path)}
        return found.st_mode, found.st_uid, found.st_gid, content, attributes, path.is_file() and found.st_nlink

    return {path: described(path) for path in root.rglob("*")}


def scramble(root, chance):
    def somewhere():
        return root.joinpath("etc", *(chance.choice(["a", "b.d", "c é"]) for _name in range(chance.randint(1, 3))))

    def alter(path):
        steps = [
            lambda: path.write_bytes(chance.randbytes(chance.randint(0, 3))),
            path.mkdir,
            path.mkdir,
            path.unlink,
            lambda: shutil.rmtree(path),
            lambda: path.symlink_to("missing/target"),
            lambda: path.hardlink_to(somewhere()) if not path.exists() else None,
            lambda: path.chmod(chance.choice([0o700, 0o755, 0o4750])),
            lambda: os.chown(path, chance.randint(0, 2), chance.randint(0, 2)),
            lambda: os.setxattr(path, chance.choice(["user.x", "user.y"]), chance.randbytes(2)),
            lambda: path.rename(somewhere()),
        ]
        with suppress(OSError):
            chance.choice(steps)()

    for _name in range(25):
        alter(somewhere())


@pytest.mark.parametrize("seed", range(150))
def test_any_change_of_a_tree_is_undone(machine, seed):
    chance = random.Random(seed)
    scramble(machine.root, chance)
    scramble(machine.root, chance)
    before = picture(machine.root)
    undo = recorded(machine, lambda: scramble(machine.root, chance))
    for _try in range(2):
        assert undo() == []
        assert picture(machine.root) == before


def test_what_someone_has_changed_since_stays_and_is_named(machine):
    for name in ("ours", "both", "theirs"):
        machine.write(f"/etc/{name}", "old")
    undo = recorded(machine, lambda: [machine.write(f"/etc/{name}", "new") for name in ("ours", "both", "folder/ours")])
    for name in ("both", "theirs", "folder/theirs"):
        machine.write(f"/etc/{name}", "edited")
    assert undo() == ["Someone has changed /etc/both since, which stays as it is."]
    found = {name: machine.text(f"/etc/{name}") for name in ("ours", "both", "theirs", "folder/ours", "folder/theirs")}
    assert list(found.values()) == ["old", "edited", "edited", "", "edited"]


def test_credentials_and_the_control_planes_version_stay(machine):
    secrets = ["/etc/kubernetes/pki/etcd/peer.key", "/etc/kubernetes/admin.conf", "/etc/cni/net.d/calico-kubeconfig"]
    etcd, scheduler = (f"/etc/kubernetes/manifests/{name}.yaml" for name in ("etcd", "kube-scheduler"))
    for name in (*secrets, etcd, scheduler):
        machine.write(name, "image: one:1\n")
    assert not set(secrets) & Files(machine, ["/etc"]).read().keys()

    def change():
        for name in (*secrets, etcd):
            machine.write(name, "image: one:2\n")
        machine.write(scheduler, "image: one:1\ntypo")

    assert recorded(machine, change)() == [f"{etcd} stays: the control plane is never downgraded."]
    assert {machine.text(name) for name in (*secrets, etcd)} == {"image: one:2\n"}
    assert machine.text(scheduler) == "image: one:1\n"


def test_too_much_is_refused_without_reading_it(machine):
    with machine.path("/etc/large").open("wb") as file:
        file.truncate(recorded_files.MOST_BYTES + 1)
    with pytest.raises(Failure, match="passed at /etc/large"):
        Files(machine, ["/etc"]).size()
