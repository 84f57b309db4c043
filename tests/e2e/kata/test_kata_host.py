"""The kata role in a plain play, on hosts that are not as expected. Archives are stand-ins unless a test says so."""

import functools
import http.server
import re
import threading
import tomllib

import pytest

from lab import kata_standin
from tests.support.commands import Project

pytestmark = pytest.mark.grants("kata")

NODE = "worker-1"
CONFIG = "/etc/containerd/config.toml"
CRI = "io.containerd.grpc.v1.cri"
LOADED = "cut -d' ' -f1 /proc/modules | grep -E 'kvm|vhost' | sort"
TRACES = "find /opt /var/lib /etc/systemd -maxdepth 2 -name '*kata*'"


@pytest.fixture
def role(lab, tmp_path):
    project = Project(tmp_path)
    defaults = {**kata_standin.variables(tmp_path / "archives", ["3.20.0", "3.21.0"]), "kata_version": "3.21.0"}
    defaults["kata_probe_namespace"] = "nodesmith-probe"

    def run(host=NODE, *arguments, files=(), **variables):
        tasks = [{"include_role": {"name": "nodesmith.kube.kata", "tasks_from": name}} for name in files]
        work = {"tasks": tasks} if files else {"roles": ["nodesmith.kube.kata"]}
        play = project.write("play.yml", [{"hosts": host, "gather_facts": False, **work}])
        return project.playbook(play, *arguments, **{**defaults, **variables})

    yield run
    lab.kubectl("delete", "runtimeclass", "--all")


@pytest.fixture
def node(lab):
    yield functools.partial(lab.exec, NODE)
    lab.reset(NODE)


def labels(lab):
    return lab.kubectl("get", "node", NODE, "--show-labels")


def test_a_node_without_kvm_is_refused_and_nothing_changes(lab, role):
    lab.exec(NODE, "test ! -e /dev/kvm")
    has_flag = re.search(r"\b(vmx|svm)\b", lab.exec(NODE, "cat /proc/cpuinfo"))
    role(kata_check_virtualization=True).failed("/dev/kvm is missing" if has_flag else "neither the vmx nor the svm")
    role(kata_min_free_mb=10**9).failed("MB free")
    assert lab.exec(NODE, TRACES) == ""


def test_a_restart_that_does_not_register_the_handler_fails_and_labels_nothing(lab, role, node):
    node(f"cp {CONFIG} /etc/containerd/unread.toml")
    run = role(kata_runtime_config="/etc/containerd/unread.toml", kata_timeout=3)
    run.failed("has not registered the handler kata-qemu", "rolled back")
    assert "kata" not in labels(lab)
    node(f"cmp {CONFIG} /etc/containerd/unread.toml && test ! -L /opt/kata")


def test_a_config_that_keeps_containerd_from_starting_is_taken_back(lab, role, node):
    before = node(f"cat {CONFIG}")
    node(
        "mkdir -p /etc/systemd/system/containerd.service.d && cd /etc/systemd/system/containerd.service.d && "
        f"printf '[Service]\\nExecStartPre=sh -c \"! grep kata {CONFIG}\"\\n' > picky.conf && systemctl daemon-reload"
    )
    role().failed("containerd did not restart", "rolled back")
    assert node(f"systemctl is-active containerd; cat {CONFIG}") == "active\n" + before


def test_a_kubelet_that_stops_with_the_restart_fails_the_change(lab, role, node):
    node(
        "mkdir -p /etc/systemd/system/containerd.service.d && cd /etc/systemd/system/containerd.service.d && "
        "printf '[Service]\\nExecStartPost=systemctl stop --no-block kubelet\\n' > rude.conf && systemctl daemon-reload"
    )
    role(kata_timeout=1).failed("no longer does: kubelet is active", "rolled back")


def test_a_rollback_that_cannot_bring_the_earlier_version_back_says_so(lab, tmp_path):
    uninstall = {"before": "3.20.0", "hash": "absent"}
    task = {"include_role": {"name": "nodesmith.kube.kata", "tasks_from": "rollback"}}
    run = Project(tmp_path).play([task], hosts=NODE, vars={"rollout_component": uninstall})
    run.failed(f"Kata on {NODE} is absent, not 3.20.0 as before the change")


@pytest.mark.slow
def test_a_committed_uninstall_is_undone_once_its_release_can_be_staged_again(lab, role, node, tmp_path):
    role().ok()
    uninstall = {"before": "3.21.0", "hash": "absent", "change": "c"}
    role(files=["load", "inspect", "apply", "verify", "commit"], kata_state="absent", rollout_component=uninstall).ok()
    removed = node(f"ls -A /opt; cat {CONFIG}")
    assert "kata" not in removed

    back = {
        "files": ["rollback"],
        "rollout_component": uninstall,
        "kata_cache_dir": tmp_path / "new",
        "kata_checksums": {},
    }
    role(**back, kata_source="/nowhere").failed("needs Kata 3.21.0", "nothing was changed", "Cannot fetch /nowhere")
    assert node(f"ls -A /opt; cat {CONFIG}") == removed
    role(**back).ok()
    assert node("cat /opt/kata/VERSION") == "3.21.0\n"
    assert "kata-runtime=true" in labels(lab)


