"""The host's side, on a folder of files. kubeadm is real; firewalls are stand-ins that answer as their manuals say."""

import os
import shutil
import socket
import subprocess
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from lab.cache import kubernetes_programs
from plugins.module_utils.errors import Failure
from plugins.module_utils.host.kubelet import CONFIG, FLAGS, KUBECONFIG
from plugins.module_utils.host.machine import Machine
from plugins.module_utils.host.undo_record import HOME
from plugins.module_utils.workers import firewall, host, kubeadm, preflight, templates
from plugins.module_utils.workers.lifecycle import Worker
from plugins.module_utils.workers.settings import HostSettings
from tests.support.commands import ROOT

LISTENING = {"/proc/net/tcp6": "0: 00000000:280A 00000000:0000 0A 0:0"}
OURS = {FLAGS: 'KUBELET_KUBEADM_ARGS="--provider-id=nodesmith://m"'}
BY_HAND = {FLAGS: 'KUBELET_KUBEADM_ARGS=""'}
FIFTY = {"maxPods": 50}
CHANGE = {"before": "edge-1", "after": "edge-2", "hash": "edge-2", "change": "a"}
ENROLLED = {KUBECONFIG: "server: https://other:6443"}


def machine_with(folder, files, run=None):
    for name, content in {"/run/.keep": "", "/etc/machine-id": "1", **files}.items():
        Machine(None, folder).write(name, content.encode())
    return Machine(run, folder)


@pytest.fixture(autouse=True)
def _as_root(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 0)


def take(machine, step, change=None, **work):
    return host.WorkerHost(machine).take(step, change, **work)


def reset(machine, claim, machine_id=""):
    return take(machine, "reset", claim=claim, machine_id=machine_id or preflight.identity(machine))["untouched"]


def real_kubeadm(command):
    done = subprocess.run(
        [kubernetes_programs() / command[0], *command[1:]], capture_output=True, text=True, check=False
    )
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({}, ""),
        ({"/etc/kubernetes/manifests/.kubelet-keep": ""}, ""),
        (
            {KUBECONFIG: "- cluster:\n    server: https://other:6443\n"},
            "a node already, of https://other:6443",
        ),
        ({"/etc/kubernetes/admin.conf": ""}, "such as /etc/kubernetes/admin.conf"),
        ({"/etc/kubernetes/manifests/own.yaml": ""}, "such as /etc/kubernetes/manifests/own.yaml"),
        ({"/var/lib/kubelet/pods/of-k3s/etc-hosts": ""}, "such as /var/lib/kubelet/pods/of-k3s"),
        (LISTENING, "listens on port 10250"),
    ],
)
def test_a_host_that_no_claim_joined_is_never_reset(tmp_path, files, why):
    machine = machine_with(tmp_path, files)  # it can run no command
    untouched = reset(machine, "claim")
    assert (why in untouched, bool(untouched)) == (True, bool(why))


def test_another_claims_host_is_neither_reset_nor_changed_nor_joined(tmp_path):
    machine = machine_with(tmp_path, {})
    host.State("theirs", "gpu", "other-cluster", "/run/s").save(machine)
    assert "the pool gpu of the cluster other-cluster" in reset(machine, "ours")
    assert "not the machine" in reset(machine, "theirs", "the original of this clone")
    with pytest.raises(Failure, match="joined by the pool gpu"):
        take(machine, "activate", claim="ours", kubelet={}, seconds=1)
    rest = dict.fromkeys(("token", "pool", "target", "registration", "kubelet", "cri_socket", "ports", "seconds"))
    with pytest.raises(Failure, match="joined by the pool gpu"):
        take(machine, "join", claim="ours", machine_id=preflight.identity(machine), **rest)
    with pytest.raises(Failure, match="not the machine that was claimed"):
        take(machine, "join", claim="theirs", machine_id="another", **rest)


@pytest.mark.parametrize("files", [BY_HAND | ENROLLED, LISTENING], ids=["kubeadm", "k3s"])
def test_a_host_that_was_moved_to_another_cluster_by_hand_is_not_reset(tmp_path, files):
    machine = machine_with(tmp_path, files)
    host.State("ours", "edge", "cluster", "/run/s").save(machine)
    assert reset(machine, "ours")
    assert take(machine, "inspect", templates={})["claim"] == ""
    with pytest.raises(Failure, match="a kubelet that no pool set up"):
        take(machine, "activate", claim="ours", kubelet={}, seconds=1)


