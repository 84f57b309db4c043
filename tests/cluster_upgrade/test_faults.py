"""Kills and power cuts at random instants, through both steps of a minor version and a patch release."""

import os
import random
import signal
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import pytest

from lab.cache import kubernetes_programs
from lab.process import run
from tests.cluster_upgrade import cluster
from tests.cluster_upgrade.cluster import MEMBERS, WORKERS, assert_at
from tests.cluster_upgrade.releases import files
from tests.support.rollouts import engine_of
from tests.support.watching import assert_nothing_left_over

OLD, NEW, PATCHED = VERSIONS = ["1.33.4", "1.34.0", "1.34.3"]
SEED = int(os.environ.get("SEED", "27"))
FAULTS = ("playbook", "engine", "both", "power")
ALL_FAULTS = 20
BETWEEN_FAULTS, WITHIN_A_TURN = (10, 60), (4, 16)  # seconds
pytestmark = pytest.mark.timeout(3600)


@contextmanager
def quorum(lab):
    """Ask each member for a read through the leader, all the time. Gives the seconds in which none could answer."""
    silences, ended = [], threading.Event()
    folder = lab.folder / "etcd-client"
    folder.mkdir(exist_ok=True)
    for name in ("ca.crt", "healthcheck-client.crt", "healthcheck-client.key"):
        if not (folder / name).exists():
            (folder / name).write_text((lab.root(MEMBERS[0]) / "etc/kubernetes/pki/etcd" / name).read_text())
    command = [kubernetes_programs() / "etcdctl", "--command-timeout=1s", "--dial-timeout=1s"]
    command += [f"--cacert={folder}/ca.crt", f"--cert={folder}/healthcheck-client.crt"]
    command += [f"--key={folder}/healthcheck-client.key", "get", "/registry/namespaces/default", "--keys-only"]

    def watch():
        answered = time.monotonic()
        while not ended.wait(0.5):
            if any(run(*command, f"--endpoints=https://{lab.address(node)}:2379", check=False) for node in MEMBERS):
                answered = time.monotonic()
            silences.append(time.monotonic() - answered)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield silences
    finally:
        ended.set()
        watcher.join()


def hit(lab, rollouts, process, fault, chance):
    """The power goes on the node that is in its change. With none, the control host loses its own."""
    nodes = list(rollouts.watcher.objects.values())
    busy = [node["metadata"]["name"] for node in nodes if rollouts.watcher.is_away(node)]
    print(f"{time.strftime('%X')} fault: {fault}, with {busy or 'no node'} in a change", flush=True)
    if fault == "power" and busy:
        lab.stop_node(busy[0])
        time.sleep(chance.uniform(0, 5))
        lab.machine(busy[0]).start()
        lab.machine(busy[0]).wait_for_ssh()
        return
    engine = engine_of(process)
    if fault != "playbook" and engine:
        with suppress(ProcessLookupError):
            os.kill(engine, signal.SIGKILL)
    if fault != "engine":
        process.kill()


def converge(lab, rollouts, chance, most, victims, **variables):
    """Run the same command again after each fault, until it succeeds. Return how many faults it has had.

    After `most` of them, the first run that is left alone must converge.
    With `victims`, each fault is a power cut of the next of them.
    """
    variables.update(rollout_take_over=True)
    faults = 0
    with (rollouts.project.folder / "output.log").open("a") as output:
        while True:
            process = rollouts.project.start(*rollouts.command(**variables), stdout=output)
            before = faults
            while faults < most:
                if victims:
                    wait_for_its_turn(rollouts, process, victims[faults])
                if ends_within(process, chance.uniform(*(WITHIN_A_TURN if victims else BETWEEN_FAULTS))):
                    break
                fault = "power" if victims else chance.choice(FAULTS)
                hit(lab, rollouts, process, fault, chance)
                faults += 1
                if fault != "power":
                    break
            if process.wait(1200) == 0:
                return faults
            assert faults > before, f"A run has failed with no fault. See {output.name}."


def wait_for_its_turn(rollouts, process, name):
    while not ends_within(process, 0.2):
        if rollouts.watcher.is_away(rollouts.watcher.objects[name]):
            return


def ends_within(process, seconds):
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    return process.poll() is not None


@pytest.fixture(scope="module")
def injected():
    return []


@pytest.fixture
def despite_faults(request, lab, client, rollouts, injected):
    chance = random.Random(f"{SEED} {request.node.name}")

    def carry_out(most, victims=(), **variables):
        with quorum(lab) as silences:
            injected.append(converge(lab, rollouts, chance, most, victims, **variables))
        print(f"{injected[-1]} faults. etcd was silent for {max(silences):.1f} s at most.")
        # An election after a power cut of the leader takes a second or two, and a member's restart far longer.
        assert max(silences) < 6
        assert rollouts.watcher.most == 1
        assert_nothing_left_over(client)

    return carry_out


def test_the_first_step_converges(lab, despite_faults):
    despite_faults(5, playbook="upgrade", **files(NEW))

    assert {cluster.server_of(lab, node) for node in MEMBERS} == {(f"v{NEW}", "1.33")}
    assert {cluster.kubelets(lab)[node] for node in MEMBERS + WORKERS} == {f"v{OLD}"}


def test_the_second_step_converges(lab, despite_faults):
    despite_faults(8, playbook="upgrade", upgrade_finalize=True, **files(NEW))

    assert_at(lab, NEW)


def test_a_patch_release_converges(lab, despite_faults, injected):
    """A run may end before it has had its share of the faults, so the release is taken back for the rest."""
    while True:
        despite_faults(ALL_FAULTS - sum(injected), playbook="upgrade", **files(PATCHED))
        assert_at(lab, PATCHED)
        if sum(injected) == ALL_FAULTS:
            break
        despite_faults(ALL_FAULTS - sum(injected), playbook="revert", revert_change="last")
        assert_at(lab, NEW)


def test_a_power_cut_of_each_later_node_converges(lab, rollouts, despite_faults, injected):
    """The other faults come too early in a run to reach these."""
    if cluster.kubelets(lab)[WORKERS[0]] == f"v{PATCHED}":
        rollouts.run(playbook="revert", revert_change="last").ok()
    victims = [*MEMBERS[1:], *WORKERS]

    despite_faults(len(victims), victims, playbook="upgrade", **files(PATCHED))

    assert injected[-1] == len(victims)
    assert_at(lab, PATCHED)
