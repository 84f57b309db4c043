import os

import pytest

from plugins.module_utils.errors import Failure
from plugins.module_utils.host.machine import Machine, run_here
from plugins.module_utils.host.systemd import Unit


@pytest.fixture
def machine(tmp_path):
    return Machine(root=tmp_path)


def test_a_write_a_link_and_a_removal_sync_their_folders(machine, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.readlink(f"/proc/self/fd/{descriptor}")))
    machine.write("/a/b/file", "text")
    assert synced[1:] == [str(machine.path(folder)) for folder in ("/a/b", "/a", "/")]
    for change in (lambda: machine.link("/a/link", "b"), lambda: machine.remove("/a/b")):
        synced.clear()
        change()
        assert synced == [str(machine.path("/a"))]


def test_a_write_keeps_the_mode_the_link_and_foreign_bytes(machine):
    machine.write("/real", b"caf\xe9", 0o640)
    machine.link("/link", "real")
    machine.write("/link", machine.text("/link") + "!")
    assert (machine.read("/real"), machine.path("/real").stat().st_mode & 0o777) == (b"caf\xe9!", 0o640)


def test_a_file_for_another_owner_is_not_written_through_a_link(machine):
    machine.write("/secret", "root's")
    machine.link("/frr.conf", "secret")
    machine.write("/frr.conf", "new", 0o640, (os.getuid(), os.getgid()))
    assert (machine.text("/secret"), machine.text("/frr.conf")) == ("root's", "new")


def test_a_write_that_fails_names_the_file(machine):
    machine.write("/file", "")
    with pytest.raises(Failure, match="file/below cannot be changed"):
        machine.write("/file/below", "")


def test_a_missing_and_a_slow_program_fail_as_in_a_shell():
    assert run_here(["no-such-program"])[0] == 127
    assert run_here(["sleep", "5"], 0.05) == (124, "It did not end within 0.05 s.")


@pytest.mark.parametrize(
    ("log", "words"),
    [
        ("F0102 x] first\nE0102 y] later\nx.service: Failed with result 'exit-code'.", "F0102 x] first"),
        ("containerd: failed to load TOML\nbye\nFailed to start x.service", "containerd: failed to load TOML"),
        ("one\ntwo", "two"),
        ("", "nothing"),
    ],
)
def test_the_last_error_of_a_unit_is_the_gravest_one(log, words):
    assert Unit(Machine(lambda command: (0, log)), "x").last_error() == words
