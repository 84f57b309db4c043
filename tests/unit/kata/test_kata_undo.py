"""Applying and rolling back on a folder of files. No runtime answers there, so each rollback ends by saying so."""

import pytest

from plugins.module_utils.errors import Failure
from plugins.module_utils.host.machine import Machine
from plugins.module_utils.kata import host, snapshots, store
from plugins.module_utils.kata.toml_text import with_block

CONFIG, WRAPPER = "/etc/config.toml", "/usr/local/bin/wrapper"
MINE = "version = 2\n"


@pytest.fixture
def machine(tmp_path):
    machine = Machine(lambda command: (0, ""), tmp_path)
    machine.write(CONFIG, MINE.encode())
    machine.path("/opt").mkdir()
    return machine


def configured(release, base=MINE):
    return with_block(base, {"kata": {"release": release}})


def apply(machine, release, files=None, adopt=False, seen=None):
    runtime = {"distribution": "containerd", "unit": "x", "config": CONFIG, "socket": str(machine.path("/no"))}
    state = {"version": release, "release": release, "previous": "", "shims": ["qemu"], "runtime": runtime}
    texts = {CONFIG: configured(release, machine.text(CONFIG)), **(files or {})}
    contents = {name: snapshots.encode(text) for name, text in texts.items()}
    host.apply(machine, release, runtime, state, contents, seen or {}, restart=True, adopt=adopt)


def roll_back(machine, change):
    with pytest.raises(Failure, match="does not answer"):
        host.rollback(machine, change, timeout=0)


def test_a_rollback_in_a_later_run_keeps_what_was_edited_since(machine):
    apply(machine, "a")
    host.finish(machine)
    apply(machine, "b")
    host.finish(machine)
    machine.write(CONFIG, b"# new\n" + machine.read(CONFIG))
    roll_back(machine, "b")
    assert (machine.text(CONFIG), store.active(machine)) == ("# new\n" + configured("a"), "a")


def test_an_interrupted_change_goes_back_to_before_its_first_attempt(machine):
    apply(machine, "a")
    machine.write(CONFIG, b"# new\n" + machine.read(CONFIG))
    apply(machine, "b")
    roll_back(machine, "b")
    assert (machine.text(CONFIG), store.active(machine)) == ("# new\n" + MINE, "")


def test_the_rollback_of_a_change_that_never_started_undoes_no_other(machine):
    apply(machine, "a")
    host.finish(machine)
    assert host.rollback(machine, "b", timeout=0) == {"installed": {"version": "a", "shims": ["qemu"]}}
    assert machine.text(CONFIG) == configured("a")


def test_a_failed_adoption_gives_everything_back(machine):
    machine.write("/opt/kata/VERSION", b"theirs")
    machine.write(WRAPPER, b"#!/bin/sh", 0o755)
    apply(machine, "a", {WRAPPER: None}, adopt=True)
    assert (machine.read(WRAPPER), store.active(machine)) == (None, "a")
    roll_back(machine, "a")
    assert (machine.text("/opt/kata/VERSION"), machine.text(CONFIG)) == ("theirs", MINE)
    assert machine.path(WRAPPER).stat().st_mode & 0o777 == 0o755


def test_a_file_that_changed_since_the_plan_is_not_overwritten(machine):
    with pytest.raises(Failure, match="changed while this run was reading it"):
        apply(machine, "a", seen={CONFIG: snapshots.encode("older")})
    assert (machine.text(CONFIG), store.active(machine)) == (MINE, "")
