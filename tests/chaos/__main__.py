"""Kill real rollouts at random instants. docs/testing.md has the method."""

import argparse
import os
import random
import shutil
import signal
import sys
import time
import traceback
from collections import Counter
from contextlib import suppress

from lab import Lab, LabError
from plugins.module_utils.api.client import Client
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.api.resources import BUDGETS, name_of
from plugins.module_utils.cluster import lock
from plugins.module_utils.cluster.nodes import is_ready
from plugins.module_utils.host import trial
from tests.chaos.subjects import ABSENT, SUBJECTS
from tests.chaos.watchers import Nodes, Web
from tests.support.commands import ROOT, Project
from tests.support.rollouts import Rollouts, engine_of
from tests.support.watching import assert_nothing_left_over, eventually

FOLDER = ROOT / ".work/chaos"
HOSTS = ("worker-1", "worker-2", "worker-3", "worker-4")  # the canary, then three that flow
LIMIT, LIMIT_IN_A_ZONE = 2, 1
SETTINGS = {
    "rollout_hosts": ",".join(HOSTS),
    "rollout_serial": [1, "100%"],
    "rollout_max_unavailable": LIMIT,
    "rollout_max_per_domain": LIMIT_IN_A_ZONE,
    "rollout_soak_seconds": 1,
    "rollout_lock_seconds": 10,
}
PLAYBOOK, ENGINE, BOTH, POWER = ("playbook", "engine", "playbook and engine", "power")
MOST_IN_A_ROUND, RUN_SECONDS = 12, 600
MOVES_IN_A_RUN, MOVES_IN_A_RERUN = 14, 2  # a whole rollout has about 20


