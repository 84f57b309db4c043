"""Break a rollout on real nodes. After each fault a rerun must converge, and no limit may ever be exceeded."""

from contextlib import contextmanager, suppress

import pytest

from lab import LabError
from plugins.module_utils.api.client import Client
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.api.resources import NODES, PODS
from plugins.module_utils.cluster import journal, lock
from tests.support.cluster import Cluster
from tests.support.commands import ROOT, Project
from tests.support.rollouts import Rollouts
from tests.support.watching import NodeWatcher, assert_nothing_left_over, eventually, phase_of

# Two batches: the canary, then one node of each zone.
CANARY, SECOND, THIRD = HOSTS = ("worker-1", "worker-2", "worker-3")
SETTINGS = {"rollout_hosts": ",".join(HOSTS), "rollout_max_unavailable": 2, "rollout_max_per_domain": 1}
SAMPLE = {"apply"}


def cases(*names):
    return [pytest.param(name, marks=() if name in SAMPLE else pytest.mark.slow) for name in names]


@pytest.fixture
def client(lab):
    return Client(Connection(kubeconfig=str(lab.kubeconfig)))


@pytest.fixture
def rollouts(lab, client, tmp_path):
    with NodeWatcher(lab.kubeconfig) as watcher:
        running = Rollouts(Project(tmp_path), watcher, lambda node: lab.root(node) / "var/tmp/marker")
        running.usual.update(SETTINGS)
        yield running
        running.stop_steering()
    for node in HOSTS:
        lab.exec(node, "rm -rf /var/tmp/marker")
        client.patch(
            NODES, node, {"metadata": {"annotations": {journal.ANNOTATION: None}}, "spec": {"unschedulable": None}}
        )
    lab.kubectl("delete", "lease", "--namespace", lock.NAMESPACE, lock.NAME, "--ignore-not-found")


@pytest.fixture
def converges(lab, client, rollouts):
    def rerun(**variables):
        rollouts.stop_steering()
        rollouts.run(**variables).ok()
        assert rollouts.report()["complete"]
        assert [lab.exec(node, f"cat /var/tmp/marker/{node}.version") for node in HOSTS] == ["v2\n"] * 3
        assert_nothing_left_over(client)
        assert 1 <= rollouts.watcher.most <= 2
        assert rollouts.watcher.most_in_a_zone == 1

    return rerun


@contextmanager
def drain_held(client, node):
    Cluster(client).add_pod("held", node, owner=None, metadata={"finalizers": ["example.com/hold"]})
    try:
        yield
    finally:
        client.patch(PODS, "held", {"metadata": {"finalizers": None}}, "default")
        client.delete(PODS, "held", "default")


@pytest.fixture
def reaching(client, rollouts):
    """Start a rollout and keep it in this phase of the second batch, until the block ends."""

    def in_phase(phase):
        return lambda: phase_of(client.get(NODES, SECOND)) == phase

    @contextmanager
    def hold(phase):
        if phase == "drain":
            with drain_held(client, SECOND):
                yield rollouts.start(in_phase("drain"), rollout_drain_evict_bare_pods=True)
        elif phase == "heartbeat":
            yield rollouts.start(in_phase("verify"))
        elif phase == "soak":
            yield rollouts.start(in_phase("soak"), rollout_soak_seconds=5)
        else:
            if phase == "rollback":
                rollouts.steer(SECOND, "fail-verify")
            yield rollouts.start_until(SECOND, {"apply": "main"}.get(phase, phase))
            rollouts.stop_steering()

    return hold


@pytest.mark.parametrize(
    "phase", cases("stage", "drain", "apply", "handler", "heartbeat", "verify", "soak", "rollback")
)
def test_the_playbook_is_killed(rollouts, reaching, converges, phase):
    with reaching(phase) as process:
        assert "ansible-playbook ended early" in rollouts.kill(process)
    assert rollouts.outcomes()[SECOND] == ("deferred" if phase == "stage" else "stranded")
    converges()


@pytest.mark.slow
def test_the_engine_is_killed_too_as_in_a_cancelled_job(client, rollouts, converges):
    rollouts.usual["rollout_lock_seconds"] = 10
    # In a PID namespace of its own, everything ends with the first process, as in a job's container.
    rollouts.steer(SECOND, "hold-main")
    job = rollouts.project.start("unshare", "--pid", "--fork", "--kill-child", *rollouts.command())
    eventually(lambda: "main" in rollouts.steps(SECOND), 120)
    job.kill()
    job.communicate()
    eventually(lambda: not lock.is_held(client), 120)
    status = rollouts.project.playbook("nodesmith.kube.status").ok().text
    assert "has expired" in status
    assert f"Stranded: {SECOND}" in status
    converges(playbook="recover", rollout_hosts="")


@pytest.mark.slow
@pytest.mark.parametrize("phase", ["drain", "apply", "soak"])
def test_the_api_server_restarts(lab, rollouts, reaching, converges, phase):
    with reaching(phase) as process:
        lab.stop_apiserver()
        rollouts.stop_steering()
        lab.start_apiserver()
    output = process.communicate()[0]
    assert process.returncode == 0, output
    converges()


@pytest.mark.parametrize(
    "node", [pytest.param(CANARY, id="whole batch", marks=pytest.mark.slow), pytest.param(SECOND, id="one host")]
)
def test_ssh_is_cut(lab, client, rollouts, converges, node):
    # With the undo, the host would start sshd again by itself, which test_rollout_undo.py covers.
    process = rollouts.start_until(node, "main", rollout_undo="role")
    # Sessions are not part of sshd's unit, so end each by the id that holds its socket.
    lab.exec(node, r"systemctl stop ssh; kill -9 $(ss -Htnp 'sport = :22' | grep -oP 'pid=\K\d+')")
    try:
        process.communicate()
    finally:
        lab.exec(node, "systemctl start ssh")
    assert process.returncode != 0
    assert rollouts.outcomes()[node] == "stranded"
    assert not lock.holder_of(lock.read(client))
    converges()


@pytest.mark.slow
@pytest.mark.parametrize("failure", ["fail-verify", "fail-verify-2"], ids=["before the soak", "after the soak"])
def test_a_verify_fails(client, rollouts, converges, failure):
    rollouts.steer(CANARY, failure)
    rollouts.run(rollout_soak_seconds=1).failed("verify.yml failed")
    assert rollouts.outcomes() == {CANARY: "rolled_back", SECOND: "deferred", THIRD: "deferred"}
    assert_nothing_left_over(client)
    converges()


@pytest.mark.slow
def test_the_worked_example_is_killed_during_its_reboot(lab, client, rollouts):
    def boot_id():
        with suppress(LabError):  # between two boots
            return lab.exec(CANARY, "cat /proc/sys/kernel/random/boot_id")

    rollouts.usual.update(
        rollout_hosts=CANARY,
        rollout_role=str(ROOT / "examples/roles/package_upgrade"),
        package_upgrade_name="lab-motd",
        package_upgrade_version="2.0",
        package_upgrade_check="lab-motd",
    )
    first_boot = boot_id()
    try:
        rollouts.kill(rollouts.start(lambda: boot_id() != first_boot))
        rollouts.run().ok()
        assert rollouts.node(CANARY)["components"] == [{"name": "package_upgrade", "before": "1.0", "after": "2.0"}]
        assert "2.0" in lab.exec(CANARY, "lab-motd")
        assert_nothing_left_over(client)
    finally:
        lab.reset(CANARY)
