"""Applying, committing and rolling back on a folder of files, with stand-ins for systemctl and the runtime."""

import base64
import json
import re
import shutil
from pathlib import Path

import pytest

from plugins.module_utils.errors import Failure
from plugins.module_utils.host import cri
from plugins.module_utils.host.machine import Machine
from plugins.module_utils.kata import plan, store
from plugins.module_utils.kata.host import Kata
from plugins.module_utils.kata.host_records import HOME, RELEASED_UNDO, STATE
from plugins.module_utils.kata.preflight import UNIT, UNIT_FILE
from plugins.module_utils.kata.releases import RELEASES, Shim
from plugins.module_utils.kata.settings import parse
from plugins.module_utils.kata.toml_text import with_block, without_block
from plugins.module_utils.stored import digest

CONFIG, WRAPPER = "/etc/containerd/config.toml", "/usr/local/bin/wrapper"
RUNTIME = {"distribution": "containerd", "unit": "containerd", "config": CONFIG, "socket": "/none"}
MINE = "version = 2\n"
QEMU = Shim("qemu")
RELEASED = Path(__file__).parents[2] / "fixtures/ec7529d/hosts"


@pytest.fixture(autouse=True)
def releases_named_by_a_letter(monkeypatch):
    monkeypatch.setattr(store, "OWN_NAMES", f"{store.OWN_NAMES}|[a-z]")


class Host:
    """Its runtime has the handlers that the config named at the last restart."""

    def __init__(self, root):
        self.machine = Machine(self.run, root)
        self.handlers, self.pods, self.units = ["runc"], {}, {"is-active": set(), "is-enabled": set()}

    def run(self, command):
        verb, unit = command[1], command[-1]
        if (verb, unit) == ("restart", "containerd"):
            assert not self.broken_imports()
            self.handlers = ["runc", *re.findall(r"kata-qemu", self.machine.text(CONFIG))[:1]]
        elif verb in ("restart", "enable"):
            assert self.machine.read(UNIT_FILE)
            self.units["is-active" if verb == "restart" else "is-enabled"].add(unit)
        elif verb in ("stop", "disable"):
            self.units["is-active" if verb == "stop" else "is-enabled"].discard(unit)
        return int(unit not in self.units.get(verb, [unit])), ""

    def broken_imports(self):
        return [
            name for name in re.findall(r"# import (\S+)", self.machine.text(CONFIG)) if not self.machine.read(name)
        ]

    def take(self, step, change=None, **work):
        return Kata(self.machine).take(step, change, **work)

    def unpack(self, release):
        for name in (QEMU.program, QEMU.config):
            self.machine.write(f"{RELEASES}/{release}/{name}", release)

    def apply(self, release, files=None, steps=("verify", "commit"), adopt=False, seen=None):
        """An empty release uninstalls. Returns the change."""
        old, text = Kata(self.machine).state, self.machine.text(CONFIG)
        change = {"before": old.get("version", "absent"), "hash": release or "absent", "change": f"to {release}"}
        state = {}
        if release:
            self.unpack(release)
            state = {"version": release, "release": release, "previous": old.get("release", ""), "shims": ["qemu"]}
            state |= {"runtime": RUNTIME, "homes": {CONFIG: None}}
        files = {CONFIG: configured(release, text) if release else without_block(text), **(files or {})}
        self.take(
            "activate", change, runtime=RUNTIME, state=state, files=files, seen=seen or {}, restart=True, adopt=adopt
        )
        for step in steps:
            self.take(step, change, **({} if step == "commit" else {"timeout": 0}))
        return change

    def roll_back(self, change):
        return self.take("undo", change, timeout=0)

    @property
    def has(self):
        return self.machine.text(CONFIG), store.active(self.machine)

    @property
    def releases(self):
        return sorted(path.name for path in self.machine.path(RELEASES).glob("*"))


@pytest.fixture
def host(tmp_path, monkeypatch):
    host = Host(tmp_path)
    host.machine.write(CONFIG, MINE)
    monkeypatch.setattr(cri, "handlers", lambda socket: host.handlers)
    monkeypatch.setattr(cri, "running_pods", lambda socket: host.pods)
    return host


def configured(release, base=MINE):
    return with_block(base, {"kata-qemu": {"release": release}})


def test_a_rollback_in_a_later_run_keeps_what_was_edited_since(host):
    host.apply("a")
    change = host.apply("b")
    host.machine.write(CONFIG, b"# new\n" + host.machine.read(CONFIG))
    host.roll_back(change)
    assert host.has == ("# new\n" + configured("a"), "a")


def test_a_config_that_was_replaced_since_stays_and_a_file_that_is_all_ours_goes_back(host):
    change = host.apply("a", {WRAPPER: "ours"})
    host.machine.write(CONFIG, "# replaced\n")
    host.machine.write(WRAPPER, "edited")
    host.roll_back(change)
    assert (host.has, host.machine.read(WRAPPER)) == (("# replaced\n", ""), None)


