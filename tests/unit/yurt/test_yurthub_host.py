"""The hub's steps on a folder of files, with a stand-in for systemctl. Waiting is left to the lab."""

import json
import shutil

import pytest

from plugins.module_utils.errors import Failure
from plugins.module_utils.host.kubelet import FLAGS, KUBECONFIG
from plugins.module_utils.host.machine import Machine
from plugins.module_utils.host.undo_record import HOME
from plugins.module_utils.yurt import layout, node_requests, records, redirect
from plugins.module_utils.yurt.host import Hub
from tests.support.commands import ROOT

DIRECT = 'KUBELET_KUBEADM_ARGS="--a=1"\n'
TOKEN = "abcdef.0123456789abcdef"
CACHED = f"{layout.CACHE}/kubelet/pods"
CONVERT = {"before": "", "hash": "host:1", "change": "a"}
NEXT = {"before": "north v1", "hash": "host:2", "change": "b"}
RELEASED = ROOT / "tests/fixtures/ec7529d/hosts"


class Systemctl:
    """`events` has each start and stop, with what the unit then read."""

    def __init__(self, root):
        self.files, self.events, self.hub_runs = Machine(None, root), [], False

    def __call__(self, command):
        verb, unit = command[1], command[-1]
        if (verb, unit) == ("restart", "kubelet"):
            marked = redirect.is_marked(self.files)
            self.files.write("/proc/7/cmdline", f"--kubeconfig={layout.HUB_KUBECONFIG if marked else KUBECONFIG}")
            self.events.append("kubelet to hub" if marked else "kubelet to API")
        elif (verb, unit) == ("restart", "yurthub"):
            self.hub_runs = True
            self.events.append(f"start {self.files.text(layout.PROGRAM)[-7:].strip()}")
        elif (verb, unit) == ("stop", "yurthub") and self.hub_runs:
            self.hub_runs = False
            self.events.append("stop")
        if verb in ("is-active", "is-enabled"):
            return int(not (unit == "yurthub" and self.hub_runs)), ""
        return 0, "MainPID=7\nNRestarts=0\n" * (verb == "show")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setattr(redirect, "trouble", lambda *_: "")
    for request in ("hub_trouble", "trouble_through_hub", "direct_trouble", "missing_rights"):
        monkeypatch.setattr(node_requests, request, lambda *_: "")
    machine = Machine(Systemctl(tmp_path), tmp_path)
    machine.write(FLAGS, DIRECT)
    machine.write(KUBECONFIG, "server: https://api.invalid:6443")
    return machine


def take(machine, step, change=None, **work):
    return Hub(machine).take(step, change, **work)


def switch(machine, to_hub):
    take(machine, "switch", node="n", to_hub=to_hub, seconds=0)


def install(machine, change, version, identity="i", fresh=False, adopt=False, **work):
    take(machine, "activate", change, labels={"pool": change["before"]}, adopt=adopt)
    machine.write(layout.STAGED, version)
    state = {"pool": "north", "version": version, "identity": identity}
    take(machine, "install", state=state, arguments=[f"--bootstrap-file={version}"], staged=True, fresh=fresh, **work)


def finish(machine, change, on_hub=True):
    take(machine, "verify", node="n", on_hub=on_hub, seconds=0)
    take(machine, "commit", change)


def hub_files(machine):
    names = (*records.FILES, layout.HUB_KUBECONFIG, FLAGS)
    return {name: (path.stat().st_mode, path.read_text()) for name in names if (path := machine.path(name)).exists()}


def bring_back(machine, change):
    """Returns the events."""
    machine.run.events.clear()
    assert take(machine, "reopen", component=change)["hub"]
    take(machine, "restore")
    machine.run.events.append("ready")
    switch(machine, to_hub=True)
    take(machine, "forget")
    return machine.run.events


@pytest.fixture
def converted(machine):
    install(machine, CONVERT, "v1")
    switch(machine, to_hub=True)
    finish(machine, CONVERT)
    machine.write(CACHED, "pods")
    return hub_files(machine)


