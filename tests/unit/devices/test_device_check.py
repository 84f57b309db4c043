"""The limits that devices set, with Instances that are a list."""

import random

import pytest

from plugins.module_utils.cluster.checks import View
from plugins.module_utils.cluster.fleet import NodeState
from plugins.module_utils.cluster.journal import Entry
from plugins.module_utils.devices import check
from plugins.plugin_utils.rollout.plan import batches as planner
from plugins.plugin_utils.rollout.plan.limits import Room
from plugins.plugin_utils.rollout.plan.run import NodeRecord
from plugins.plugin_utils.rollout.plan.settings import read_settings
from plugins.plugin_utils.rollout.plan.work import Work
from plugins.plugin_utils.rollout.steps.gate import admit
from plugins.plugin_utils.rollout.steps.judging import await_check

WORK = Work((Entry("c", "new"),), True)


def supply(nodes, working=None, name="camera"):
    return name, check.Supply(frozenset(nodes), frozenset(nodes if working is None else working))


class Case:
    def __init__(self, monkeypatch, names, live, **variables):
        self.fleet, self.live, self.reads = {name: NodeState(name) for name in names}, live, 0
        self.settings = read_settings({"rollout_max_unavailable": "100%", "rollout_serial": "100%", **variables})
        self.check = check.Devices(self.settings.effective())
        monkeypatch.setattr(check, "read_supplies", self.read)

    def read(self, _view):
        self.reads += 1
        return None if self.live is None else dict(self.live)

    def room(self):
        self.view = View(None, self.fleet, self.fleet)
        return Room(self.fleet, self.settings, self.check.limits(self.view), ())

    def plan(self):
        sizes = planner.batch_sizes(self.settings, len(self.fleet), 0)
        work = dict.fromkeys(self.fleet, WORK)
        return planner.make_batches(self.fleet, work, list(self.fleet), self.room(), sizes).batches

    def gate(self, names):
        room = self.room()
        return admit([NodeRecord(name, name, work=WORK) for name in names], self.view, [self.check], room, len(names))


def test_no_batch_has_all_nodes_of_a_shared_supply(monkeypatch):
    for seed in range(200):
        rng = random.Random(seed)
        names = [f"n{index}" for index in range(rng.randint(4, 30))]
        live = [supply(rng.sample(names, rng.randint(2, 4)), name=f"s{index}") for index in range(rng.randint(1, 20))]
        batches = Case(monkeypatch, names, live).plan()
        assert sorted(name for batch in batches for name in batch) == sorted(names), seed
        assert not any(one.nodes <= set(batch) for _name, one in live for batch in batches), seed


@pytest.mark.parametrize(
    ("now", "state", "why"),
    [
        (supply("b"), NodeState("a", ready=False), "a (NotReady)"),
        (supply("ab"), NodeState("a", cordoned=True), "a (cordoned)"),
        (supply("ab", working="b"), NodeState("a"), "a (without it)"),
    ],
)
def test_the_gate_waits_for_a_partner_that_went_away_after_the_plan(monkeypatch, now, state, why):
    case = Case(monkeypatch, "ab", [supply("ab")])
    assert case.plan() == [["a"], ["b"]]
    case.live, case.fleet["a"] = [now], state
    admission = case.gate("b")
    assert (admission.admitted, admission.in_the_way) == ([], {"a"})
    assert why in admission.refused["b"]


def test_the_gate_sees_a_supply_that_came_after_the_plan(monkeypatch):
    case = Case(monkeypatch, "ab", [])
    assert case.plan() == [["a", "b"]]
    case.live = [supply("ab")]
    assert list(case.gate("ab").refused) == ["b"]


def test_a_supply_that_is_gone_everywhere_holds_nobody_back_and_is_not_waited_for(monkeypatch):
    case = Case(monkeypatch, "ab", [supply("ab")])
    case.plan()
    case.live = []
    assert (case.gate("ab").refused, case.check.baseline(case.view, "a")) == ({}, {})


@pytest.mark.parametrize("alone", [supply("b"), supply("ab", working="b"), supply(["b", "deleted"], working="")])
def test_an_only_node_is_changed_with_a_warning(monkeypatch, alone):
    case = Case(monkeypatch, "ab", [alone])
    assert case.plan() == [["a", "b"]]
    assert case.check.warnings(case.view, "ab") == [
        "A device is out of service while its only node changes: b for camera."
    ]


@pytest.mark.parametrize(
    ("live", "variables", "reads"), [(None, {}, 1), ([supply("ab")], {"rollout_devices": "no"}, 0)]
)
def test_without_the_feature_or_when_turned_off_nothing_more_is_read(monkeypatch, live, variables, reads):
    case = Case(monkeypatch, "ab", live, **variables)
    assert (case.plan(), case.gate("ab").refused, case.reads) == ([["a", "b"]], {}, reads)


def test_a_timeout_of_0_skips_the_wait(monkeypatch):
    case = Case(monkeypatch, "a", [supply("a")], rollout_device_timeout=0)
    case.plan()
    before, case.live = case.check.baseline(case.view, "a"), []
    assert before == {"working": ["camera"]}
    assert await_check(case.view, case.check, {"a": before}) == {}