def test_an_interrupted_change_goes_back_to_before_its_first_attempt(host):
    host.apply("a", steps=[])
    host.machine.write(CONFIG, b"# new\n" + host.machine.read(CONFIG))
    host.roll_back(host.apply("b", steps=[]))
    assert host.has == ("# new\n" + MINE, "")
    assert not host.machine.path(HOME).exists()


def test_the_rollback_of_a_change_that_never_started_undoes_no_other(host):
    host.apply("a")
    other = {"before": "a", "hash": "b", "change": "to b"}
    assert host.take("way_back", of=other, min_free_mb=0) == {"installed": {"version": "a", "shims": ["qemu"]}}
    assert host.roll_back(other) == {"changed": False}
    assert host.has == (configured("a"), "a")


def test_staging_and_a_refused_change_keep_the_way_back_from_the_change_before(host):
    change = host.apply("a")
    host.take("stage", release={})
    with pytest.raises(Failure, match="changed while this run was reading it"):
        host.apply("b", seen={CONFIG: base64.b64encode(b"older").decode()})
    assert host.has == (configured("a"), "a")
    host.roll_back(change)
    assert host.has == (MINE, "")


def test_a_failed_adoption_gives_everything_back_and_no_import_is_ever_missing(host, monkeypatch):
    machine, theirs = host.machine, f"# import /opt/kata/VERSION\n# import {WRAPPER}\n"
    machine.write("/opt/kata/VERSION", b"theirs")
    machine.write(WRAPPER, b"#!/bin/sh", 0o755)
    machine.write(CONFIG, theirs)
    broken = []
    monkeypatch.setattr("os.fsync", lambda descriptor: broken.extend(host.broken_imports()))
    change = host.apply("a", {WRAPPER: None, CONFIG: configured("a")}, steps=[], adopt=True)
    assert (machine.read(WRAPPER), store.active(machine)) == (None, "a")
    host.roll_back(change)
    assert (machine.text("/opt/kata/VERSION"), machine.text(CONFIG), broken) == ("theirs", theirs, [])
    assert machine.path(WRAPPER).stat().st_mode & 0o777 == 0o755


def test_a_change_is_unfinished_until_its_probe_pods_have_started(host):
    host.apply("a", steps=["read_back"])
    assert Kata(host.machine).unfinished
    host.take("verify", timeout=0)
    assert not Kata(host.machine).unfinished


def test_what_lies_beside_the_releases_is_left_alone(host):
    strays = ["notes.txt", "3.20.0.bak/bin/shim", "lost+found/1", "3.19.0-0a1b2c3d"]
    for name in strays:
        host.machine.write(f"{RELEASES}/{name}", "mine")
    for release in ("3.20.0-00000000", "3.21.0-11111111", "4.1.0-rc.1-22222222", ""):
        host.apply(release)
    assert host.releases == sorted(name.partition("/")[0] for name in strays)
    assert [host.machine.text(f"{RELEASES}/{name}") for name in strays] == ["mine"] * 4


def test_only_the_commit_deletes_releases(host):
    host.apply("a")
    host.apply("b")
    change = host.apply("c", steps=["verify"])
    assert host.releases == ["a", "b", "c"]
    assert [host.take("commit", change)["changed"] for _time in range(2)] == [True, False]
    assert host.releases == ["b", "c"]


@pytest.mark.parametrize("steps", [[], ["verify"], ["verify", "commit"]], ids=["applied", "verified", "committed"])
def test_an_uninstall_is_undone(host, steps):
    overrides = f"{RELEASES}/a/{QEMU.overrides}"
    host.apply("a", {UNIT_FILE: "unit", overrides: "more memory"})
    change = host.apply("", {UNIT_FILE: None}, steps)
    assert (host.has, host.handlers, host.units["is-enabled"]) == ((MINE, ""), ["runc"], set())
    gone = host.take("way_back", of=change, min_free_mb=0).get("gone", {}).get("release")
    assert (gone, host.releases) == (("a", []) if "commit" in steps else (None, ["a"]))
    if gone:
        host.unpack(gone)
    assert host.roll_back(change)["installed"] == {"version": "a", "shims": ["qemu"]}
    assert (host.has, host.machine.text(overrides)) == ((configured("a"), "a"), "more memory")
    assert host.units == {"is-active": {UNIT}, "is-enabled": {UNIT}}


def test_an_uninstall_is_not_undone_over_another_installers_kata(host):
    host.apply("a")
    change = host.apply("", steps=["verify"])
    host.machine.link("/opt/kata", "theirs")
    with pytest.raises(Failure, match="Another installer has made /opt/kata"):
        host.roll_back(change)
    assert host.has == (MINE, "")


