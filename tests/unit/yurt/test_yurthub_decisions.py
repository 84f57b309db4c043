import io
import random
import tarfile
from dataclasses import replace

import pytest
import yaml

from plugins.module_utils.errors import Failure
from plugins.module_utils.host import kubelet
from plugins.module_utils.host.machine import Machine
from plugins.module_utils.host.undo_record import checksum_of
from plugins.module_utils.yurt import layout, manager, plan, redirect
from plugins.module_utils.yurt.cluster import View
from plugins.module_utils.yurt.host import Hub
from plugins.module_utils.yurt.plan import Goal
from plugins.module_utils.yurt.settings import Settings, parse
from plugins.module_utils.yurt.states import EDGE_LABEL, POOL_LABEL
from tests.support.commands import ROOT

MARKER = b" --kubeconfig=/var/lib/openyurt/kubelet.conf --bootstrap-kubeconfig= "
ARCHIVE = "yurthub-v1.7.0-linux-amd64.tar.gz"
SUM = "a" * 64
SETTINGS = parse({"version": "1.7.0", "checksums": {ARCHIVE: SUM}})
NEW = View("n", "convert_pending", {POOL_LABEL: "north"}, pod_ranges=("10.244.1.0/24", "fd00:1::/64"))
CONVERTED = replace(NEW, state="converted", labels={POOL_LABEL: "north", EDGE_LABEL: "true"})
BARE = {
    **dict.fromkeys(["foreign", "traces", "has_data", "has_client_certificate", "firewalld", "serving"], False),
    **dict.fromkeys(["on_hub", "wired", "interrupted", "pods_pending"], False),
    **dict.fromkeys(["static_pod", "cut_off", "node_ip", "program", "unit", "drop_in"], ""),
    **{"state": {}, "problems": [], "missing_rights": [], "dummy_driver": True},
    **{"architecture": "x86_64", "server": "https://api:6443", "authority": "ca"},
}


def make(view=NEW, facts=None, goal=None, cluster="c", **settings):
    return plan.make(goal or Goal("north", False), view, facts or BARE, replace(SETTINGS, **settings), cluster)


def installed(**changes):
    made = make()
    return {
        **BARE,
        **dict.fromkeys(["traces", "has_data", "serving", "on_hub", "wired"], True),
        **{"state": {**made.state, "program": "p"}, "program": "p"},
        **{"unit": layout.UNIT_TEXT, "drop_in": layout.drop_in(made.arguments), **changes},
    }


def machine_with(root, files, answer=lambda command: (0, "")):
    machine = Machine(answer, root)
    for name, content in files.items():
        machine.write(name, content.encode())
    return machine


def activated(machine):
    Hub(machine).take("activate", labels={}, adopt=False)
    return Hub(machine)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b'KUBELET_KUBEADM_ARGS="--a=1"\n', b'KUBELET_KUBEADM_ARGS="--a=1 @"\n'),
        (b'KUBELET_KUBEADM_ARGS=""', b'KUBELET_KUBEADM_ARGS=" @"'),
        (b"KUBELET_KUBEADM_ARGS=\r\nB=1\r\n", b"KUBELET_KUBEADM_ARGS= @\r\nB=1\r\n"),
        (b"KUBELET_KUBEADM_ARGS=--a=1 \n", b"KUBELET_KUBEADM_ARGS=--a=1  @\n"),
        (b"KUBELET_KUBEADM_ARGS='--a'\n", b"KUBELET_KUBEADM_ARGS='--a @'\n"),
        (b'KUBELET_KUBEADM_ARGS="--a \\\n --b=\\"\xe9\\""\n', b'KUBELET_KUBEADM_ARGS="--a \\\n --b=\\"\xe9\\" @"\n'),
        (
            b'KUBELET_KUBEADM_ARGS="--a"\nKUBELET_KUBEADM_ARGS="--b"\n#KUBELET_KUBEADM_ARGS="--c"\n',
            b'KUBELET_KUBEADM_ARGS="--a"\nKUBELET_KUBEADM_ARGS="--b @"\n#KUBELET_KUBEADM_ARGS="--c"\n',
        ),
    ],
)
def test_the_redirect_is_upstreams_marker_and_comes_out_to_the_byte(before, after):
    after = after.replace(b"@", MARKER)
    assert redirect.redirected(before) == redirect.redirected(after) == after
    assert redirect.direct(after) == redirect.direct(before) == before


