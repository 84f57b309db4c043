"""A check of a few lines gets the gate, the waiting and the wording."""

from plugins.module_utils.cluster.checks import FAIL, WAIT, Check, Verdict, View
from plugins.module_utils.cluster.fleet import NodeState
from plugins.plugin_utils.rollout.plan.limits import Room
from plugins.plugin_utils.rollout.plan.run import NodeRecord
from plugins.plugin_utils.rollout.plan.settings import read_settings
from plugins.plugin_utils.rollout.steps.gate import admit
from plugins.plugin_utils.rollout.steps.judging import await_check

VERDICTS = {"good": Verdict(), "slow": Verdict(WAIT, "It is warm."), "bad": Verdict(FAIL, "It burns.")}


class Heat(Check):
    name, unmet = "heat", "The node did not cool down"

    def admit(self, view, node):
        return VERDICTS[node]

    def seconds(self, baselines, soaked):
        return 90

    def judge(self, view, node, before):
        return VERDICTS[node]

    def nudge(self, client, node):
        return f"Fanned {node}."


class Clock:
    waited = 0

    def wait_for(self, check, seconds):
        self.waited += 0 if (met := check()) else seconds
        return met


def test_a_changed_node_is_waited_for_nudged_and_given_up():
    clock, warnings = Clock(), []
    assert await_check(View(clock, (), warn=warnings.append), Heat({}), {name: {} for name in VERDICTS}) == {
        "slow": "The node did not cool down within 90 s: It is warm.",
        "bad": "The node did not cool down: It burns.",
    }
    assert (clock.waited, warnings) == (90, ["Fanned slow."])


def test_a_failure_is_not_waited_for():
    clock = Clock()
    assert (list(await_check(View(clock, ()), Heat({}), {"good": {}, "bad": {}})), clock.waited) == (["bad"], 0)


def test_the_gate_has_the_same_verdicts():
    fleet = {name: NodeState(name) for name in VERDICTS}
    room = Room(fleet, read_settings({"rollout_max_unavailable": "100%"}), (), ())
    admission = admit([NodeRecord(name, name) for name in fleet], View(None, fleet, fleet), [Heat({})], room, 3)
    assert [node.name for node in admission.admitted] == ["good"]
    assert (admission.refused, admission.in_the_way) == ({"slow": "It is warm.", "bad": "It burns."}, {"slow"})
