"""The host's side, on a folder of files. kubeadm is real; firewalls are stand-ins that answer as their manuals say."""

import socket
import subprocess

import pytest

from lab.cache import kubernetes_programs
from plugins.module_utils.errors import Failure
from plugins.module_utils.host.machine import Machine
from plugins.module_utils.workers import firewall, host, kubeadm, preflight

LISTENING = {"/proc/net/tcp6": "0: 00000000:280A 00000000:0000 0A 0:0"}
OURS = {kubeadm.FLAGS_FILE: 'KUBELET_KUBEADM_ARGS="--provider-id=nodesmith://m"'}
BY_HAND = {kubeadm.FLAGS_FILE: 'KUBELET_KUBEADM_ARGS=""'}
ENROLLED = {preflight.KUBECONFIG: "server: https://other:6443"}


def machine_with(folder, files, run=None):
    for name, content in {"/run/.keep": "", "/etc/machine-id": "1", **files}.items():
        Machine(None, folder).write(name, content.encode())
    return Machine(run, folder)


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
            {preflight.KUBECONFIG: "- cluster:\n    server: https://other:6443\n"},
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
    untouched = host.reset(machine, "claim", preflight.identity(machine))["untouched"]
    assert (why in untouched, bool(untouched)) == (True, bool(why))


def test_another_claims_host_is_neither_reset_nor_changed_nor_joined(tmp_path):
    machine = machine_with(tmp_path, {})
    host.State("theirs", "gpu", "other-cluster", "/run/s").save(machine)
    assert (
        "the pool gpu of the cluster other-cluster"
        in host.reset(machine, "ours", preflight.identity(machine))["untouched"]
    )
    assert "not the machine" in host.reset(machine, "theirs", "the original of this clone")["untouched"]
    with pytest.raises(Failure, match="joined by the pool gpu"):
        host.configure(machine, "ours", {}, 1)
    rest = dict.fromkeys(("token", "pool", "target", "registration", "kubelet", "cri_socket", "ports", "seconds"))
    with pytest.raises(Failure, match="joined by the pool gpu"):
        host.join(machine, claim="ours", machine_id=preflight.identity(machine), **rest)
    with pytest.raises(Failure, match="not the machine that was claimed"):
        host.join(machine, claim="theirs", machine_id="another", **rest)


@pytest.mark.parametrize("files", [BY_HAND | ENROLLED, LISTENING], ids=["kubeadm", "k3s"])
def test_a_host_that_was_moved_to_another_cluster_by_hand_is_not_reset(tmp_path, files):
    machine = machine_with(tmp_path, files)
    host.State("ours", "edge", "cluster", "/run/s").save(machine)
    assert host.reset(machine, "ours", preflight.identity(machine))["untouched"]
    assert host.inspect(machine, {})["claim"] == ""
    with pytest.raises(Failure, match="a kubelet that no pool set up"):
        host.configure(machine, "ours", {}, 1)


@pytest.mark.parametrize(
    "files", [OURS | ENROLLED | LISTENING, BY_HAND, ENROLLED], ids=["joined", "old flags before a join", "half reset"]
)
def test_a_record_holds_from_before_the_join_until_after_the_reset(tmp_path, files):
    machine = machine_with(tmp_path, files)
    host.State("ours", "edge", "cluster", "/run/s").save(machine)
    assert host.inspect(machine, {})["claim"] == "ours"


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
