import pytest

from plugins.module_utils.cluster import journal
from plugins.module_utils.errors import Failure
from plugins.module_utils.workers import lifecycle, settings, templates
from plugins.module_utils.workers import plan as planning
from plugins.module_utils.workers.claims import CLAIMED, JOINED, JOINING, LEAVING, Claim
from plugins.module_utils.workers.members import Member
from plugins.module_utils.workers.plan import Report, Roster

JOINING_TAINT = {"key": "nodesmith.kube/joining", "effect": "NoSchedule"}


def pool(replicas=2, **more):
    return settings.read_pools([{"name": "edge", "replicas": replicas, "hosts": "spares", **more}])[0]


def template(**parts):
    return pool(template=parts).template


def patched(node, wanted):
    patch, metadata = templates.node_patch(wanted, node), node["metadata"]
    labels = {**metadata.get("labels", {}), **patch["metadata"]["labels"]}
    metadata["labels"] = {key: value for key, value in labels.items() if value is not None}
    metadata["annotations"] = {**metadata.get("annotations", {}), **patch["metadata"]["annotations"]}
    node["spec"].update(patch["spec"])
    return node


def member(host, phase=JOINED, *, node=True, ready=True, record=None, **spec):
    claim = Claim(f"m-{host}", "edge", host, host, phase, uid=f"u-{host}", created=host)
    found = {
        "metadata": {"name": host, "annotations": {journal.ANNOTATION: record.encode()} if record else {}},
        "spec": {"providerID": claim.provider_id},
        "status": {"conditions": [{"type": "Ready", "status": str(ready)}]},
    }
    patched(found, template())["spec"].update(spec)
    return Member.of(claim, found if node else None)


def decide(wanted, *members, limit="abc", selected="abc", **differing):
    names = {host: host for host in "abc"}
    reports = {host: Report(**{"machine": f"m-{host}", "kubelet": {}, **differing.get(host, {})}) for host in limit}
    plan = planning.plan(wanted, members, Roster({"edge": list(selected)}, names, names, set(limit)), reports)
    lists = {
        name: "".join(claim.host for claim in getattr(plan, name)) for name in ("join", "update", "remove", "release")
    }
    return {name: value for name, value in {**lists, "missing": plan.missing}.items() if value}


def record(phase, after, change="c1"):
    return journal.Journal(change, "r1", phase, (journal.Entry("worker", after, "edge-old", after),))


def test_a_template_has_one_name_however_it_is_typed():
    clean = template(labels={"a": "1", "b": ""}, taints=["k=true:NoSchedule", "z:NoExecute"], kubelet={"x": 1, "y": 2})
    typed = template(
        kubelet={"y": 2, "x": 1},
        taints=[
            {"key": "z", "effect": "NoExecute"},
            {"key": "k", "value": True, "effect": "NoSchedule"},
            "z:NoExecute",
        ],
        labels={"b": None, "a": 1},
    )
    assert clean.name == typed.name != template(labels={"a": "2"}).name
    assert pool("3", template=None).replicas == 3


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"replicas": -1}, "replicas must be at least 0"),
        ({"replicas": None}, "lacks the required field replicas"),
        ({"replicas": ""}, "replicas must be a whole number"),
        ({"hosts": " "}, "hosts is empty"),
        ({"name": "Edge_1"}, "lower-case letters"),
        ({"selector": "x"}, "unknown field selector"),
        ({"template": {"label": {}}}, "unknown field label"),
        ({"template": {"labels": {"a": 1.10}}}, "Put it in quotes"),
        ({"template": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}, "which a template may not"),
        ({"template": {"kubelet": {"providerID": "x"}}}, "which a template may not"),
        ({"template": {"taints": ["a=b"]}}, "must be key=value:Effect"),
        ({"template": {"taints": ["a=b:Never"]}}, "must be one of NoSchedule"),
        ({"template": {"taints": ["a=b:NoSchedule", "a=c:NoSchedule"]}}, "with two values"),
        ({"template": {"kubelet": {"x": "y" * 70_000}}}, "more than 64000 bytes"),
    ],
)
def test_a_bad_pool_is_refused(given, message):
    with pytest.raises(Failure, match=message):
        pool(**given)