class Chaos:
    def __init__(self, lab, nodes, web, seed):
        self.lab, self.nodes, self.web, self.seed = lab, nodes, web, seed
        self.client = Client(Connection(kubeconfig=str(lab.kubeconfig)))
        self.takes_over = False
        self.budget = self.client.get(BUDGETS, "web", "default")["status"]
        self.rollouts = Rollouts(Project(FOLDER), nodes, None)
        self.rollouts.usual.update(SETTINGS, rollout_role="")
        self.subjects = {name: kind(lab, self.rollouts.project, HOSTS) for name, kind in SUBJECTS.items()}
        self.states, self.faults, self.phases = dict.fromkeys(SUBJECTS, ABSENT), Counter(), Counter()

    def round(self, number, name, most):
        """One change. Each rerun may be hit in its turn; the first that is left alone must converge."""
        chance, subject = random.Random(f"{self.seed} {number}"), self.subjects[name]
        state = chance.choice([state for state in subject.states if state != self.states[name]])
        print(f"Round {number}: {name} to {state or 'absent'}", flush=True)
        self.states[name], variables = state, {"playbook": subject.playbook, **subject.want(state)}
        self.nodes.most, self.nodes.most_in_a_zone, self.web.fewest = 0, 0, self.web.serving()
        self.name, self.left, self.reach = name, most, MOVES_IN_A_RUN
        with (FOLDER / f"round-{number}.log").open("a") as log:
            while self.disturbed_run(variables, log, chance):
                pass
        assert self.rollouts.report()["complete"]
        assert_nothing_left_over(self.client)
        assert all(map(is_ready, self.nodes.objects.values()))
        assert self.nodes.most <= LIMIT and self.nodes.most_in_a_zone <= LIMIT_IN_A_ZONE, "a limit was exceeded"
        assert self.web.fewest >= self.budget["desiredHealthy"], "web lost its budget"
        for node in HOSTS:
            assert subject.state_of(node) == state, node
            self.lab.exec(node, f"test ! -e {trial.RECORD}")

    def disturbed_run(self, variables, log, chance):
        """Whether a fault came before the run's end. After a power cut the run goes on, and ends as it will."""
        kill, hit = chance.choice([PLAYBOOK, ENGINE, BOTH]), False
        # In a PID namespace of its own, everything ends with the first process, as in a cancelled job's container.
        job = ["unshare", "--pid", "--fork", "--kill-child"] if kill == BOTH else []
        command = self.rollouts.command(**variables, rollout_take_over=self.takes_over)
        process, self.takes_over = self.rollouts.project.start(*job, *command, stdout=log), False
        try:
            while self.left and self.reaches_instant(process, random.Random(chance.random())):
                fault, hit = POWER if chance.random() < 1 / 3 else kill, True
                busy = self.note(fault, log)
                if fault != POWER:
                    self.takes_over = fault != PLAYBOOK and chance.random() < 0.8
                    engine = engine_of(process) if fault == ENGINE else None
                    if engine:
                        os.kill(engine, signal.SIGKILL)
                        process.wait(RUN_SECONDS)
                    break
                self.cut_power(chance.choice(busy or HOSTS))
            else:
                assert process.wait(RUN_SECONDS) == 0 or hit, f"a run that was left alone failed: see {log.name}"
        finally:
            process.kill()
            process.wait()
        eventually(lambda: self.takes_over or not lock.is_held(self.client))
        return hit

    def reaches_instant(self, process, chance):
        """Up to 3 s after the nodes have changed their phase so many times; with none, up to 10 s from now."""
        moves, self.reach = chance.randint(0, self.reach), MOVES_IN_A_RERUN
        due = self.nodes.moves + moves
        eventually(lambda: self.nodes.moves >= due or process.poll() is not None, RUN_SECONDS)
        end = time.monotonic() + chance.uniform(0, 3 if moves else 10)
        eventually(lambda: time.monotonic() > end or process.poll() is not None)
        return process.poll() is None

    def note(self, fault, log):
        phases = {node: self.nodes.phases[node] for node in HOSTS if self.nodes.is_busy(self.nodes.objects[node])}
        for output in (sys.stdout, log):
            print(f"  {time.strftime('%X')} fault: {fault}, at {phases}", file=output, flush=True)
        self.faults[self.name, fault] += 1
        self.left -= 1
        self.phases.update({*phases.values()} or {"no node in a change"})
        return list(phases)

    def cut_power(self, node):
        if not self.nodes.is_away(self.nodes.objects[node]):
            self.nodes.excused.add(node)
        self.web.excused |= {name_of(pod) for pod in self.web.living() if pod["spec"].get("nodeName") == node}
        self.lab.stop_node(node)
        machine = self.lab.machine(node)
        machine.start()
        machine.wait_for_ssh()  # not for kubelet, which the change may have left broken

    def start_afresh(self):
        self.lab.kubectl("delete", "lease", "--namespace", lock.NAMESPACE, lock.NAME, "--ignore-not-found")
        with suppress(LabError):  # it may be half deleted
            self.lab.kubectl(
                "patch", "kataconfig", "cluster", "--type=merge", '--patch={"metadata":{"finalizers":null}}'
            )
        self.lab.reset(*HOSTS)
        self.states = dict.fromkeys(SUBJECTS, ABSENT)

    def keep_evidence(self, number):
        for node in HOSTS:
            with suppress(LabError):
                (FOLDER / f"round-{number}-{node}.log").write_text(self.lab.exec(node, "journalctl --lines=1500"))
        (FOLDER / f"round-{number}-nodes.yml").write_text(self.lab.kubectl("get", "nodes", "--output=yaml"))


def main():
    parser = argparse.ArgumentParser(prog="make chaos CHAOS=", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10_000))
    parser.add_argument("--faults", type=int, default=300)
    parser.add_argument("--subjects", nargs="+", choices=SUBJECTS, default=list(SUBJECTS))
    arguments, lab, failed, number = parser.parse_args(), Lab.attach(), [], 0
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    print(f"Seed {arguments.seed}. The logs are in {FOLDER}.")
    with Nodes(lab.kubeconfig) as nodes, Web(lab.kubeconfig) as web:
        chaos = Chaos(lab, nodes, web, arguments.seed)
        while (left := arguments.faults - chaos.faults.total()) > 0:
            eventually(lambda: sum(map(is_ready, web.living())) == chaos.budget["expectedPods"], 120)
            nodes.excused, web.excused = set(), set()
            try:
                chaos.round(number, arguments.subjects[number % len(arguments.subjects)], min(left, MOST_IN_A_ROUND))
            except Exception:
                traceback.print_exc()
                failed.append(number)
                chaos.keep_evidence(number)
                chaos.start_afresh()
            number += 1
    for (subject, fault), count in sorted(chaos.faults.items()):
        print(f"{count:4}  {subject}: {fault}")
    print(f"A node started beside another's soak {nodes.starts_beside_a_soak} times.")
    print(f"Phases that were hit: {dict(chaos.phases)}")
    print(f"{chaos.faults.total()} faults in {number} rounds. Rounds that failed: {failed or 'none'}.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