def test_settings_in_an_import_survive_and_a_host_can_fetch_for_itself(lab, role, node, tmp_path):
    registry = f'[plugins."{CRI}".registry.configs."registry.invalid".auth]\npassword = "hush-hush"\n'
    runc = f'[plugins."{CRI}".containerd.runtimes.systemd]\nruntime_type = "io.containerd.runc.v2"\n'
    runc += f'[plugins."{CRI}".containerd.runtimes.systemd.options]\nSystemdCgroup = true\n'
    imported = lab.root(NODE) / "etc/containerd/cri.toml"
    imported.write_text(settings := node(f"cat {CONFIG}") + registry + runc)
    node(f"printf 'version = 2\\nimports = [\"cri.toml\"]\\n' > {CONFIG}")
    before = tomllib.loads(node("containerd config dump"))["plugins"][CRI]

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "archives")
    with http.server.ThreadingHTTPServer((lab.control_address, 0), handler) as mirror:
        threading.Thread(target=mirror.serve_forever, daemon=True).start()
        source = f"http://{lab.control_address}:{mirror.server_port}"
        run = role(NODE, "--diff", "-v", kata_version="3.20.0", kata_fetch_on="host", kata_source=source)
        mirror.shutdown()
    assert "hush-hush" not in run.ok().output + node("journalctl -t ansible-nodesmith.kube.__private.kata_host")
    assert not (tmp_path / "archives/cache").exists()
    after = tomllib.loads(node("containerd config dump"))["plugins"][CRI]
    assert after["containerd"]["runtimes"].pop("kata-qemu")
    assert after == before
    role(kata_state="absent").ok()
    assert imported.read_text() == settings


@pytest.mark.slow
def test_kubesprays_kata_is_refused_unless_adopted(lab, role, node):
    theirs = f'[plugins."{CRI}".containerd.runtimes.kata-qemu]\nruntime_type = "io.containerd.kata-qemu.v2"\n'
    with (lab.root(NODE) / CONFIG[1:]).open("a") as config:
        config.write(theirs)
    node("mkdir /opt/kata; echo theirs > /opt/kata/VERSION; touch /usr/local/bin/containerd-shim-kata-qemu-v2")
    before = node(f"cat {CONFIG}")
    role().failed("Another installer", "/opt/kata, the handler kata-qemu", "kubespray")
    role(kata_state="absent").ok()
    assert node(f"cat /opt/kata/VERSION {CONFIG}") == "theirs\n" + before
    role(kata_adopt=True, kata_probe_image=lab.pod_image).ok()
    assert (
        node(f"cat /opt/kata.before-nodesmith/VERSION /var/lib/nodesmith/kata/adopted{CONFIG}") == "theirs\n" + before
    )
    assert "kata-runtime=true" in labels(lab)


@pytest.mark.slow
def test_a_run_that_died_before_the_restart_is_finished(lab, role, node):
    """The host's module is killed at the moment when it asks for the restart, and so is its rollback."""
    wrapper = lab.root(NODE) / "usr/local/bin/systemctl"
    wrapper.write_text('#!/bin/sh\n[ "$1" = restart ] && kill -9 $PPID && exit 1\nexec /bin/systemctl "$@"\n')
    wrapper.chmod(0o755)
    role().failed()
    node("rm /usr/local/bin/systemctl; grep -q 'phase.:.activated' /var/lib/nodesmith/undo/kata/record.json")
    role(kata_probe_image=lab.pod_image).ok()
    assert "kata-runtime=true" in labels(lab)


@pytest.fixture(scope="module")
def vm(lab):
    lab.add_vm("kata-vm", join=True)
    yield functools.partial(lab.exec, "kata-vm")
    lab.remove("kata-vm")


@pytest.mark.slow
def test_preflight_on_a_machine_with_kvm(role, vm):
    modules = vm(LOADED)
    vm("mkdir -p /etc/modprobe.d; echo 'install vhost_vsock /bin/false' > /etc/modprobe.d/no-vsock.conf")
    refused = role("kata-vm", kata_check_virtualization=True)
    vm("rm /etc/modprobe.d/no-vsock.conf")
    refused.failed("'modprobe vhost_vsock' fails (install /bin/false)")
    assert vm(f"{TRACES}; {LOADED}") == modules
    role("kata-vm", kata_check_virtualization=True).ok()
    assert vm("systemctl is-enabled nodesmith-kata-check") == "enabled\n"
    vm("modprobe -r vhost_vsock && systemctl restart nodesmith-kata-check && test -c /dev/vhost-vsock -a -c /dev/kvm")
    role("kata-vm", kata_state="absent").ok()
    assert vm(TRACES) == ""
