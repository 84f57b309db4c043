"""The undo, with no setting, and mostly with roles that have nothing but a main.yml."""

import json
import os
import re
import signal

import pytest

from plugins.module_utils.api.client import Client
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.api.resources import NODES
from plugins.module_utils.cluster import lock
from plugins.module_utils.cluster.nodes import is_cordoned, is_ready
from plugins.module_utils.host import launcher, trial
from plugins.module_utils.host.undo_record import HOME
from tests.support.commands import Project
from tests.support.pictures import picture
from tests.support.rollouts import Rollouts
from tests.support.watching import NodeWatcher, assert_nothing_left_over, eventually, phase_of

CANARY, SECOND = HOSTS = ("worker-1", "worker-3")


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
ALWAYS = ("firewall",)  # which the host must undo alone
ASIDE = "/var/lib/nodesmith/set-aside"
FAILS = {"fail": {"msg": "The last task fails."}}


@pytest.fixture(scope="module", autouse=True)
def pristine_hosts(lab):
    """The rollouts of other modules leave their records and copies behind."""
    lab.reset(*HOSTS)


@pytest.fixture
def client(lab):
    return Client(Connection(kubeconfig=str(lab.kubeconfig)))


@pytest.fixture
def rollouts(lab, tmp_path):
    with NodeWatcher(lab.kubeconfig) as watcher:
        running = Rollouts(Project(tmp_path), watcher, lambda node: lab.root(node) / "var/tmp/marker")
        running.usual.update(rollout_role="own", rollout_id=tmp_path.name)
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
    before = picture(lab, CANARY)
    run = rollouts.run().failed()
    assert rollouts.outcomes() == {CANARY: "rolled_back", SECOND: "deferred"}, run.output
    assert (picture(lab, CANARY), rollouts.watcher.ever_cordoned) == (before, [CANARY])
    assert is_ready(client.get(NODES, CANARY))
    notes = " ".join(rollouts.node(CANARY)["notes"])
    assert "Not put back" not in notes
    if harm == "sshd":
        # The shared connection outlives sshd, so the rollout may undo the change before the host's own timer does.
        assert "cut off" in notes or "No new connection" in rollouts.node(CANARY)["reason"]
    else:
        assert ("cut off" in notes) == harm.startswith(("sshd", "firewall")), notes
    assert_nothing_left_over(client)
    assert lab.exec(SECOND, f"ls {HOME}", check=False) == ""


def test_nothing_is_lost_and_programs_go_back(lab, client, rollouts):
    pod = {"nodeName": SECOND, "volumes": [{"name": "data", "hostPath": {"path": "/opt/queue"}}]}
    pod["containers"] = [
        {"name": "main", "image": lab.pod_image, "volumeMounts": [{"name": "data", "mountPath": "/d"}]}
    ]
    lab.kubectl("run", "queue", f"--image={lab.pod_image}", f"--overrides={json.dumps({'spec': pod})}")
    broken = "/usr/local/bin/tool /etc/app/conf /etc/kubernetes/cloud.conf /lib/systemd/system/kubelet.service"
    lab.exec(
        CANARY,
        "mkdir -p /srv/share /srv/app /etc/share /opt/queue; ln -s /srv/app /etc/app;"
        "echo only | tee /srv/share/file /root/only /opt/queue/data /etc/share/hidden;"
        f"echo '# good' | tee -a {broken}; systemctl daemon-reload",
    )
    tasks = [
        {"shell": f"echo broken | tee {broken} /etc/share/hidden /opt/queue/data"},
        {"shell": "mount --bind /srv/share /etc/share; mv /root/only /etc/moved"},
        {"copy": {"content": "#!/bin/sh\nexit 1\n", "dest": "/usr/bin/kubelet", "mode": "0755"}},
        {"copy": {"content": "outside", "dest": "/srv/outside"}},
        restart("kubelet"),
        FAILS,
    ]
    rollouts.project.write("roles/own/tasks/main.yml", tasks)
    before = picture(lab, CANARY)
    run = rollouts.run(rollout_hosts=CANARY).failed()
    lab.kubectl("delete", "pod", "queue", "--wait=false")
    assert rollouts.outcomes() == {CANARY: "rolled_back"}, run.output
    assert [line for line in set(before) ^ set(picture(lab, CANARY)) if "/opt/queue/data" not in line] == []
    said = lab.exec(CANARY, f"cat /srv/share/file /srv/app/conf /opt/queue/data {ASIDE}/*/etc/moved")
    assert said.splitlines() == ["only", "# good", "broken", "only"]
    notes = " ".join(rollouts.node(CANARY)["notes"])
    assert re.search(rf"is in {ASIDE}/\S+: .*/etc/moved", notes)
    assert "outside what is recorded: /srv/outside" in notes
    assert "outside what is recorded: /srv/outside" in run.text
    assert "as it was" not in rollouts.node(CANARY)["next_step"]
    assert_nothing_left_over(client)


