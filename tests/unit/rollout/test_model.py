"""Random histories through the real plan, gate and transition function. The model has only the world around them."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from plugins.module_utils.cluster import journal
from plugins.module_utils.cluster.checks import View
from plugins.module_utils.cluster.fleet import NodeState
from plugins.plugin_utils.rollout.checks.heartbeat import Heartbeat
from plugins.plugin_utils.rollout.plan import batches
from plugins.plugin_utils.rollout.plan.contract import Change, Component
from plugins.plugin_utils.rollout.plan.limits import Room
from plugins.plugin_utils.rollout.plan.run import UNADMITTED, NodeRecord
from plugins.plugin_utils.rollout.plan.settings import Amount, Settings
from plugins.plugin_utils.rollout.plan.work import Work, before_contact, decide
from plugins.plugin_utils.rollout.steps import transition as t
from plugins.plugin_utils.rollout.steps.gate import admit

COMPONENTS = {"own": Component("own", "own", frozenset({"inspect", "main", "rollback"}))}
CHECKS = [Heartbeat({"rollout_ready_timeout": 1})]
ADMISSION = {journal.APPLY: t.TO_APPLY, journal.VERIFY: t.TO_VERIFY, journal.ROLLBACK: t.TO_UNDO}
SUCCESS = {"drain": t.DRAINED, "apply": t.APPLIED, "commit": t.COMMITTED, "rollback": t.RESTORED}
OLD, HALF, NEW = "old", "half", "new"


class Killed(Exception):
    pass


class World:
    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.fleet, self.hosts, self.seen, self.risk = {}, {}, Counter(), 0
        self.limits = {"max_unavailable": Amount(chance.randint(1, 3)), "max_per_domain": Amount(chance.randint(1, 2))}
        self.drains, self.soaks, self.commits = (chance.random() < 0.7 for _term in range(3))
        for _node in range(chance.randint(2, 6)):
            self.join()

    def happens(self, what, share=1):
        if happened := self.chance.random() < self.risk * share:
            self.seen[what] += 1
        return happened

    def join(self):
        name = f"n{len(self.hosts)}"
        self.fleet[name], self.hosts[name] = NodeState(name, domain=self.chance.choice("ab")), OLD

    def drift(self):
        if self.happens("join", 0.5):
            self.join()
        if self.fleet and self.happens("leave", 0.3):
            del self.fleet[self.chance.choice(sorted(self.fleet))]
        if self.fleet and self.happens("flap"):
            node = self.fleet[self.chance.choice(sorted(self.fleet))]
            self.fleet[node.name] = replace(node, ready=not node.ready)

    def run(self, recover=""):
        settings = Settings(serial=(Amount(1), Amount(3)), recover=recover, **self.limits)
        nodes = {name: NodeRecord(name, name, work=self.work_of(name, settings)) for name in self.fleet}
        work = {name: node.work for name, node in nodes.items() if isinstance(node.work, Work)}
        order, sizes = batches.forward_order(self.fleet, work), batches.batch_sizes(settings, len(nodes), 0)
        active = []
        try:
            for batch in batches.make_batches(
                self.fleet, work, order, Room(self.fleet, settings, (), ()), sizes
            ).batches:
                self.drift()
                view, room = View(None, batch, self.fleet), Room(self.fleet, settings, (), ())
                active = admit([nodes[name] for name in batch], view, CHECKS, room, len(batch)).admitted
                active = [node for node in active if self.admitted(node, settings)]
                while active:
                    self.drift()
                    active = [node for node in active if self.move(node, self.work(node))]
        except Killed:
            for node in active if self.happens("keeper", 5) else ():
                if (state := self.fleet.get(node.name)) and state.journal:
                    self.write(node.name, *t.advance(state.journal, t.Event(t.ABANDONED)))

    def work_of(self, name, settings):
        change = Change(self.hosts[name] != NEW, NEW, self.drains, before=self.hosts[name], after=NEW)
        return before_contact(self.fleet[name], settings) or decide(
            self.fleet[name], {"own": change}, COMPONENTS, settings
        )

    def admitted(self, node, settings):
        """The limits are counted here, apart from the engine's own counting."""
        before = self.fleet[node.name]
        node.journal = replace(before.journal or UNADMITTED, components=node.entries)
        going_on = self.move(node, ADMISSION[node.start])
        if going_on and before.ready and not (before.cordoned or before.unfinished):
            away = [one for one in self.fleet.values() if one.cordoned or one.unfinished or not one.ready]
            assert len(away) <= settings.max_unavailable.number
            assert sum(one.domain == before.domain for one in away) <= settings.max_per_domain.number
        return going_on

    def work(self, node):
        """Do what the node's phase asks for. Returns the event."""
        phase, name = node.journal.phase, node.name
        if phase in (journal.APPLY, journal.ROLLBACK) and node.entries:
            assert name not in self.fleet or self.fleet[name].cordoned or not self.drains, "changed under its pods"
            self.hosts[name] = HALF
        if self.happens("kill"):
            raise Killed
        if self.happens("failure"):
            return t.NOT_DRAINED if phase == journal.DRAIN else t.FAILURE
        if phase in (journal.APPLY, journal.ROLLBACK) and node.entries:
            self.hosts[name] = NEW if phase == journal.APPLY else node.entries[0].before
        return SUCCESS.get(phase, t.VERIFIED)

    def move(self, node, kind):
        """Whether the run goes on with the node."""
        drains = node.drains if kind in t.ADMISSIONS else self.drains
        event = t.Event(kind, drains, self.soaks, self.commits, undoable=not self.happens("lost host", 3))
        if self.happens("kill"):
            raise Killed
        if node.name not in self.fleet or self.happens("refused write", 0.5):
            event = t.Event(t.REFUSED if node.name in self.fleet else t.DELETED)
        node.journal, effects = t.advance(node.journal, event)
        self.write(node.name, node.journal, effects)
        return not effects.outcome

    def write(self, name, record, effects):
        if effects.write:
            cordoned = self.fleet[name].cordoned if effects.cordon is None else effects.cordon
            self.fleet[name] = replace(self.fleet[name], journal=record, cordoned=cordoned, cordon_is_ours=cordoned)
            expected = {journal.DONE: NEW, journal.ROLLED_BACK: OLD, journal.DRAIN_FAILED: OLD}
            assert self.hosts[name] == expected.get(record.phase, self.hosts[name]), (
                "the journal does not tell the truth"
            )


def history(seed):
    world = World(seed)
    world.risk = world.chance.choice([0.02, 0.05, 0.15])
    for _run in range(world.chance.randint(1, 3)):
        world.run(world.chance.choice(["", "", "", "finish", "rollback"]))
    world.risk, world.fleet = 0, {name: replace(node, ready=True) for name, node in world.fleet.items()}
    world.run()
    left = {name: node for name, node in world.fleet.items() if node.trouble or world.hosts[name] != NEW}
    assert not left, "one calm rerun converges"
    return world.seen


def explore(seeds):
    seen = Counter()
    for seed in seeds:
        try:
            seen += history(seed)
        except AssertionError as error:
            error.add_note(f"with the seed {seed}")
            raise
    assert set(seen) == {"join", "leave", "flap", "kill", "keeper", "failure", "lost host", "refused write"}


def test_no_limit_is_exceeded_and_a_rerun_converges():
    explore(range(2000))


@pytest.mark.slow
@pytest.mark.parametrize("share", range(10))
def test_the_same_in_100_000_histories(share):
    explore(range(share, 100_000, 10))