@pytest.mark.parametrize(
    ("given", "refusal"),
    [
        ({}, "not approved; set worker_approved"),
        ({"approved": "yes", "hold": "no"}, ""),
        ({"approved": True, "hold": True}, "held back: worker_hold is set"),
        ({"approved": True, "hold": "bad fan\r\n"}, "held back: bad fan"),
    ],
)
def test_approval_and_hold(given, refusal):
    assert settings.read_host(given).refusal == refusal


@pytest.mark.parametrize("given", [{"approved": "maybe"}, {"node_ip": "eth0"}, {"open_ports": "80"}, {"timeout": 0}])
def test_a_bad_host_variable_is_refused(given):
    with pytest.raises(Failure, match=f"worker_{next(iter(given))}"):
        settings.read_host(given)


def test_a_misspelt_hold_is_refused_and_the_users_own_variables_are_not():
    settings.refuse_near_misses(["worker_count", "worker_nodes", "worker_hold", "hold"])
    with pytest.raises(Failure, match="Did you mean worker_hold"):
        settings.refuse_near_misses(["worker_held"])


@pytest.mark.parametrize("term", ["sparse", "!rack7", "&rack7", "localhost"])
def test_a_name_that_the_inventory_lacks_is_refused_in_a_pools_hosts(term):
    known = {"spares", "rack_7"}
    settings.refuse_unknown_terms(pool(), ["spares", "!rack_7", "edge-*", "~^x", "spares[0:2]"], known)
    with pytest.raises(Failure, match=f"name '{term.lstrip('!&')}', which is no group"):
        settings.refuse_unknown_terms(pool(), ["spares", term], known)


def test_a_hold_covers_the_machines_other_names():
    reports = {
        "twin": Report("m1"),
        "held": Report("m1", "held back: bad fan", held=True),
        "other": Report("m2"),
        "held-and-off": Report("", "held back: no power", held=True),
        "off": Report(unreachable="down"),
    }
    shared = planning.with_shared_holds(reports)
    assert shared.pop("twin").objection(pool()) == "it is the same machine as held, held back: bad fan"
    assert shared.items() < reports.items()


def test_a_new_template_takes_off_only_what_the_old_one_put_on():
    foreign = {"key": "own", "effect": "NoExecute", "timeAdded": "2026-01-01T00:00:00Z"}
    node = {"metadata": {"name": "n", "labels": {"own": "1"}}, "spec": {"taints": [JOINING_TAINT, foreign]}}
    patched(node, template(labels={"old": "1"}, taints=["old:NoSchedule", "both=1:NoSchedule"]))
    new = template(labels={"new": "1"}, taints=["both=2:NoSchedule"])
    assert not templates.evicts(new, node)
    assert templates.evicts(template(taints=["new:NoExecute"]), node)
    patched(node, new)
    assert node["metadata"]["labels"] == {"own": "1", "new": "1", "nodesmith.kube/worker-pool": "edge"}
    assert node["spec"]["taints"] == [foreign, {"key": "both", "effect": "NoSchedule", "value": "2"}]
    assert templates.node_patch(new, node) is None


def test_a_steady_pool_has_nothing_to_do():
    assert decide(pool(), member("a"), member("b")) == {}


def test_a_changed_template_or_drift_goes_through_the_rollout():
    assert decide(pool(template={"labels": {"x": "1"}}), member("a"), member("b")) == {"update": "ab"}
    assert decide(pool(), member("a"), member("b"), b={"kubelet": None}) == {"update": "b"}


