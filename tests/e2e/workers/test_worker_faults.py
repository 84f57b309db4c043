"""Pools after things have gone wrong on a real host. The tests are one story, and run in order."""

import os
import signal
from pathlib import Path

import pytest

from tests.e2e.workers.pools import FIRST, Story, spare_hosts
from tests.support import accounts
from tests.support.watching import eventually

pytestmark = [pytest.mark.slow, pytest.mark.grants("workers", "bootstrap-tokens")]

GOOD = {"kubelet": {"maxPods": 40}}
# It stops the whole run once kubeadm has done its work.
PAUSING_KUBEADM = """#!/bin/sh
/usr/bin/kubeadm "$@" || exit
if [ "$1" = {command} ]; then touch /run/paused; sleep 600; fi
"""


@pytest.fixture(scope="module")
def story(lab, tmp_path_factory):
    with spare_hosts(lab, [FIRST]):
        yield Story(lab, tmp_path_factory.mktemp("workers"))


def kill_after(story, lab, command, replicas):
    """The control host and the spare host both lose their power."""
    wrapper = lab.root(FIRST) / "usr/local/bin/kubeadm"
    wrapper.write_text(PAUSING_KUBEADM.format(command=command))
    wrapper.chmod(0o755)
    run = story.start(replicas, GOOD, rollout_lock_seconds=10)
    eventually(lambda: run.poll() is not None or lab.exec(FIRST, "ls /run/paused", check=False), 120)
    assert run.poll() is None, run.communicate()[0]
    kill_with_its_workers(run)
    wrapper.unlink()
    lab.stop_node(FIRST)
    lab.start_node(FIRST)
    run.communicate()


def kill_with_its_workers(run):
    workers = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
    run.kill()
    for pid in workers:
        os.kill(int(pid), signal.SIGKILL)


def test_joined_but_the_token_is_left(story, lab):
    kill_after(story, lab, "join", 1)
    assert (story.claims(), len(story.tokens())) == ({FIRST: ("edge", "joining")}, 1)
    story.run(1, GOOD).ok()
    assert (story.claims(), story.tokens(), story.max_pods()) == ({FIRST: ("edge", "joined")}, {}, ["40"])


def test_a_template_with_which_the_kubelet_does_not_start_is_rolled_back(story):
    story.run(1, {"kubelet": {"maxPod": 1}}).failed('unknown field "maxPod"')
    story.run(1, {"kubelet": {"maxPods": -1}}).failed("The kubelet does not start with these settings", "maxPods")
    assert (story.report()[FIRST]["outcome"], story.max_pods()) == ("rolled_back", ["40"])


def test_check_mode_shows_the_rollouts_plan(story, lab):
    story.project.environment["KUBECONFIG"], usual = (
        str(accounts.kubeconfig_of(lab, "reader")),
        os.environ["KUBECONFIG"],
    )
    try:
        run = story.run(0, GOOD, "--check", "--limit", FIRST).ok()
    finally:
        story.project.environment["KUBECONFIG"] = usual
    assert "worker: reset, and release from the pool edge" in run.text
    assert story.claims() == {FIRST: ("edge", "joined")}


def test_a_deleted_node_comes_back(story, lab):
    lab.kubectl("delete", "node", FIRST)
    story.run(1, GOOD, worker_packages="not-for-a-running-worker").ok()
    assert "taints" not in story.nodes()[FIRST]["spec"]


def test_reset_but_the_node_is_left(story, lab):
    kill_after(story, lab, "reset", 0)
    assert (story.claims(), list(story.nodes())) == ({FIRST: ("edge", "leaving")}, [FIRST])
    pools = [{"name": "edge", "replicas": 0, "hosts": "lab_spares"}]
    story.project.playbook("nodesmith.kube.recover", worker_pools=pools).ok()
    story.run(0, GOOD).ok()
    assert (story.claims(), story.nodes(), story.records("template")) == ({}, {}, {})