def test_any_flags_survive_a_convert_and_a_revert():
    chance = random.Random(6)
    for _round in range(500):
        quote = chance.choice(['"', "'", ""])
        value = "".join(chance.choices(["--a=b", " ", "  ", "\t", "--kubeconfig=/x", "#", "=", "$X"], k=4))
        flags = f"KUBELET_KUBEADM_ARGS={quote}{value}{quote}{chance.choice(['', chr(10), chr(13) + chr(10)])}".encode()
        assert redirect.direct(redirect.redirected(flags)) == flags


@pytest.mark.parametrize(
    ("value", "left"),
    [
        (b"--a " + MARKER + b"--later", b"--a --later"),
        (b"--a " + MARKER.strip(), b"--a"),
        (b"--kubeconfig=/var/lib/openyurt/kubelet.conf --b", b" --b"),
    ],
)
def test_a_redirect_that_was_edited_since_is_removed_too(value, left):
    assert redirect.direct(b'KUBELET_KUBEADM_ARGS="%s"' % value) == b'KUBELET_KUBEADM_ARGS="%s"' % left


@pytest.mark.parametrize(
    "text", ["  server: https://[fd00::1]:6443\r\n", '{"server":"https://[fd00::1]:6443/","x":1}\n# server: https://b']
)
def test_the_api_address_is_kubelets_own(tmp_path, text):
    assert redirect.api_server(machine_with(tmp_path, {kubelet.KUBECONFIG: text})) == "https://[fd00::1]:6443"


def test_the_hubs_address_is_never_taken_for_the_api_servers(tmp_path):
    with pytest.raises(Failure, match="yurtadm join"):
        redirect.api_server(machine_with(tmp_path, {kubelet.KUBECONFIG: "server: http://127.0.0.1:10261"}))


@pytest.mark.parametrize("extra", ["/etc/default/kubelet", "/etc/sysconfig/kubelet"])
def test_extra_arguments_that_would_defeat_the_redirect_are_found_on_debian_and_rhel(tmp_path, extra):
    unit = f"ExecStart=$KUBELET_KUBEADM_ARGS\nEnvironmentFiles={kubelet.FLAGS} (x)\nEnvironmentFiles={extra} (x)\n"
    files = dict.fromkeys([kubelet.KUBECONFIG, kubelet.AUTHORITY, kubelet.CERTIFICATE], "")
    files |= {kubelet.FLAGS: "KUBELET_KUBEADM_ARGS=", extra: "#KUBELET_EXTRA_ARGS=--kubeconfig=/x"}
    machine = machine_with(tmp_path, files, lambda command: (0, unit))
    assert redirect.layout_problems(machine) == []
    machine.write(extra, b"KUBELET_EXTRA_ARGS=--kubeconfig=/x")
    assert extra in redirect.layout_problems(machine)[0]


def test_a_host_that_kubeadm_did_not_set_up_is_refused(tmp_path):
    facts = Hub(machine_with(tmp_path, {"/etc/os-release": "ID=ubuntu"}, lambda command: (1, ""))).inspect("n", "ns")
    with pytest.raises(Failure, match=r"cannot be an edge node: kubeadm did not set it up \(it lacks /var/lib/kubelet"):
        make(facts=facts)


def test_the_program_gets_its_selinux_label_and_only_it_leaves_the_archive(tmp_path):
    commands = []
    machine = machine_with(tmp_path, {}, lambda command: (commands.append(command) or 0, ""))
    machine.path("/sys/fs/selinux/enforce").mkdir(parents=True)

    def stage():
        Hub(machine).stage([], str(tmp_path / "release"), checksum_of(machine.read("/release")))

    with tarfile.open(tmp_path / "release", "w:gz") as archive:
        for name in ("../../outside", "linux-amd64/yurthub"):
            member = tarfile.TarInfo(name)
            member.size = 1
            archive.addfile(member, io.BytesIO(name[:1].encode()))
    stage()
    assert machine.read(layout.STAGED) == b"l"
    assert commands[0] == ["restorecon", str(machine.path(layout.STAGED))]
    (tmp_path / "release").write_bytes((tmp_path / "release").read_bytes()[:40])
    with pytest.raises(Failure, match=r"no tar\.gz archive"):
        stage()
    assert not machine.path(layout.OWN).exists()