@pytest.mark.parametrize(
    "left",
    [
        member("a", CLAIMED, node=False),
        member("a", JOINING, node=False),
        member("a", JOINING, taints=[JOINING_TAINT]),
        member("a", JOINING),
        member("a", JOINED, node=False),
    ],
)
def test_an_earlier_claim_is_resumed_and_counts(left):
    assert decide(pool(), left) == {"join": "a", "missing": 1}


@pytest.mark.parametrize(
    "report",
    [
        {"refusal": "held back"},
        {"unreachable": "down", "machine": ""},
        {"problems": ["swap"]},
        {"machine": "reinstalled"},
        {"claim": "of another cluster"},
    ],
)
def test_a_claim_that_cannot_join_is_replaced_and_a_worker_in_service_is_not(report):
    assert decide(pool(1), member("a", JOINING, node=False), a=report) == {"release": "a", "missing": 1}
    assert decide(pool(1), member("a"), a=report) == {}


@pytest.mark.parametrize(
    ("first", "options", "expected"),
    [
        (member("a"), {}, {"remove": "b"}),
        (member("a"), {"a": {"refusal": "held back"}}, {"remove": "a"}),
        (member("a"), {"selected": "b"}, {"remove": "a"}),
        (member("a"), {"limit": "a"}, {"remove": "a"}),
        (member("a"), {"limit": "c"}, {}),
        (member("a", ready=False), {}, {"remove": "a"}),
        (member("a", unschedulable=True), {}, {"remove": "a"}),
        (member("a", JOINING, ready=False), {}, {"release": "a"}),
        (member("a", JOINING), {"a": {"refusal": "held back"}}, {"remove": "a"}),
        (member("a", CLAIMED, node=False), {"limit": "b"}, {}),
        (member("a", record=record(journal.DRAIN, "removed")), {"limit": "b"}, {}),
    ],
)
def test_which_worker_goes(first, options, expected):
    assert decide(pool(1), first, member("b"), **options) == expected


def test_a_reset_that_was_begun_is_finished_even_if_the_pool_has_grown_again():
    half = member("a", LEAVING, ready=False, record=record(journal.APPLY, "removed"))
    assert decide(pool(), half, member("b", LEAVING, node=False)) == {"remove": "a", "release": "b", "missing": 2}


def test_an_approved_plan_names_the_workers_that_go():
    first, second = member("a").claim, member("b").claim
    assert planning.digest([pool(1)], [first]) != planning.digest([pool(1)], [second])
    assert planning.digest([pool(0)], [first, second]) == planning.digest([pool(0)], [second, first])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"format":2}', "Upgrade nodesmith.kube"),
        ("", "template-edge-1 is damaged. Delete it"),
        ('{"format":1}', "does not have the content of its name"),
        (template().encode(), "does not have the content of its name"),
    ],
)
def test_a_stored_template_that_cannot_be_trusted_is_refused(content, message):
    with pytest.raises(Failure, match=message):
        templates.decode("edge-1", content)


def test_a_node_of_the_same_name_with_another_provider_id_is_not_the_pools():
    stranger = member("a", providerID="aws:///i-1")
    assert stranger.node is None
    assert decide(pool(1), stranger) == {"release": "a", "missing": 1}


@pytest.mark.parametrize(
    ("phase", "open_changes", "kept"), [("done", [], False), ("done", ["c1"], True), ("failed", [], True)]
)
def test_a_template_is_kept_while_a_rollback_can_need_it(phase, open_changes, kept):
    referred = planning.referred_templates([member("a", record=record(phase, template().name))], open_changes)
    assert referred == {template().name, *["edge-old"] * kept}


def test_a_damaged_record_holds_its_worker_alone():
    damaged = member("a")
    damaged.node["metadata"]["annotations"][templates.ANNOTATION] = "{"
    assert decide(pool(3), damaged, member("b")) == {"update": "a", "missing": 1}
    found = {"machine": "m-a", "claim": "u-a"}
    assert "worker-template of a is damaged" in lifecycle.change(damaged, template(), lambda *_, **__: found)["hold"]
