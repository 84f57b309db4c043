"""rollout_undo=auto, with roles that have nothing but a main.yml."""

import pytest

from plugins.module_utils.api.client import Client
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.api.resources import NODES
from plugins.module_utils.cluster import lock
from plugins.module_utils.cluster.nodes import is_cordoned, is_ready
from plugins.module_utils.host.undo_record import HOME
from tests.support.commands import Project
from tests.support.rollouts import Rollouts
from tests.support.watching import NodeWatcher, assert_nothing_left_over, eventually

CANARY, SECOND = HOSTS = ("worker-1", "worker-3")
PICTURE = """
find /etc /var/lib/kubelet/config.yaml /opt ! -name ld.so.cache -printf '%p %y %m %U %G %l\\n' | sort
find /etc /var/lib/kubelet/config.yaml /opt ! -name ld.so.cache -type f -exec sha256sum {} + | sort
dpkg --get-selections; dpkg-query --show; iptables --list-rules | grep -v KUBE; cat /proc/sys/net/core/somaxconn
systemctl list-units --type=service --state=active --plain --no-legend
"""


def restart(unit):
    return {"systemd": {"name": unit, "state": "restarted"}}


def adding(line, path):
    return {"lineinfile": {"path": path, "line": line}}


LATER = {"copy": {"content": "later", "dest": "/etc/later"}}
HARMS = {
    "containerd": [adding("[plugins", "/etc/containerd/config.toml"), restart("containerd")],
    "kubelet": [adding("maxPods: many", "/var/lib/kubelet/config.yaml"), restart("kubelet")],
    "cni": [{"file": {"path": "/etc/cni/net.d/10-lab.conflist", "state": "absent"}}],
    "cni folder": [{"file": {"path": "/etc/cni/net.d", "state": "absent"}}],
    "sshd": [adding("Prot 22", "/etc/ssh/sshd_config"), {**restart("ssh"), "ignore_errors": True}, LATER],
    "sshd, no shared connection": [
        adding("AllowUsers nobody", "/etc/ssh/sshd_config"),
        {"command": "systemctl reload ssh"},
        LATER,
    ],
    "firewall": [{"iptables": {"chain": chain, "policy": "DROP"}} for chain in ("INPUT", "OUTPUT")] + [LATER],
    "firewall, in a loop": [
        {"iptables": {"chain": "{{ item }}", "policy": "DROP"}, "loop": ["INPUT", "FORWARD", "OUTPUT"]},
        LATER,
    ],
}
ALWAYS = ("containerd", "firewall")  # one that the playbook undoes, and one that the host must


@pytest.fixture
def client(lab):
    return Client(Connection(kubeconfig=str(lab.kubeconfig)))


@pytest.fixture
def rollouts(lab, tmp_path):
    with NodeWatcher(lab.kubeconfig) as watcher:
        running = Rollouts(Project(tmp_path), watcher, lambda node: lab.root(node) / "var/tmp/marker")
        running.usual.update(rollout_role="own", rollout_id=tmp_path.name, rollout_undo="auto")
        running.usual.update(rollout_hosts=list(HOSTS), rollout_ready_timeout=25, rollout_confirm_seconds=12)
        yield running
        running.stop_steering()
    lab.reset(CANARY)
    lab.kubectl("delete", "lease", "--namespace", lock.NAMESPACE, lock.NAME, "--ignore-not-found")


@pytest.mark.parametrize(
    "harm", [harm if harm in ALWAYS else pytest.param(harm, marks=pytest.mark.slow) for harm in HARMS]
)
def test_the_canary_ends_as_it_was(lab, client, rollouts, harm):
    rollouts.project.write("roles/own/tasks/main.yml", HARMS[harm])
    if "shared" in harm:
        rollouts.project.environment["ANSIBLE_SSH_ARGS"] = f"-F {lab.ssh_config} -o ControlPath=none"
    before = lab.exec(CANARY, PICTURE)
    run = rollouts.run().failed()
    assert rollouts.outcomes() == {CANARY: "rolled_back", SECOND: "deferred"}, run.output
    assert (lab.exec(CANARY, PICTURE), rollouts.watcher.ever_cordoned) == (before, [CANARY])
    assert is_ready(client.get(NODES, CANARY))
    assert_nothing_left_over(client)
    assert lab.exec(SECOND, f"ls {HOME}", check=False) == ""


