"""A host that its change cuts off undoes it alone; and hosts that are caught half way, or have a full disk."""

import time
from contextlib import suppress

import pytest

from lab import LabError, kata_standin, yurthub_standin
from plugins.module_utils.api.client import Client
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.api.resources import NODES
from plugins.module_utils.cluster import lock
from plugins.module_utils.cluster.nodes import is_cordoned
from plugins.module_utils.host import trial
from tests.support.commands import Project
from tests.support.rollouts import Rollouts
from tests.support.watching import assert_nothing_left_over, eventually, phase_of

pytestmark = pytest.mark.grants("network", "yurt", "hub-rbac", "csr-approval", "crds")

NODE, PEER = "worker-1", "worker-2"
SECONDS = 10


@pytest.fixture(scope="module", autouse=True)
def pristine_hosts(lab):
    """The rollouts of other modules leave their records and copies behind."""
    lab.reset(NODE, PEER)


@pytest.fixture
def client(lab):
    return Client(Connection(kubeconfig=str(lab.kubeconfig)))


@pytest.fixture
def rollouts(lab, tmp_path):
    running = Rollouts(Project(tmp_path), None, lambda node: lab.root(node) / "var/tmp/marker")
    running.usual.update(rollout_role="", rollout_hosts=NODE, rollout_confirm_seconds=SECONDS)
    yield running
    running.stop_steering()
    lab.reset(NODE, PEER)
    lab.kubectl("delete", "lease", "--namespace", lock.NAMESPACE, lock.NAME, "--ignore-not-found")


def is_cut_off(lab):
    route = lab.exec(NODE, f"ip route get {lab.control_address}", check=False)
    return "eth0" not in route or lab.address(PEER) in route


def has_undone(lab):
    return lab.exec(NODE, f"cat {trial.UNDONE}", check=False)


@pytest.mark.slow
def test_frr(lab, client, rollouts):
    rollouts.usual.update(frr_asn=65000, rollout_hosts=f"{NODE},{PEER}")
    # As a run leaves it that is killed while apt installs FRR: claimed, and running without bgpd.
    claim = {"nodesmith.kube.frr_config": {"state": "claimed", "asn": 65000}}
    rollouts.project.play([claim, {"apt": {"name": "frr", "update_cache": True}}], hosts=NODE, become=True).ok()
    rollouts.run(playbook="network").ok()
    assert lab.exec(NODE, f"ls -d {trial.HOME} {trial.UNIT}", check=False) == ""

    # The peer draws the traffic for the control host, and drops it.
    lines = [
        "configure",
        "router bgp 65000",
        "no bgp network import-check",
        f"neighbor {lab.address(NODE)} remote-as internal",
    ]
    lines += ["address-family ipv4", f"neighbor {lab.address(NODE)} activate", f"network {lab.control_address}/32"]
    lab.exec(PEER, "echo 0 > /proc/sys/net/ipv4/ip_forward; vtysh " + " ".join(f"-c '{line}'" for line in lines))
    peering = {"rollout_hosts": NODE, "frr_neighbors": [{"address": lab.address(PEER)}], "frr_wait_timeout": 40}
    process = rollouts.start(lambda: is_cut_off(lab), playbook="network", **peering)
    assert "The change of frr was undone" in eventually(lambda: has_undone(lab))
    assert not is_cut_off(lab)
    output = process.communicate()[0]
    assert process.returncode != 0, output
    assert lab.address(PEER) not in lab.exec(NODE, "vtysh -c 'show run'")

    soaking = {"rollout_hosts": NODE, "frr_networks": ["192.0.2.0/24"], "rollout_soak_seconds": 60}
    rollouts.kill(rollouts.start(lambda: phase_of(client.get(NODES, NODE)) == "soak", playbook="network", **soaking))
    time.sleep(SECONDS + 3)
    assert "network 192.0.2.0/24" in lab.exec(NODE, "vtysh -c 'show run'"), "after a kill in the soak"