@pytest.mark.parametrize(("identity", "keeps_cache"), [("i", True), ("of another cluster", False)])
def test_an_upgrade_is_undone_without_a_restart_of_kubelet(machine, converted, identity, keeps_cache):
    install(machine, NEXT, "v2", identity)
    install(machine, NEXT, "v3", identity)  # a further try
    assert bring_back(machine, NEXT) == [*["stop"] * (not keeps_cache), "start v1", "ready"]
    assert (hub_files(machine), machine.path(CACHED).exists()) == (converted, keeps_cache)
    assert not machine.path(HOME).exists()


def test_a_committed_revert_is_undone_and_kubelet_keeps_what_kubeadm_wrote_since(machine, converted):
    take(machine, "activate", NEXT, labels={}, adopt=False)
    switch(machine, to_hub=False)
    take(machine, "remove")
    finish(machine, NEXT, on_hub=False)
    assert (list(hub_files(machine)), machine.text(FLAGS), machine.path(layout.OWN).exists()) == (
        [FLAGS],
        DIRECT,
        False,
    )
    machine.write(FLAGS, DIRECT.replace("--a=1", "--b=2"))

    assert bring_back(machine, NEXT) == ["start v1", "ready", "kubelet to hub"]
    mode, flags = converted[FLAGS]
    assert hub_files(machine) == {**converted, FLAGS: (mode, flags.replace("--a=1", "--b=2"))}


def test_on_the_way_back_from_a_move_kubelet_leaves_the_new_hub_first(machine, converted):
    take(machine, "activate", NEXT, labels={}, adopt=False)
    switch(machine, to_hub=False)
    take(machine, "remove", keep_program=True)
    install(machine, NEXT, "v2", fresh=True)
    switch(machine, to_hub=True)
    assert bring_back(machine, NEXT) == ["kubelet to API", "start v1", "ready", "kubelet to hub"]
    assert hub_files(machine) == converted


def test_a_change_that_never_began_takes_no_other_back(machine, converted):
    machine.write(layout.STAGED, "v2")
    assert take(machine, "reopen", component=NEXT) == {}
    assert not machine.path(layout.STAGED).exists()
    assert take(machine, "reopen", component=CONVERT) == {"hub": False, "pods": True, "labels": {"pool": ""}}


def test_a_token_never_reaches_the_undo_record(machine, converted):
    for _try in range(2):
        install(machine, NEXT, "v2", token=TOKEN)
    take(machine, "reopen", component=NEXT)
    assert take(machine, "restore")["needs_token"]
    take(machine, "revive", token=TOKEN)
    holders = [path for path in machine.root.rglob("*") if path.is_file() and TOKEN in path.read_text()]
    assert (holders, holders[0].stat().st_mode & 0o777) == ([machine.path(layout.BOOTSTRAP_FILE)], 0o600)
    take(machine, "remove")
    assert not any(TOKEN in path.read_text() for path in machine.root.rglob("*") if path.is_file())


def test_the_backup_of_an_adopted_hub_outlasts_the_undo_record(machine):
    key = f"{layout.DATA}/pki/2026.pem"
    machine.write(key, "key", 0o600)
    machine.link(layout.CLIENT_CERTIFICATE, "2026.pem")
    machine.write(layout.PROGRAM, "theirs", 0o755)
    for version in ("v1", "v2"):
        install(machine, plain := {"before": "", "hash": version}, version, fresh=True, adopt=True)
        finish(machine, plain)
    assert not machine.path(HOME).exists()
    assert [machine.text(layout.ADOPTED + name) for name in (layout.PROGRAM, layout.CLIENT_CERTIFICATE)] == [
        "theirs",
        "key",
    ]
    assert [machine.path(layout.ADOPTED + name).stat().st_mode & 0o777 for name in ("", key)] == [0o700, 0o600]