def test_firewalld_lets_only_the_nodes_pods_reach_only_the_pods_port(tmp_path):
    commands = []

    def answer(command):
        commands.append(command)
        return (3 if command[1:] == ["is-active", "yurthub"] else 0), "public" * ("--get-default-zone" in command)

    made = make(facts={**BARE, "firewalld": True})
    activated(machine_with(tmp_path, {layout.PROGRAM: "x"}, answer)).install(made.state, [], staged=False, fresh=False)
    rule = 'rule priority="10268" family="ipv4" source address="10.244.1.0/24" port port="10268" protocol="tcp" accept'
    assert [command[1:] for command in commands if "rich-rule" in command[-1]] == [
        [*scope, "--zone=public", f"--add-rich-rule={rule}"] for scope in ([], ["--permanent"])
    ]
    assert "yurthub_pod_ranges" in make(replace(NEW, pod_ranges=()), {**BARE, "firewalld": True}).warnings[0]


def test_a_flags_value_stays_text_in_the_unit():
    assert layout.drop_in(['--vmodule=a b"$X%n\\']).endswith(' "--vmodule=a b\\"$$X%%n\\\\"\n')


def test_the_defaults_are_the_roles():
    defaults = yaml.safe_load((ROOT / "roles/yurthub/defaults/main.yml").read_text())
    assert parse({name.removeprefix("yurthub_"): value for name, value in defaults.items()}) == Settings()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"version": 1.7}, "Put it in quotes"),
        ({"version": "latest"}, "not a version"),
        ({"version": "v1.6.1"}, "too old"),
        ({"pool": "North_1"}, "cannot name a NodePool"),
        ({"mode": "ssh"}, "auto, host, delegate"),
        ({"token": "hunter2"}, "no bootstrap token"),
        ({"extra_args": "--join-token hunter2"}, "Use yurthub_token"),
        ({"extra_args": ["--v=4 --join-token=hunter2"]}, "one flag to an item"),
        ({"extra_args": ["--v=4\nExecStartPre=/bin/x"]}, "on one line"),
        ({"extra_args": ["--proxy-port=1"]}, "depends on its value"),
        ({"extra_args": ["--dummy-if-ip=x"]}, "wrong address"),
        ({"api_servers": "http://127.0.0.1:10261"}, "is not like https://"),
        ({"pod_ranges": ["10.0.0.1/8"]}, "host bits set"),
    ],
)
def test_a_wrong_variable_is_named_and_no_token_is_shown(given, message):
    with pytest.raises(Failure, match=message) as caught:
        parse(given)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("", f"https://github.com/openyurtio/openyurt/releases/download/v1.7.0/{ARCHIVE}"),
        ("https://mirror/{version}/", f"https://mirror/v1.7.0/{ARCHIVE}"),
        (f"https://mirror/{ARCHIVE}?key=1", f"https://mirror/{ARCHIVE}?key=1"),
        ("files/hub-{arch}", "files/hub-amd64"),
    ],
)
def test_a_source_is_a_pattern_a_folder_an_archive_or_the_program(source, found):
    sums = f"\ufeff{SUM}  {ARCHIVE}\r\n{SUM.upper()} *out/hub-amd64\r\n"
    settings = parse({"version": " 1.7.0 ", "checksums": sums, "source": source})
    assert settings.release("x86_64") == (found, SUM)
    with pytest.raises(Failure, match="has no checksum for"):
        replace(settings, checksums={}).release("x86_64")


@pytest.mark.parametrize(
    ("view", "given", "goal"),
    [
        (NEW, {}, Goal("north", False)),
        (NEW, {"pool": "south"}, Goal("south", True)),
        (CONVERTED, {"pool": "south", "state": "absent"}, Goal("", True)),
        (View("n", "revert_pending", {EDGE_LABEL: "true"}), {}, Goal("", False)),
        (View("n"), {}, None),
        (View("n", in_our_change=True), {}, Goal("", False)),
        (View("n", "cloud", {POOL_LABEL: "core"}), {"state": "absent"}, None),
        (replace(NEW, control_plane=True), {"allow_control_plane": True}, Goal("north", False)),
    ],
)
def test_a_variable_or_else_the_label_says_what_a_node_should_be(view, given, goal):
    assert plan.goal_of(view, parse(given), {"core": "Cloud"}) == goal


def test_control_plane_nodes_and_cloud_pools_are_refused():
    with pytest.raises(Failure, match="yurthub_allow_control_plane"):
        plan.goal_of(replace(NEW, control_plane=True), SETTINGS, {})
    with pytest.raises(Failure, match="type Cloud"):
        plan.goal_of(View("n"), parse({"pool": "core"}), {"core": "Cloud"})