@pytest.mark.parametrize(
    "files", [OURS | ENROLLED | LISTENING, BY_HAND, ENROLLED], ids=["joined", "old flags before a join", "half reset"]
)
def test_a_record_holds_from_before_the_join_until_after_the_reset(tmp_path, files):
    machine = machine_with(tmp_path, files)
    host.State("ours", "edge", "cluster", "/run/s").save(machine)
    assert take(machine, "inspect", templates={})["claim"] == "ours"


@pytest.fixture
def worker(tmp_path):
    """As the first release left it. Its kubelet exits if maxPods is negative."""
    shutil.copytree(ROOT / "tests/fixtures/ec7529d/hosts/pooled", tmp_path, dirs_exist_ok=True)

    def runs():
        return '"maxPods": -' not in machine.text(host.DROP_IN)

    class Health(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(200 if runs() else 500)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Health) as server:
        files = {CONFIG: f"healthzPort: {server.server_port}", host.DROP_IN: kubeadm.kubelet_configuration(FIFTY)}
        files["/proc/7/cmdline"] = f"kubelet\0--config-dir={kubeadm.DROP_IN_FOLDER}\0"
        machine = machine_with(tmp_path, files, lambda words: (int("is-active" in words), f"MainPID={7 * runs()}"))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield machine
        server.shutdown()


def as_owner(machine, step, change=None, **work):
    return take(machine, step, change, claim=host.load(machine).claim, **work)


def in_effect(machine):
    return take(machine, "inspect", templates={})["kubelet"]


def test_committed_settings_are_undone_without_the_cluster_and_lose_their_checkpoint(worker):
    static, (cpus, memory) = {"cpuManagerPolicy": "static"}, host.CHECKPOINTS
    as_owner(worker, "activate", CHANGE, kubelet=static, seconds=1)
    as_owner(worker, "verify", kubelet=static)
    as_owner(worker, "commit", CHANGE)
    for checkpoint in host.CHECKPOINTS:
        worker.write(checkpoint, "written under the new settings")
    assert as_owner(worker, "undo", {**CHANGE, "before": "edge-2", "hash": "labels only"}) == {"changed": False}
    with pytest.raises(Failure, match="joined by the pool edge"):
        take(worker, "undo", CHANGE, claim="another")
    assert in_effect(worker) == static

    as_owner(worker, "undo", CHANGE)
    assert (in_effect(worker), worker.path(cpus).exists(), worker.path(memory).exists()) == (FIFTY, False, True)
    assert not worker.path(HOME).exists()


def test_settings_that_fail_twice_are_undone(worker):
    for pods in (-1, -2):
        with pytest.raises(Failure, match="does not start with these settings"):
            as_owner(worker, "activate", CHANGE, kubelet={"maxPods": pods}, seconds=1)
    assert in_effect(worker) is None
    as_owner(worker, "undo", CHANGE)
    assert in_effect(worker) == FIFTY


def test_a_change_by_the_first_release_goes_back_to_the_stored_template(worker, monkeypatch):
    earlier, labelled = templates.Template("edge", kubelet={"maxPods": 40}), []
    monkeypatch.setattr(templates, "read", lambda _client, name: {CHANGE["before"]: earlier}[name])
    monkeypatch.setattr(Worker, "_now", lambda self: self)
    monkeypatch.setattr(Worker, "_label", lambda _self, template: labelled.append(template))
    claim = SimpleNamespace(uid=host.load(worker).claim, phase="joined")
    assert in_effect(worker) == FIFTY
    Worker(None, claim, partial(take, worker), HostSettings(timeout=1)).roll_back(CHANGE)
    assert (in_effect(worker), labelled) == ({"maxPods": 40}, [earlier])


def test_pool_host_record_format_1(tmp_path):
    on_host = '{"format":1,"claim":"u","pool":"edge","cluster":"c","socket":"/run/s","kubelet":{"maxPods":50}}'
    assert host.load(machine_with(tmp_path, {"/var/lib/nodesmith/worker.json": on_host})).kubelet == FIFTY


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"format":2}', "Upgrade nodesmith.kube"), *((text, "json is damaged") for text in ("{", "[1]", "7", "{}"))],
)
def test_a_record_that_cannot_be_read_is_named_and_kept(tmp_path, content, message):
    machine = machine_with(tmp_path, {host.STATE: content})
    with pytest.raises(Failure, match=message):
        reset(machine, "ours")
    assert machine.text(host.STATE) == content