def released(machine, moment):
    """Returns the change as a rollout names it."""
    shutil.copytree(RELEASED / moment, machine.root, dirs_exist_ok=True)
    machine.write("/proc/7/cmdline", f"--kubeconfig={layout.HUB_KUBECONFIG}")
    machine.run.hub_runs = True
    change, _rest, named = json.loads(machine.text(records.RELEASED_UNDO))["change"].partition(":")
    return dict(zip(("change", "before", "hash"), (change, *named.split(">")), strict=True))


@pytest.mark.parametrize("tried_again", [False, True])
@pytest.mark.parametrize("moment", ["upgraded", "mid-batch"])
def test_an_upgrade_by_the_first_release_is_undone(machine, moment, tried_again):
    change = released(machine, moment)
    assert take(machine, "inspect", node="n", namespace="ns")["interrupted"] == (moment == "mid-batch")
    earlier = {name: machine.text(f"{records.RELEASED_COPIES}/{name.rpartition('/')[2]}") for name in records.FILES}
    machine.write(CACHED, "pods")
    if tried_again:
        install(machine, change, "v2", records.read(machine)["identity"])
    assert bring_back(machine, change) == ["start v1.7.0", "ready"]
    assert {name: machine.text(name) for name in records.FILES} == earlier
    assert machine.path(layout.PROGRAM).stat().st_mode & 0o777 == 0o755
    assert ([path.name for path in machine.path(layout.OWN).iterdir()], machine.text(CACHED)) == (
        ["state.json"],
        "pods",
    )


def test_a_convert_by_the_first_release_leads_back_to_no_hub(machine):
    change = released(machine, "installed")
    assert take(machine, "reopen", component={**change, "before": "north v1.7.0"}) == {}
    noted = take(machine, "reopen", component=change)
    assert noted == {"hub": False, "pods": True, "labels": {"openyurt.io/is-edge-worker": None}}


def test_a_change_of_flags_by_the_first_release_is_not_undone_with_the_next(machine):
    change = {**released(machine, "upgraded"), "before": "north v1.7.1", "change": "a repair"}
    machine.write(records.RELEASED_UNDO, machine.text(records.RELEASED_UNDO).replace("v1.7.0", "v1.7.1"))
    install(machine, change, "v2", records.read(machine)["identity"])
    assert bring_back(machine, change) == ["start v1.7.1", "ready"]


def test_yurthub_records_format_1(machine):
    earlier = (
        '{"format":1,"pool":"north","version":"v1.7.0","source":"aa","identity":"i","pod_address":"169.254.2.1:10268",'
        '"addresses":["127.0.0.1","169.254.2.1"],"firewall":[["10.244.1.0/24","10268"]],"program":"bb"}'
    )
    undo = '{"format":1,"change":"c1:north v1.7.0>host:h","open":false,"hub":true,"labels":{"a":null},"pods":true}'
    files = {"undo.json": undo, "undo/state.json": earlier, "undo/yurthub": "program", "undo/10-yurthub.conf": "flags"}
    for name, text in files.items():
        machine.write(f"/var/lib/nodesmith/yurthub/{name}", text)
    machine.write(CACHED, "of another identity")
    noted = take(machine, "reopen", component={"change": "c1", "before": "north v1.7.0", "hash": "host:h"})
    assert (noted["labels"], take(machine, "restore")["state"]["pool"]) == ({"a": None}, "north")
    assert machine.text("/var/lib/nodesmith/yurthub/state.json") == earlier
    assert (machine.text("/usr/local/bin/yurthub"), machine.path(CACHED).exists()) == ("program", False)


@pytest.mark.parametrize("name", [records.RELEASED_UNDO, layout.STATE])
@pytest.mark.parametrize(
    ("content", "message"),
    [(b'{"format":2}', "Upgrade nodesmith.kube"), *((text, "json is damaged") for text in (b"{", b"[1]", b"7", b"{}"))],
)
def test_a_record_that_cannot_be_read_is_named_and_kept(machine, name, content, message):
    machine.write(name, content)
    with pytest.raises(Failure, match=message):
        take(machine, "inspect", node="n", namespace="ns")
    assert machine.read(name) == content
