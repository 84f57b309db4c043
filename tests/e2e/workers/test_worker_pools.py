"""A pool's life with real kubeadm and kubelets. The tests are one story, and run in order."""

import re

import pytest

from lab import kata_standin
from plugins.module_utils.network.dialects import NODE_CONFIG
from tests.e2e.host_tasks import mesh
from tests.e2e.workers.pools import FIRST, POOL, SECOND, SPARES, Story, ended, spare_hosts
from tests.support.watching import FlowWatcher, NodeWatcher, eventually

pytestmark = pytest.mark.grants("workers", "bootstrap-tokens", "kata", "network", "wanted-state", "crds")

TOKEN = r"\b[a-z0-9]{6}\.[a-z0-9]{16}\b"
OLD = {
    "labels": {"example.com/old": 1},
    "taints": ["example.com/pool=edge:NoSchedule"],
    "kubelet": {"maxPods": 40},
}
NEW = {**OLD, "labels": {"example.com/new": True}, "kubelet": {"maxPods": 50}}


@pytest.fixture(scope="module")
def story(lab, tmp_path_factory):
    with spare_hosts(lab, SPARES):
        yield Story(lab, tmp_path_factory.mktemp("workers"))


def test_the_plan_says_why_each_host_is_passed_over_and_changes_nothing(story, lab):
    others = {
        "twin": {"ansible_host": lab.address(FIRST)},
        "twin-of-held": {"ansible_host": lab.address(SECOND)},
        "node-in-disguise": {"ansible_host": lab.address("worker-1")},
        "switched-off": {"ansible_host": lab.address(FIRST), "ansible_port": 1},
        "agent": {"ansible_host": lab.address(SECOND), "k8s_agent_name": "0a1b"},
    }
    more = story.project.write("more.yml", {"more": {"hosts": others}})
    held = story.project.write(f"host_vars/{SECOND}.yml", {"worker_hold": "bad fan"})
    run = story.run(2, OLD, "--check", "-i", lab.inventory, "-i", more, hosts="lab_spares,more")
    held.unlink()
    run.failed(
        f"join: {FIRST} ",
        "The pool edge lacks 1 of its 2 workers",
        f"{SECOND} (held back: bad fan)",
        f"twin (it is the same machine as {FIRST})",
        f"twin-of-held (it is the same machine as {SECOND}, held back: bad fan)",
        f"node-in-disguise (it is a node already, of https://{lab.control_address}:6443)",
        "switched-off (unreachable:",
        "agent (it is an Agent",
    )
    assert (story.claims(), story.nodes(), story.records("template")) == ({}, {}, {})


def test_two_concurrent_runs_claim_different_hosts_and_undo_a_join_that_fails(story, lab):
    broken = {"kubelet": {"maxPods": -1}}
    runs = [story.start(1, broken, name=name, worker_timeout=3) for name in ("edge", "other")]
    for run in map(ended, runs):
        run.failed("did not join", "maxPods", "The join was undone")
    claims = story.claims()
    assert (sorted(claims), sorted(claims.values())) == (list(SPARES), [("edge", "joining"), ("other", "joining")])
    assert (story.nodes(), story.tokens()) == ({}, {})
    assert [lab.exec(name, "find /etc/kubernetes /var/lib/nodesmith -type f") for name in SPARES] == ["", ""]
    story.run(0, {}, name="other").ok()


def test_the_pool_grows_to_two_workers_that_run_pods(story, lab):
    (resumed,) = story.claims()
    run = story.run(2, OLD, "-vvv").ok()
    assert f"join: {resumed}, " in run.text
    assert story.claims() == dict.fromkeys(SPARES, ("edge", "joined"))
    story.deploy()
    eventually(lambda: sorted(story.running_pods()) == list(SPARES))
    assert story.max_pods() == ["40", "40"]
    assert {node["spec"]["providerID"] for node in story.nodes().values()} == {
        name.replace("host-", "nodesmith://") for name in story.records("claim")
    }

    assert story.tokens() == {}
    assert not re.search(TOKEN, run.output)
    places = "/etc/kubernetes /var/lib/kubelet /var/lib/nodesmith /tmp /root /home"
    assert lab.exec(FIRST, f"grep -rIE '{TOKEN}' {places}; journalctl | grep -E '{TOKEN}'", check=False) == ""


