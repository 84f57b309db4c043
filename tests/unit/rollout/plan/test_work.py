import pytest

from plugins.module_utils.cluster.fleet import NodeState
from plugins.module_utils.cluster.journal import Entry, Journal
from plugins.module_utils.errors import Failure
from plugins.plugin_utils.rollout.plan.contract import Change, Component, read_change
from plugins.plugin_utils.rollout.plan.settings import read_settings
from plugins.plugin_utils.rollout.plan.work import Work, decide

COMPONENT = Component("c", "c", frozenset({"inspect", "main", "rollback"}))


def resumed(phase, change, component="c", **variables):
    node = NodeState("n", journal=Journal("x", "run", phase, (Entry(component, "v2", before="v1", after="v2"),)))
    return decide(node, {"c": change} if change else {}, {"c": COMPONENT}, read_settings(variables))


@pytest.mark.parametrize(
    ("phase", "change", "start"),
    [
        ("apply", Change(False, "v2", before="v2"), "apply"),
        ("failed", Change(False, "v2", before="v2"), "apply"),
        ("rollback", Change(True, "v2", before="half"), "apply"),
        ("verify", Change(False, "v2", before="v2"), "verify"),
        ("soak", Change(False, "v2", before="v2"), "verify"),
        ("soak", Change(True, "v3", before="v2"), "apply"),
        ("verify", Change(True, "v2", before="v1"), "apply"),
        ("apply", Change(True, "v2", hold="it failed before"), "rollback"),
    ],
)
def test_an_unfinished_node_is_resumed_and_remembers_what_it_had(phase, change, start):
    work = resumed(phase, change)
    assert (work.start, work.entries[0].before) == (start, "v1")


def test_a_node_that_was_only_cordoned_is_just_freed_when_nothing_is_wanted():
    assert resumed("drain", Change(False, "v1")) == Work((), False, "rollback")


def test_a_working_node_is_not_drained_for_a_rollback_that_does_not_exist():
    node = NodeState("n", journal=Journal("x", "run", "done", (Entry("c", "v2"),)))
    only_main = {"c": Component("c", "c", frozenset({"main"}))}
    assert (
        decide(node, {}, only_main, read_settings({"rollout_recover": "rollback_all"})).reason
        == "c has no rollback.yml, so the change can only be finished"
    )


def test_another_components_unfinished_node_is_left_to_recover():
    assert "change by other; run nodesmith.kube.recover" in resumed("apply", Change(True, "v2"), "other").reason
    assert "no longer in use" in resumed("apply", None).reason


@pytest.mark.parametrize(
    ("setting", "asked", "drains"),
    [("auto", True, True), ("auto", False, False), ("always", False, True), ("never", True, False)],
)
def test_who_decides_on_the_drain(setting, asked, drains):
    work = decide(
        NodeState("n"), {"c": Change(True, "v2", asked)}, {"c": COMPONENT}, read_settings({"rollout_drain": setting})
    )
    assert work.drain == drains


def test_a_node_that_is_removed_is_always_drained():
    change, never = Change(True, "v2", removes=True), read_settings({"rollout_drain": "never"})
    assert decide(NodeState("n"), {"c": change}, {"c": COMPONENT}, never).drain


@pytest.mark.parametrize(("wanted", "skipped"), [("v2", True), ("v3", False)])
def test_a_finished_id_skips_only_what_it_stood_for(wanted, skipped):
    own = Component("c", "c", COMPONENT.files, True, "a")
    node = NodeState("n", journal=Journal("x", "run", "done", (), finished=(own.mark("v2"),)))
    assert isinstance(decide(node, {"c": Change(True, wanted)}, {"c": own}, read_settings({})), Work) != skipped


def test_a_registered_result_is_read_as_typed():
    assert read_change(COMPONENT, {"needed": "no", "hash": 7, "changed": False, "rc": 0}) == Change(False, "7")


@pytest.mark.parametrize(
    ("told", "message"),
    [
        (None, "did not set c_change"),
        ({}, "lacks the required field needed"),
        ({"needed": True, "after": "x" * 201}, r"c_change\.after"),
    ],
)
def test_a_broken_contract_is_named(told, message):
    with pytest.raises(Failure, match=message):
        read_change(COMPONENT, told)
