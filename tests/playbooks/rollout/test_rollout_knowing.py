"""Not knowing is not passing: a check without its right stops a new change, and nothing else."""

from plugins.module_utils.api.resources import DAEMON_SETS, NODES, PODS
from tests.support.watching import assert_nothing_left_over, eventually

VERBS = "get,list,watch,patch,create"
FOR_NODES = "nodes,namespaces,leases,events"
FOR_DRAINS = f"{FOR_NODES},pods,pods/eviction,poddisruptionbudgets"


def test_a_lacking_right_stops_a_change_but_no_plan(rollouts, cluster, project, token):
    cluster.add_node("a")
    project.environment["K8S_AUTH_API_KEY"] = token(VERBS, FOR_NODES)
    plan = rollouts.run("--check", rollout_drain="never").ok().text
    assert "A new change would not begin. The check node_pods cannot run." in plan
    rollouts.run(rollout_drain="never").failed(
        "verb 'list' on 'pods'", "add node_pods to rollout_skip_checks", "Nothing was changed"
    )
    assert rollouts.steps("a") == []


def test_an_account_of_an_earlier_release_can_still_recover(rollouts, cluster, client, project, token):
    cluster.add_nodes("ab")
    cluster.add_pod("agent", "a", owner="DaemonSet")
    rollouts.kill(rollouts.start_until("a", "main"))
    project.environment["K8S_AUTH_API_KEY"] = token(VERBS, FOR_DRAINS)
    rollouts.run().failed("'get' on 'daemonsets'", "apply rbac/read.yml", "Nothing was changed")
    rollouts.run(playbook="recover", rollout_recover="rollback").ok()
    assert (rollouts.outcomes()["a"], rollouts.watcher.ever_cordoned) == ("rolled_back", ["a"])
    assert_nothing_left_over(client)


def test_the_pod_of_a_deleted_daemon_set_has_no_controller(rollouts, cluster, client):
    cluster.add_node("a")
    cluster.add_pod("agent", "a", owner="DaemonSet")
    client.delete(DAEMON_SETS, "owner", "default")
    refusal = "pod default/agent has no controller and would be lost"
    text = rollouts.run().failed(refusal).text
    assert f"The drain of a would block: {refusal}" in text
    rollouts.run(rollout_drain_evict_bare_pods=True).ok()
    assert cluster.pod_names() == set()


def offer(client, **allocatable):
    client.patch(NODES, "a", {"status": {"allocatable": allocatable, "capacity": allocatable}}, subresource="status")


def test_a_node_must_keep_its_capacity(rollouts, cluster, client):
    cluster.add_nodes("ab")
    before = {"nvidia.com/gpu": "8", "pods": "150", "memory": "4Gi"}
    after = {"nvidia.com/gpu": None, "pods": "2", "memory": "2048Mi"}

    def change(**settings):
        offer(client, **before)
        process = rollouts.start_until("a", "main", rollout_ready_timeout=5, rollout_max_batches=1, **settings)
        offer(client, **after)
        rollouts.stop_steering()
        return process

    process = change()
    eventually(lambda: "rollback" in rollouts.steps("a"), 60)
    offer(client, **before)
    process.communicate()
    assert rollouts.outcomes() == {"a": "rolled_back", "b": "deferred"}
    assert "nvidia.com/gpu has fallen from 8 to 0, pods has fallen from 150 to 2. If" in rollouts.node("a")["reason"]

    (rollouts.hosts / "log").unlink()
    change(rollout_retires="nvidia.com/gpu,pods").communicate()
    assert rollouts.outcomes()["a"] == "changed"


def test_evicted_pods_must_be_back_after_the_last_node(rollouts, cluster, client):
    cluster.add_node("a")
    cluster.add_pod("web-1", "a")
    process = rollouts.start_until("a", "main", rollout_ready_timeout=5, rollout_gate_timeout=1)
    cluster.add_pod("web-2", "", phase="Pending")
    client.patch(PODS, "web-2", {"status": {"conditions": None}}, "default", subresource="status")
    rollouts.stop_steering()
    output = " ".join(process.communicate()[0].split())
    assert process.returncode
    assert "after the last node, evicted pods do not run again: ReplicaSet default/owner has 0 of its 1" in output