@pytest.mark.parametrize(
    ("facts", "changes", "reason", "drain", "fresh"),
    [
        ({}, {}, "", False, False),
        ({}, {"version": ""}, "", False, False),
        ({}, {"checksums": {ARCHIVE: "b" * 64}}, "install v1.7.0", False, False),
        ({"program": "tampered"}, {}, "install v1.7.0", False, False),
        ({}, {"extra_args": ("--v=4",)}, "change the hub's settings", False, False),
        ({}, {"dummy_interface": False}, "point kubelet and the pods", True, False),
        ({"wired": False, "on_hub": False}, {}, "point kubelet", True, False),  # as after kubeadm upgrade
        ({"serving": False}, {}, "restart the hub", False, False),
        ({"interrupted": True, "pods_pending": True}, {}, "finish an interrupted change", True, False),
        ({"authority": "another"}, {}, "replace the certificates", False, True),
        ({}, {"cluster": "another"}, "replace the certificates", False, True),
        ({}, {"goal": Goal("south", True)}, "move from north to south", True, True),
        ({}, {"goal": Goal("", True)}, "revert", True, False),
    ],
)
def test_only_what_disturbs_pods_needs_a_drain(facts, changes, reason, drain, fresh):
    made = make(CONVERTED, installed(**facts), **changes)
    assert reason in ", ".join(made.reasons)
    assert (bool(made.reasons), made.rewire, made.fresh) == (bool(reason), drain, fresh)


def test_the_hash_is_the_same_before_and_after():
    assert make().hash == make(CONVERTED, installed()).hash != make(extra_args=("--v=4",)).hash


@pytest.mark.parametrize(
    ("facts", "changes", "message"),
    [
        ({"foreign": True}, {}, "yurthub_adopt"),
        ({"static_pod": "/x"}, {"adopt": True}, "static pod"),
        ({"dummy_driver": False}, {}, "no dummy driver"),
        ({}, {"version": ""}, "Set yurthub_version"),
        ({"architecture": "aarch64"}, {}, "no checksum for yurthub-v1.7.0-linux-arm64"),
        ({"on_hub": True, "cut_off": "expired"}, {"goal": Goal("", True)}, "cannot work without the hub: expired"),
    ],
)
def test_the_preflight_names_the_cause(facts, changes, message):
    with pytest.raises(Failure, match=message):
        make(facts={**BARE, **facts}, **changes)


@pytest.mark.parametrize(
    ("arguments", "enabled"),
    [
        ([], True),
        (["--controllers=-nodelifecycle,*"], True),
        (["--controllers=*,-yurtnodeconversion"], False),
        (["--controllers=*", "--controllers", "-yurt-node-conversion-controller"], False),
        (["--controllers=nodepool"], False),
        (["--controllers=nodepool,yurtnodeconversion"], True),
    ],
)
def test_the_managers_flags_say_whether_it_converts(arguments, enabled):
    assert manager.is_enabled(arguments) == enabled


@pytest.mark.parametrize(
    ("arguments", "shown", "deleted"),
    [
        ([], (0, "7: hub-dummy0: <BROADCAST,NOARP>\n"), ["hub-dummy0"]),
        (["--dummy-if-name=edge0"], (0, "7: edge0: <BROADCAST,NOARP>\n"), ["edge0"]),
        ([], (0, ""), []),  # of another type
        ([], (1, 'Device "hub-dummy0" does not exist.'), []),
        ([], (127, "No such file or directory: 'ip'"), []),
    ],
)
def test_a_removal_deletes_the_dummy_link_that_the_hub_left(tmp_path, arguments, shown, deleted):
    commands = []

    def answer(command):
        commands.append(command)
        return shown if "show" in command else (3 if "is-active" in command else 0, "")

    activated(machine_with(tmp_path, {layout.DROP_IN: layout.drop_in(arguments)}, answer)).remove()
    assert [command[-1] for command in commands if command[:3] == ["ip", "link", "delete"]] == deleted


def test_a_kubelet_that_the_offline_cache_cannot_serve_is_not_converted():
    with pytest.raises(Failure, match="WatchListClient: false"):
        make(facts={**BARE, "streams_lists": True})
    converted = make(CONVERTED, installed(streams_lists=True))
    assert (converted.reasons, "WatchListClient" in converted.warnings[0]) == ([], True)