def test_clones_of_one_image_are_different_machines(tmp_path):
    clones = [machine_with(tmp_path / uuid, {"/sys/class/dmi/id/product_uuid": uuid}) for uuid in "ab"]
    assert len(set(map(preflight.identity, clones))) == 2


@pytest.mark.parametrize(
    ("own", "kubelet", "problems"),
    [
        ("34.1", "31.9", []),
        ("35.0", "34.0", ["kubeadm"]),
        ("33.0", "30.0", ["kubeadm", "kubelet"]),
        ("34.0", "35.0", ["kubelet"]),
    ],
)
def test_version_skew(own, kubelet, problems):
    found = kubeadm.skew_problems("v1.34.3", f"v1.{own}\n", f"Kubernetes v1.{kubelet}\n")
    assert [problem.split()[0] for problem in found] == problems


@pytest.mark.parametrize(
    ("settings", "swaps", "why"),
    [
        ({"maxPods": 50, "failSwapOn": False}, 1, ""),
        ({"maxPod": 50}, 0, 'unknown field "maxPod"'),
        ({"kubeReserved": {"cpu": 1}}, 0, "kubeReserved of type string"),
        ({}, 1, "swap is on"),
    ],
)
def test_kubelet_settings_are_checked_before_they_are_used(tmp_path, settings, swaps, why):
    machine = machine_with(tmp_path, {"/proc/swaps": "Filename\n" + "/dev/sda2\n" * swaps}, real_kubeadm)
    problem = preflight.settings_problem(machine, settings, allows_swap=False)
    assert (why in problem, bool(problem)) == (True, bool(why))


def test_a_rhel_host_that_is_not_fit(tmp_path):
    files = {
        "/etc/os-release": 'ID="rocky"\nID_LIKE="rhel centos fedora"\nVERSION_ID="9.4"',
        "/etc/sysconfig/kubelet": "# --provider-id=x\nKUBELET_EXTRA_ARGS=--config-dir=/etc/own\n",
        "/sys/fs/selinux/enforce": "1",
    }
    for name, content in files.items():
        (tmp_path / name[1:]).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name[1:]).write_text(content)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        target = {"cluster": {"server": f"https://127.0.0.1:{closed.getsockname()[1]}"}}
        problems = preflight.fitness_problems(Machine(lambda command: (1, ""), tmp_path), target)
    for problem, part in zip(problems, ["overrides --config-dir", "container-selinux", "cannot reach"], strict=True):
        assert part in problem


def changes(answers, ports):
    ran = []

    def run(command):
        known = next((text for words, text in answers.items() if words in command), None)
        if known is None and command[0] != "systemctl" and "status" not in command:
            ran.append(" ".join(command))
            return 0, ""
        return int(known is None), known or ""

    firewall.ensure(Machine(run), ports)
    return ran


def test_ufw_gets_ranges_in_its_own_spelling_and_keeps_the_administrators_rules():
    status = (
        "Status: active\n\nTo Action From\n10250/tcp ALLOW 10.0.0.0/8\n10256/tcp ALLOW Anywhere # nodesmith-worker\n"
    )
    assert changes({"status": status}, ["10250/tcp", "10256/tcp", "30000-32767/udp"]) == [
        "ufw allow 30000:32767/udp comment nodesmith-worker"
    ]
    assert changes({"status": status}, []) == ["ufw delete allow 10256/tcp"]
    assert changes({"status": "Status: inactive\n"}, ["10250/tcp"]) == []


def test_firewalld_is_opened_now_and_permanently():
    zone = dict.fromkeys(("--get-active-zones", "--get-default-zone", "--list-all-zones"), "public\n")
    now, permanently = changes({"is-active": "", **zone}, ["30000-32767/tcp"])
    assert now.count('port port="30000-32767" protocol="tcp" accept') == 2
    assert permanently == now.replace("firewall-cmd", "firewall-cmd --permanent")