def test_a_running_pod_refuses_an_uninstall_and_the_rollback_of_an_installation(host):
    change = host.apply("a")
    host.pods = {"default/p": "kata-qemu"}
    for attempt in (lambda: host.apply(""), lambda: host.roll_back(change)):
        with pytest.raises(Failure, match="would kill them: default/p"):
            attempt()
    assert (host.has, Kata(host.machine).unfinished) == ((configured("a"), "a"), False)


ARCHIVE, SUM = "kata-static-3.20.0-amd64.tar.xz", "1" * 64


def restaging(recorded, given):
    state = {"version": "3.20.0", "shims": ["qemu"], "release": f"3.20.0-{digest([SUM])[:8]}", **recorded}
    facts = {"gone": state, "architecture": "x86_64", "space_problems": [], "zstd": False}
    return plan.restaging(facts, parse({"checksums": given}))


@pytest.mark.parametrize(
    ("recorded", "given"), [({"checksums": {ARCHIVE: SUM}}, {ARCHIVE: "2" * 64}), ({}, {ARCHIVE: SUM})]
)
def test_a_release_is_staged_again_from_the_same_archives(recorded, given):
    assert restaging(recorded, given)["archives"] == [{"name": ARCHIVE, "sha256": SUM, "compression": "xz"}]


@pytest.mark.parametrize(("given", "cause"), [({}, f"no entry for {ARCHIVE}"), ({ARCHIVE: "2" * 64}, "other archives")])
def test_a_state_of_format_1_needs_the_checksums_that_it_was_made_from(given, cause):
    with pytest.raises(Failure, match=cause):
        restaging({}, given)


@pytest.mark.parametrize(("moment", "back"), [("installed", None), ("upgraded", "3.20.0"), ("mid-batch", "3.20.0")])
def test_an_undo_record_of_format_1_rolls_back(host, moment, back):
    machine = host.machine
    shutil.copytree(RELEASED / moment, machine.root, dirs_exist_ok=True)
    undo, config = json.loads(machine.text(RELEASED_UNDO)), machine.text(CONFIG)
    machine.link("/opt/kata", store.link_to(Kata(machine).state["release"]))
    host.run(["systemctl", "restart", "containerd"])
    assert Kata(machine).unfinished == (moment == "mid-batch")
    assert Kata(machine).can_undo({"before": "x", "hash": "y"}) == (moment == "mid-batch")
    before, goal = undo["change"].split(">")
    assert host.roll_back({"before": before, "hash": goal, "change": "c"})["installed"].get("version") == back
    assert host.has == (config if back else without_block(config), undo["active"])
    assert (Kata(machine).state, Kata(machine).undo.record) == (undo["state"], None)


@pytest.mark.parametrize("moved", [False, True])
def test_an_interrupted_adoption_of_format_1_is_given_back_with_its_unit(host, moved):
    def file(before, written):
        before, written = (text and base64.b64encode(text.encode()).decode() for text in (before, written))
        return {"before": before, "mode": 0o644, "written": written}

    machine, theirs = host.machine, f"# import /opt/kata/VERSION\n# import {WRAPPER}\n"
    machine.write("/opt/theirs/VERSION", "theirs")
    machine.link(store.ADOPTED if moved else "/opt/kata", "theirs")
    if moved:
        machine.link("/opt/kata", store.link_to("a"))
    machine.write(CONFIG, configured("a"))
    machine.write(UNIT_FILE, "unit")
    host.units = {"is-active": {UNIT}, "is-enabled": {UNIT}}
    files = {CONFIG: file(theirs, configured("a")), UNIT_FILE: file(None, "unit"), WRAPPER: file("script", None)}
    undo = {"state": {}, "active": "", "adopted": True, "moved": True, "files": files, "signs": [], "format": 1}
    undo |= {"change": "absent>a", "finished": False, "runtime": RUNTIME, "restart": True}
    machine.write(RELEASED_UNDO, json.dumps(undo))
    host.roll_back({})
    assert (machine.text("/opt/kata/VERSION"), machine.text(CONFIG), machine.read(UNIT_FILE)) == (
        "theirs",
        theirs,
        None,
    )
    assert host.units == {"is-active": set(), "is-enabled": set()}


@pytest.mark.parametrize("name", [STATE, RELEASED_UNDO])
@pytest.mark.parametrize(
    ("content", "message"),
    [(b'{"format":3}', "Upgrade nodesmith.kube"), *((text, "json is damaged") for text in (b"{", b"[1]", b"7", b"{}"))],
)
def test_a_record_that_cannot_be_read_is_named_and_kept(host, name, content, message):
    host.machine.write(name, content)
    with pytest.raises(Failure, match=message):
        host.take("commit")
    assert host.machine.read(name) == content