def test_a_changed_template_rolls_through_within_the_limits(story, lab):
    pods, (old,) = story.running_pods(), story.records("template")
    lab.kubectl("label", "node", FIRST, "example.com/own=yes")
    with FlowWatcher(lab.kubeconfig) as watcher:
        run = story.run(2, NEW, "--diff", rollout_max_unavailable=1, rollout_serial=2).ok()
    assert "+ kubelet maxPods: 50" in run.text
    assert watcher.most == 1
    assert [node["outcome"] for node in story.report().values()] == ["changed", "changed"]
    eventually(lambda: story.max_pods() == ["50", "50"])
    labels = story.nodes()[FIRST]["metadata"]["labels"]
    assert {key for key in labels if key.startswith("example.com/")} == {"example.com/new", "example.com/own"}
    eventually(lambda: len(story.running_pods()) == 2)
    assert set(story.running_pods().values()).isdisjoint(pods.values())
    assert len(story.records("template")) == 1
    assert old not in story.records("template")


@pytest.mark.slow
def test_a_new_worker_gets_kata_and_its_network_from_site(story, lab):
    project = story.project
    variables = kata_standin.variables(project.folder / "archives", ["4.1.0"]) | mesh(lab, SPARES)
    variables |= {"kata_version": "4.1.0", "host_agent_underlay_interface": "eth0"}
    kata = {"name": "cluster", "spec": {"kataConfigPoolSelector": {"matchLabels": {POOL: "edge"}}}}
    network = {"name": "n1", "spec": {"id": 1, "vni": 10001, "mtu": 1400}}
    try:
        tasks = {"network_crds": {}, "layer2_network": network, "kata_config": kata}
        project.play([{f"nodesmith.kube.{module}": arguments} for module, arguments in tasks.items()]).ok()
        project.playbook("nodesmith.kube.site", "--limit", FIRST, **variables).ok()
        assert story.nodes()[FIRST]["metadata"]["labels"]["katacontainers.io/kata-runtime"] == "true"
        assert "runtimes.kata" in lab.exec(FIRST, "containerd config dump")
        assert story.items("nodeconfigs")[FIRST]["status"]["configStatus"] == "provisioned"
        assert "vx.10001" in lab.exec(FIRST, "ip -brief link")
    finally:
        lab.kubectl("patch", "kataconfig", "cluster", "--type=merge", "-p", '{"metadata": {"finalizers": null}}')
        kinds = [kind.full_name for kind in (NODE_CONFIG.configs, *NODE_CONFIG.inputs.values())]
        lab.kubectl("delete", "crd", "--ignore-not-found", "kataconfigs.kataconfiguration.openshift.io", *kinds)
        lab.kubectl("delete", "runtimeclass", "--all")


def test_the_pool_goes_back_to_zero_under_one_approval(story, lab):
    lab.exec(SECOND, "mkdir /var/lib/etcd; touch /var/lib/etcd/of-someone-else")
    with NodeWatcher(lab.kubeconfig) as watcher:
        limits = {"rollout_max_unavailable": 1, "rollout_drain": "never"}
        approved = re.search(r"Plan (plan2-\w+)", story.run(0, NEW, "--check", **limits).ok().text)[1]
        story.run(0, NEW, rollout_expect_plan=approved, rollout_max_batches=1, **limits).ok()
        removed = {name: node for name, node in story.report().items() if node["outcome"] == "changed"}
        story.run(0, NEW, rollout_expect_plan=approved, **limits).ok()
        removed |= story.report()
    assert watcher.most == 1
    for node in removed.values():
        assert [step["phase"] for step in node["timeline"]] == ["drain", "apply", "removed"]
    assert (sorted(removed), story.nodes(), story.claims()) == (list(SPARES), {}, {})
    assert (story.records("template"), story.running_pods()) == ({}, {})
    assert lab.exec(
        SECOND, "find /etc/kubernetes /var/lib/kubelet /var/lib/nodesmith /var/lib/etcd -type f"
    ).split() == ["/var/lib/etcd/of-someone-else"]
    assert lab.exec(SECOND, "systemctl is-active kubelet; ctr -n k8s.io tasks list -q") == "inactive\n"