def test_everything_goes_back_in_a_later_run_but_what_someone_has_edited(lab, client, rollouts):
    unit = "[Service]\nExecStart=sleep infinity\n[Install]\nWantedBy=multi-user.target\n"
    tasks = [
        {"apt": {"name": ["lab-motd=2.0", "python3-pyroute2"]}},
        {"dpkg_selections": {"name": "lab-motd", "selection": "hold"}},
        {"copy": {"content": unit, "dest": "/etc/systemd/system/own.service"}},
        {"systemd": {"name": "own", "state": "started", "enabled": True, "daemon_reload": True}},
        {"shell": "echo 99 > /proc/sys/net/core/somaxconn; iptables -N own; iptables -I INPUT -p udp -j own"},
        {"shell": "nft add table inet own; mkdir /opt/own; chmod 600 /etc/issue; echo own >> /etc/motd"},
    ]
    rollouts.project.write("roles/own/tasks/main.yml", tasks)
    rollouts.usual.update(rollout_undo_paths=["/opt"], rollout_max_batches=1)
    lab.exec(CANARY, "apt-get install --yes nftables && cp /etc/motd /root/motd")
    before, runtime = lab.exec(CANARY, PICTURE), lab.exec(CANARY, "pidof containerd")
    assert "Not covered: other files" in rollouts.run().ok().text
    assert lab.exec(CANARY, f"lab-motd; stat -c %a {HOME}/role-own") == "lab-motd 2.0\n700\n"
    assert int(lab.exec(CANARY, f"du -sk {HOME}").split()[0]) < 100, "only what the change has altered is kept"

    lab.exec(CANARY, "echo edited >> /etc/motd; iptables -N KUBE-NEW; iptables -I INPUT -j KUBE-NEW")
    run = rollouts.run(playbook="recover", rollout_recover="rollback_all")
    run.failed("Someone has changed /etc/motd since, which stays as it is. The rest is as before.")
    assert is_cordoned(client.get(NODES, CANARY))
    assert lab.exec(CANARY, "tail -1 /etc/motd; cp /root/motd /etc/motd") == "edited\n"
    assert lab.exec(CANARY, PICTURE) == before
    assert "inet own" not in lab.exec(CANARY, "iptables -C INPUT -j KUBE-NEW && nft list tables")
    assert lab.exec(CANARY, "pidof containerd") == runtime
    rollouts.follow_advice(CANARY).ok()
    assert_nothing_left_over(client)


@pytest.mark.slow
def test_the_host_goes_back_when_the_playbook_dies_and_after_a_reboot_it_reboots(lab, client, rollouts):
    tasks = [LATER, {"reboot": {}}, {"include_role": {"name": "marker"}}]
    rollouts.project.write("roles/own/tasks/main.yml", tasks)
    rollouts.usual["rollout_lock_seconds"] = 10
    process = rollouts.start_until(CANARY, "main")
    boot = lab.exec(CANARY, "cat /etc/later /proc/sys/kernel/random/boot_id")
    rollouts.kill(process)

    def rebooted():
        said = lab.exec(CANARY, "cat /proc/sys/kernel/random/boot_id", check=False)
        return said and said not in boot

    eventually(rebooted, 120)
    lab.start_node(CANARY)
    assert lab.exec(CANARY, "ls /etc/later", check=False) == ""
    rollouts.run(playbook="recover", rollout_recover="rollback").ok()
    assert_nothing_left_over(client)
