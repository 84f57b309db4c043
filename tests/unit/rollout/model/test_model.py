"""Random histories through the real engine. Only what is around it is modelled: Ansible, the hosts and the cluster."""

from collections import Counter
from functools import partial

import pytest

from plugins.module_utils.cluster.lock import Lock
from plugins.plugin_utils.rollout.checks.heartbeat import Heartbeat
from plugins.plugin_utils.rollout.plan import approval
from plugins.plugin_utils.rollout.plan.contract import Component
from plugins.plugin_utils.rollout.plan.run import HostFailure, NodeRecord, Run
from plugins.plugin_utils.rollout.plan.settings import read_settings
from plugins.plugin_utils.rollout.steps import closing
from plugins.plugin_utils.rollout.steps.engine import ABORTED, Engine
from tests.unit.rollout.model.world import HALF, NEW, ApiStandIn, World

BATCH_PLAYS = ("apply", "apply_again", "roll_back")
EVERYTHING = {
    *("join", "leave", "flap", "failure", "lost host", "refused write", "kill of the playbook", "kill of the engine"),
    *("flow", "lockstep", "start beside a soak", "rollback beside a change", "resumed in its soak"),
}


class AnsibleStandIn:
    """It goes through the plays of playbooks/rollout.yml."""

    def __init__(self, world, recover=""):
        self.world, self.clock, chance = world, world.clock, world.chance
        given = {
            "max_unavailable": world.most,
            "max_per_domain": world.most_in_a_zone,
            "soak_seconds": chance.choice([0, 3, 15]),
            "max_failures": chance.choice([0, 0, 3]),
            "on_failure": chance.choice(["rollback_node", "rollback_node", "rollback_all"]) if world.risk else "leave",
            "serial": chance.choice([None, None, [1, 3], "100%"]),
            "recover": recover,
            "ready_timeout": 6,
            "gate_timeout": 6,
            "rehearsal": "off",
            "skip_checks": ["identity"],
            "take_over": True,
        }
        settings = read_settings({f"rollout_{name}": value for name, value in given.items() if value is not None})
        files = {"inspect", "main", "verify", "rollback", *chance.choice([[], ["commit"]])}
        nodes = {name: NodeRecord(name, name) for name in world.nodes}
        name = f"run-{world.seen.total()}-{self.clock.now}"
        components = {"own": Component("own", "own", frozenset(files))}
        run = world.run = Run(name, Lock(name, 60), settings, components, nodes, list(nodes), "")
        run.checks = [Heartbeat(settings.effective())]
        run.has_own_serial, run.forks = bool(given["serial"]), chance.choice([1, 3, 10])
        world.failed_at = None
        world.resumed = {name for name in world.nodes if world.takes_room(name)}
        self.engine = Engine(run, ApiStandIn(world), lambda text: None, diff=False, brief=False)
        self.alive, self.found = list(nodes), {}

    def play_all(self):
        self.engine.lock()
        self.take_turns("open", self.alive)
        self.play("pending_rollback")
        self.engine.hosts_of("reach")
        self.play("inspect", once=True)
        self.take_turns("plan", self.alive)
        for name in BATCH_PLAYS:
            self.play(name)
        if self.take_turns("finish", self.alive):
            self.engine.finish(self.alive)

    def play(self, name, once=False):
        play = self.engine.hosts_of(name)
        if name == "apply" and play.hosts:
            self.world.seen["flow" if play.strategy == "host_pinned" else "lockstep"] += 1
        hosts = iter(play.hosts)
        for size in play.serial:
            batch = [next(hosts) for _host in range(size)]
            if play.strategy == "host_pinned":
                self.side_by_side([partial(self.take_turns, name, [host]) for host in batch], self.engine.run.forks)
            else:
                self.take_turns(name, batch, once)

    def side_by_side(self, jobs, forks):
        def fork():
            while jobs:
                jobs.pop(0)()

        threads = [self.clock.spawn(fork) for _fork in range(forks)]
        while not all(thread.dead for thread in threads):
            self.clock.sleep(1)

    def take_turns(self, play, batch, once=False):
        """Return whether any host is left."""
        while hosts := [host for host in batch if host in self.alive]:
            self.world.drift()
            answer = self.engine.next_turn(play, hosts, lambda host, _name: self.found.get(host))
            for task in answer["tasks"]:
                for host in hosts:
                    self.run_file(host, task)
            if answer["done"] or once:
                return True
        return False

    def run_file(self, host, task):
        world, file = self.world, task["file"]
        work = self.engine.mail.work_of(host).get(task["kind"], {}).get("own")
        if work is None or host not in self.alive:
            return
        if file == "inspect":
            state = world.hosts[host]
            self.found[host] = {"needed": state != NEW, "before": state, "after": NEW, "drain": world.drains}
            return
        if file in ("main", "rollback"):
            assert not world.drains or host not in world.nodes or world.is_cordoned(host), "changed under its pods"
            world.hosts[host] = HALF
        self.clock.sleep(world.chance.lognormvariate(0, 1.5) % 30)
        # A failure in the soak matters most while other nodes are out, which is seldom.
        is_crowded = host in world.nodes and world.is_soaking(host) and any(map(world.takes_room, world.nodes))
        if world.happens("lost host", 0.2):
            self.alive.remove(host)
            self.engine.lose(host)
        elif world.happens("failure", 8 if is_crowded else 1):
            self.engine.mail.record_failure(host, HostFailure("It broke.", "own"))
        elif file in ("main", "rollback"):
            world.hosts[host] = NEW if file == "main" else work["before"]


def roll_out(world, recover=""):
    ansible, clock = AnsibleStandIn(world, recover), world.clock
    is_killed = world.risk and world.chance.random() < 0.4
    has_ended = clock.run(ansible.play_all, clock.now + world.chance.uniform(0, 40) if is_killed else float("inf"))
    run = world.run
    if not has_ended and world.chance.random() < 0.5:
        world.seen["kill of the engine"] += 1
    elif run.locked and run.ended is None:
        world.seen["kill of the playbook"] += not has_ended
        world.run = Run("", None, run.settings, {}, {}, [], "", ended=0)  # Securing a node waits for no room.
        risk, world.risk = world.risk, 0
        clock.run(partial(closing.close, run, ApiStandIn(world), ABORTED))
        world.risk = risk


def history(seed):
    world = World(seed)
    with pytest.MonkeyPatch.context() as patch:
        world.clock.install(patch)
        patch.setattr(approval, "ROUNDS", 1)  # The digest is slow on purpose.
        world.risk = world.chance.choice([0.02, 0.05, 0.15])
        for _run in range(world.chance.randint(1, 3)):
            roll_out(world, world.chance.choice(["", "", "", "", "finish", "rollback"]))
        world.risk, world.down_since = 0, {}
        roll_out(world)
    left = [name for name in world.nodes if world.takes_room(name) or world.hosts[name] != NEW]
    assert (left, world.run.errors) == ([], []), "one calm rerun converges"
    return world.seen


def explore(seeds):
    seen = Counter()
    for seed in seeds:
        try:
            seen += history(seed)
        except Exception as error:
            error.add_note(f"with the seed {seed}")
            raise
    assert set(seen) == EVERYTHING


def test_no_limit_is_exceeded_and_a_rerun_converges():
    explore(range(300))


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("share", range(20))
def test_the_same_in_100_000_histories(share):
    explore(range(share, 100_000, 20))