def test_work_after_a_cancel_is_set_aside_and_the_change_is_applied_again(lab, client, rollouts):
    rollouts.project.write("roles/own/tasks/main.yml", [LATER, {"include_role": {"name": "marker"}}])
    rollouts.project.write("roles/own/tasks/verify.yml", [{"include_role": {"name": "marker", "tasks_from": "verify"}}])
    rollouts.usual.update(rollout_hosts=CANARY, rollout_lock_seconds=10)
    process = rollouts.start_until(CANARY, "main")
    os.kill(process.pid, signal.SIGINT)
    rollouts.stop_steering()
    assert f"{CANARY} will undo its change by itself" in " ".join(process.communicate()[0].split())
    lab.exec(CANARY, "useradd administrator; echo mine > /etc/mine")
    assert "/etc/mine" in eventually(lambda: lab.exec(CANARY, f"cat {trial.UNDONE}", check=False))
    lab.exec(CANARY, f"grep mine {ASIDE}/*/etc/mine && grep administrator {ASIDE}/*/etc/passwd && test ! -e /etc/later")

    output = rollouts.kill(rollouts.start_until(CANARY, "verify"))
    assert "has gone back by itself" in output
    assert "/etc/mine" in output
    assert phase_of(client.get(NODES, CANARY)) == "verify"
    eventually(lambda: lab.exec(CANARY, f"cat {trial.UNDONE}", check=False))
    rollouts.run().ok()
    assert (rollouts.outcomes(), lab.exec(CANARY, "cat /etc/later")) == ({CANARY: "changed"}, "later")
    assert_nothing_left_over(client)


def test_a_role_whose_own_rollback_leaves_its_host_cut_off(lab, client, rollouts):
    rollouts.project.write("roles/own/tasks/main.yml", HARMS["sshd, no shared connection"])
    rollouts.project.write("roles/own/tasks/rollback.yml", [{"file": {"path": "/etc/later", "state": "absent"}}])
    before = picture(lab, CANARY)
    run = rollouts.run(rollout_hosts=CANARY).failed()
    assert (rollouts.outcomes(), picture(lab, CANARY)) == ({CANARY: "rolled_back"}, before), run.output
    assert_nothing_left_over(client)


@pytest.mark.parametrize(
    "host",
    [
        "keeps the code",
        pytest.param("has no pipelining", marks=pytest.mark.slow),
        pytest.param("has a folder of another user", marks=pytest.mark.slow),
    ],
)
def test_the_undo_is_called_through_a_sudo_that_asks_for_a_password(lab, rollouts, host):
    rollouts.project.write("roles/own/tasks/main.yml", [LATER, FAILS])
    password = rollouts.project.write("password", "it's 1 secret")
    lab.exec(CANARY, """echo "lab:it's 1 secret" | chpasswd; sed -i 's/NOPASSWD://' /etc/sudoers.d/lab""")
    lab.exec(CANARY, f"rm -rf {launcher.HOME}")
    if host == "has a folder of another user":
        lab.exec(CANARY, f"install -d -m 700 -o lab {launcher.HOME}")

    pipelining = host != "has no pipelining"
    run = rollouts.run(f"--become-password-file={password}", rollout_hosts=CANARY, ansible_pipelining=pipelining)
    run.failed("The last task fails.")
    assert rollouts.outcomes() == {CANARY: "rolled_back"}, run.output
    assert lab.exec(CANARY, "ls /etc/later", check=False) == ""
    compiled = lab.exec(CANARY, f"find {launcher.HOME} -name 'recorded.*.pyc'", check=False)
    assert bool(compiled) == (host == "keeps the code")
    if compiled:
        assert lab.exec(CANARY, f"stat -c '%U %a' {launcher.HOME}; stat -f -c %T /run") == "root 700\ntmpfs\n"


def test_a_state_that_cannot_be_read_stops_the_change_before_it_begins(lab, client, rollouts):
    rollouts.project.write("roles/own/tasks/main.yml", [LATER])
    lab.exec(CANARY, "cd /usr/local/sbin; printf '#!/bin/sh\nexit 1\n' > iptables-save; chmod +x iptables-save")
    rollouts.run(rollout_hosts=CANARY).failed("The host cannot be recorded", "iptables-save", "rollout_undo=role")
    assert (rollouts.watcher.ever_cordoned, lab.exec(CANARY, "ls /etc/later", check=False)) == ([], "")


def test_a_host_in_emergency_mode_undoes_its_change(lab, client, rollouts):
    # In a container systemd leaves out the lines for devices, so this is a bind mount of a source that is no folder.
    tasks = [adding("/etc/hostname/missing /mnt none bind 0 0", "/etc/fstab"), {"reboot": {"reboot_timeout": 200}}]
    rollouts.project.write("roles/own/tasks/main.yml", tasks)
    before, printed = lab.exec(CANARY, "cat /etc/fstab"), lab.machine(CANARY).console.stat().st_size
    run = rollouts.run(rollout_hosts=CANARY, rollout_ready_timeout=60).failed()
    assert b"Emergency Mode" in lab.machine(CANARY).console.read_bytes()[printed:]
    assert (rollouts.outcomes(), lab.exec(CANARY, "cat /etc/fstab")) == ({CANARY: "rolled_back"}, before), run.output
    assert_nothing_left_over(client)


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
    rollouts.usual.update(rollout_max_batches=1)
    lab.exec(CANARY, "apt-get install --yes nftables && cp /etc/motd /root/motd")
    before, runtime = picture(lab, CANARY), lab.exec(CANARY, "pidof containerd")
    assert "own is undone from a record" in rollouts.run().ok().text
    assert lab.exec(CANARY, "lab-motd; cd /var/lib/nodesmith; stat -c %a files changes") == "lab-motd 2.0\n700\n700\n"

    lab.exec(CANARY, "echo edited >> /etc/motd; iptables -N KUBE-NEW; iptables -I INPUT -j KUBE-NEW")
    run = rollouts.run(playbook="recover", rollout_recover="rollback_all")
    run.failed("Not put back, since someone has changed it since: /etc/motd.", "The record is kept.")
    assert is_cordoned(client.get(NODES, CANARY))
    assert lab.exec(CANARY, "tail -1 /etc/motd; cp /root/motd /etc/motd") == "edited\n"
    assert picture(lab, CANARY) == before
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
