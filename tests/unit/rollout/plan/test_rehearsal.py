"""What the rehearsal makes of batches. tests/rehearsal compares its predictions with the real scheduler."""

import itertools
from datetime import UTC, datetime

import pytest

from plugins.module_utils.cluster.eviction import HOSTNAME, Rules
from plugins.module_utils.cluster.fleet import NodeState
from plugins.plugin_utils.rollout.plan import batches
from plugins.plugin_utils.rollout.plan.limits import Room
from plugins.plugin_utils.rollout.plan.rehearsal import rehearsal as rehearsing
from plugins.plugin_utils.rollout.plan.rehearsal.nodes import Machine, thousandths
from plugins.plugin_utils.rollout.plan.rehearsal.scene import Scene
from plugins.plugin_utils.rollout.plan.rehearsal.shapes import HARD
from plugins.plugin_utils.rollout.plan.settings import read_settings
from plugins.plugin_utils.rollout.plan.work import Work


def pods(app, nodes, cpu="100m", kind="ReplicaSet", **spec):
    metadata = {
        "namespace": "shop",
        "labels": {"app": app},
        "ownerReferences": [{"kind": kind, "name": app, "controller": True}],
    }
    containers = [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    return [
        {
            "metadata": {**metadata, "name": f"{app}-{at}", "uid": f"{app}-{at}"},
            "spec": {"nodeName": node, "containers": containers, **spec},
            "status": status,
        }
        for at, node in enumerate(nodes)
    ]


def budget(app, allowed=1):
    spec = {"selector": {"matchLabels": {"app": app}}}
    return {"metadata": {"namespace": "shop", "name": app}, "spec": spec, "status": {"disruptionsAllowed": allowed}}


def plan(names, running, budgets=(), size=9, enforced=False):
    room = {"allocatable": {"cpu": "2", "pods": "110"}}
    nodes = [Machine.of({"metadata": {"name": name, "labels": {HOSTNAME: name}}, "status": room}) for name in names]
    scene = Scene(nodes, datetime.now(UTC))
    for pod in running:
        scene.add_pod(pod)
    scene.complete(budgets, {})
    rehearsal, fleet = (
        rehearsing.Rehearsal(scene, names, (), Rules(), steers=False),
        {name: NodeState(name) for name in names},
    )
    limits = Room(fleet, read_settings({"rollout_max_unavailable": "100%"}), (), ())
    work = dict.fromkeys(names, Work((), True))
    made = batches.make_batches(fleet, work, names, limits, itertools.repeat(size), False, rehearsal, enforced)
    assert sorted([*made.blocked, *itertools.chain(*made.batches)]) == sorted(names)
    return made, rehearsal


def test_a_batch_shrinks_until_its_pods_fit_elsewhere():
    made, rehearsal = plan("abcd", pods("big", "abc", cpu="1500m"), [budget("big")])
    assert max(map(len, made.batches)) < 3
    assert not any(forecast.blocked or forecast.pending for forecast in rehearsal.forecasts)
    assert sum(forecast.moves for forecast in rehearsal.forecasts) >= 3


def test_two_replicas_do_not_go_at_once_and_a_single_one_is_named():
    made, rehearsal = plan("abcd", [*pods("pair", "ab"), *pods("single", "a")], size=2)
    assert "b" not in made.batches[0]
    assert rehearsal.forecasts[0].without_replica == ["ReplicaSet shop/single"]


def test_a_pod_that_can_run_nowhere_else_is_named_with_the_causes():
    apart = {"podAntiAffinity": {HARD: [{"labelSelector": {"matchLabels": {"app": "db"}}, "topologyKey": HOSTNAME}]}}
    made, rehearsal = plan(
        "abc", [*pods("db", "ab", affinity=apart), *pods("agent", "c", "2", "DaemonSet")], [budget("db")], 2
    )
    assert made.batches[0] == ["a"]
    causes = "1 cordoned, 1 ruled out by pod anti-affinity, 1 without free cpu"
    assert rehearsal.forecasts[0].pending == [f"1 of ReplicaSet shop/db (nodes: {causes})"]


@pytest.mark.parametrize("enforced", [False, True])
def test_a_node_that_blocks_even_alone_goes_last_or_is_left_out(enforced):
    made, rehearsal = plan("abc", pods("web", "a"), [budget("web", 0)], 1, enforced)
    assert made.batches == [["b"], ["c"], ["a"]][: 2 if enforced else 3]
    why = "ReplicaSet shop/web is held by the budget shop/web, which allows no disruption"
    assert (made.blocked if enforced else rehearsal.forecasts[-1].blocked) == {"a": why}


def test_what_is_not_modelled_is_named_and_blocks_nothing():
    running = [
        *pods("batch", "aa", nodeSelector={HOSTNAME: "a"}, schedulerName="volcano"),
        *pods("cluster-autoscaler", "b"),
    ]
    _made, rehearsal = plan("ab", running, [budget("batch")], 1)
    assert not any(forecast.blocked for forecast in rehearsal.forecasts)
    assert rehearsal.scene.unmodelled() == [
        "the scheduler volcano (ReplicaSet shop/batch)",
        "nodes that the cluster autoscaler would add",
    ]


def test_past_its_limit_it_says_so_and_leaves_the_batches_alone(monkeypatch):
    monkeypatch.setattr(rehearsing, "MOST_LOOKS", 3)
    made, rehearsal = plan("abcd", pods("web", "abcd"), size=2)
    assert made.batches == [["a", "b"], ["c", "d"]]
    assert "would take too long" in rehearsal.scene.unmodelled()[0]


def test_a_large_cluster_finds_its_last_free_node():
    names = [f"n{number:03}" for number in range(300)]
    _made, rehearsal = plan(names, pods("big", names[:-1], cpu="2"), [budget("big")], 1)
    assert not any(forecast.pending for forecast in rehearsal.forecasts)


def test_quantities():
    given = {"100m": 100, "2": 2000, "1.5Gi": 1610612736000, "1e3": 10**6, "1E": 10**21, "500u": 1, "3k": 3 * 10**6}
    assert {text: thousandths(text) for text in given} == given


def labelled(running, **labels):
    return [{**pod, "metadata": {**pod["metadata"], "labels": labels}} for pod in running]


def budget_for(name, allowed, **labels):
    return {**budget(name, allowed), "spec": {"selector": {"matchLabels": labels}}}


def test_longhorn_lifts_the_budget_of_a_cordoned_node():
    running, budgets = [], []
    for node in "abcd":
        labels = {"longhorn.io/component": "instance-manager", "longhorn.io/node": node}
        running += labelled(pods(f"instance-manager-{node}", node, kind="InstanceManager"), **labels)
        budgets.append(budget_for(f"instance-manager-{node}", 0, **labels))
    made, rehearsal = plan("abcd", running, budgets, size=2, enforced=True)
    assert made.batches == [["a", "b"], ["c", "d"]]
    assert not any(one.blocked or one.pending or one.without_replica for one in rehearsal.forecasts)


@pytest.mark.parametrize(
    ("name", "allowed", "goes"), [("rook-ceph-osd", 1, True), ("rook-ceph-osd", 0, False), ("mine", 1, False)]
)
def test_rook_frees_the_other_osds_of_one_node_after_the_first(name, allowed, goes):
    osds = [pods(f"osd-{at}", node, nodeSelector={HOSTNAME: node})[0] for at, node in enumerate("aaabbbccc")]
    budgets = [budget_for(name, allowed, app="rook-ceph-osd")]
    made, _rehearsal = plan("abc", labelled(osds, app="rook-ceph-osd"), budgets, enforced=True)
    assert made.batches == ([["a"], ["b"], ["c"]] if goes else [])


@pytest.mark.parametrize("role_label", ["cnpg.io/instanceRole", "role"])
@pytest.mark.parametrize("homes", ["a", "ab", "abc"])
def test_cloudnative_pg_moves_its_primary_if_it_has_another_instance(role_label, homes):
    primary, replica = ({"cnpg.io/cluster": "db", role_label: role} for role in ("primary", "replica"))
    running = []
    for node in homes:
        instance = pods("db", node, kind="Cluster", nodeSelector={HOSTNAME: node})
        running += labelled(instance, **(primary if node == "a" else replica))
    budgets = [budget_for("db-primary", 0, **primary)]
    if len(homes) > 2:
        budgets.append(budget_for("db", 1, **replica))
    made, _rehearsal = plan(homes, running, budgets, enforced=True)
    assert sorted(made.batches) == ([] if homes == "a" else [[node] for node in homes])