@pytest.mark.slow
def test_yurthub_across_a_reboot_and_beside_a_package_manager(lab, client, rollouts, tmp_path):
    rollouts.usual.update(yurthub_standin.variables(tmp_path / "archives", ["v1.7.0"]), yurthub_version="v1.7.0")
    rollouts.usual.update(yurthub_pool="cut", rollout_confirm_seconds=15, rollout_lock_seconds=10)
    cut = f"route %s blackhole {lab.control_address}/32"
    drop_in = "/etc/systemd/system/yurthub.service.d/90-cut.conf"
    lines = ["[Service]", f"ExecStartPost=ip {cut % 'replace'}", f"ExecStopPost=-ip {cut % 'delete'}"]
    lab.exec(NODE, f"mkdir -p $(dirname {drop_in}); printf '%s\\n' " + " ".join(map(repr, lines)) + f" > {drop_in}")
    process = rollouts.start(lambda: is_cut_off(lab), playbook="yurt")
    process.kill()
    first_boot = boot_id(lab)
    lab.exec(NODE, "systemctl reboot", check=False)
    eventually(lambda: boot_id(lab) not in (None, first_boot), 120)
    holding = "import fcntl, time; fcntl.lockf(file := open('/var/lib/dpkg/lock', 'w'), fcntl.LOCK_EX); time.sleep(20)"
    lab.exec(NODE, f'python3 -c "{holding}"; test ! -e {trial.UNDONE}')
    assert "The change of yurthub was undone" in eventually(lambda: has_undone(lab))
    assert not is_cut_off(lab)
    assert is_cordoned(client.get(NODES, NODE))
    process.communicate()

    lab.exec(NODE, f"rm {drop_in}")
    assert "has gone back by itself" in rollouts.run(playbook="yurt").ok().text
    assert lab.exec(NODE, "systemctl is-active yurthub") == "active\n"
    assert_nothing_left_over(client)
    lab.kubectl("delete", "nodepool.apps.openyurt.io", "cut")


def boot_id(lab):
    with suppress(LabError):  # between two boots
        return lab.exec(NODE, f"systemctl -q is-active {trial.SERVICE} && cat /proc/sys/kernel/random/boot_id")


@pytest.mark.slow
def test_a_slow_rollout_is_not_undone(lab, rollouts):
    process = rollouts.start_until(NODE, "main", playbook="network", frr_asn=65000, rollout_role="marker")
    lab.exec(NODE, f"systemctl is-active {trial.SERVICE}; sleep {SECONDS * 2}; test -e {trial.RECORD}")
    rollouts.stop_steering()
    output = process.communicate()[0]
    assert process.returncode == 0, output


@pytest.mark.parametrize("folder", ["/var/lib/nodesmith", pytest.param("/etc/containerd", marks=pytest.mark.slow)])
def test_a_full_disk_is_refused_beforehand_and_does_not_hold_up_a_rollback(lab, rollouts, tmp_path, folder):
    small = f"mkdir -p {folder}; cp -a {folder} /copy; mount -t tmpfs -o size=8m small {folder}; cp -aT /copy {folder}"
    fill, before = f"cat /dev/zero > {folder}/fill", lab.exec(NODE, "cat /etc/containerd/config.toml")
    lab.exec(NODE, f"{small}; {fill}", check=False)
    kata = {
        **kata_standin.variables(tmp_path / "archives", ["3.20.0"]),
        "kata_version": "3.20.0",
        "kata_register": False,
    }

    def run(*files, **more):
        tasks = [{"include_role": {"name": "nodesmith.kube.kata", "tasks_from": file}} for file in files]
        return rollouts.project.play(tasks, hosts=NODE, vars={**kata, "kata_wanted": {}, **more})

    run("inspect").failed(f"the disk of {folder} is full")
    lab.exec(NODE, f"rm {folder}/fill")
    run("inspect", "stage", "apply").ok()
    lab.exec(NODE, fill, check=False)
    run("rollback", kata_change={"before": "absent", "hash": ""}).ok()
    assert lab.exec(NODE, "cat /etc/containerd/config.toml; ls -d /opt/kata", check=False) == before
