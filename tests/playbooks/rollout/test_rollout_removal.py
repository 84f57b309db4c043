"""A component whose change is that the node leaves the cluster."""

from lab.cache import kubernetes_programs
from plugins.module_utils.api.resources import NODES, name_of
from tests.support.watching import assert_nothing_left_over


def test_a_removed_node_is_changed_and_one_that_is_still_there_is_rolled_back(rollouts, cluster, client, project):
    cluster.add_nodes(["a", "b"])
    cluster.add_pod("web", "a")
    delete = {"command": f"{kubernetes_programs() / 'kubectl'} delete node a", "when": "rollout_node == 'a'"}
    change = {"set_fact": {"leave_change": {"needed": True, "after": "gone", "removes": True}}}
    for file, tasks in {"inspect": [change], "main": [delete], "rollback": []}.items():
        project.write(f"roles/leave/tasks/{file}.yml", tasks)

    rollouts.run(rollout_role="leave").failed("b: The change was to remove the node, but its Node still exists.")

    assert rollouts.outcomes() == {"a": "changed", "b": "rolled_back"}
    assert [step["phase"] for step in rollouts.node("a")["timeline"]] == ["drain", "apply", "removed"]
    assert (list(map(name_of, client.list(NODES))), cluster.pod_names()) == (["b"], set())
    assert_nothing_left_over(client)


def test_an_approved_removal_keeps_its_digest_while_its_nodes_leave(rollouts, cluster, project):
    cluster.add_nodes("abc")
    leaving = "{{ groups.k8s_nodes | difference(['c']) | sort | join }}"
    tasks = {
        "load": {"set_fact": {"leave_wanted": {"hash": leaving, "lasting_hash": "c stays"}}},
        "inspect": {"set_fact": {"leave_change": {"needed": "{{ rollout_node != 'c' }}", "hash": 1, "removes": True}}},
        "main": {"command": f"{kubernetes_programs() / 'kubectl'} delete node {{{{ rollout_node }}}}"},
    }
    for file, task in tasks.items():
        project.write(f"roles/leave/tasks/{file}.yml", [task])
    rollouts.run(rollout_role="leave", rollout_max_batches=1).ok()
    rollouts.run(rollout_role="leave", rollout_expect_plan=rollouts.report()["digest"]).ok()
    assert rollouts.outcomes() == {"b": "changed", "c": "unchanged"}
