"""One case: a host, the steps of a rollout with changes between them, an undo, and the verdicts."""

import random
from dataclasses import dataclass, field

from tests.judges.files import product, sandbox, verdicts
from tests.judges.files.listing import Listing
from tests.judges.files.trees import Tree


@dataclass
class Outcome:
    ending: str = "refused"  # or restored, or named
    kills: int = 0
    kinds: set = field(default_factory=set)
    hard: set = field(default_factory=set)  # why the undo may leave something
    faults: list = field(default_factory=list)  # each is a verdict and a sentence
    log: list = field(default_factory=list)

    @property
    def verdicts(self):
        return {verdict for verdict, _sentence in self.faults}

    def __str__(self):
        return "\n".join([*self.log, *(f"{verdict.upper()}: {sentence}" for verdict, sentence in self.faults)])


class Refused(Exception):
    """The product does not let the change begin."""


class Case:
    def __init__(self, disks):
        self.disks, self.outcome = disks, Outcome()
        self.change_id = "c1"
        self._first = None

    def take(self, step, kill=None):
        if step == "activate" and not self._first:
            self._first = Listing(self.disks)
        report = product.take(step, self.change_id, kill)
        self.note(f"{step}: {report}" if report != product.Report() else step)
        if report.crash:
            self.outcome.faults.append((verdicts.CRASH, f"{step}: {report.crash}"))
        if report.failure and step != "undo" and not self.outcome.hard:
            self.outcome.faults.append((verdicts.NOT_RESTORED, f"Nothing was hard, and {step} failed."))
        if (report.failure or report.crash) and step in ("stage", "activate", "commit"):
            raise Refused
        return report

    def note(self, text):
        self.outcome.log.append(f"-- {text}")

    def begin(self):
        self.take("stage")
        self.take("activate")

    def commit(self):
        self.take("commit")
        self.change_id, self._first = "c2", None

    def undo(self, kills=()):
        """Only what the last try reports counts, since a killed one reports nothing."""
        outcome, first, began = self.outcome, self._first, Listing(self.disks)
        outcome.hard.update(verdicts.difficulties(first, began))
        for kill in (*kills, None):
            report = self.take("undo", kill)
            if not report.killed:
                break
            outcome.kills += 1
        last = Listing(self.disks)
        outcome.faults += verdicts.unnamed(first, last, report.left)
        outcome.faults += verdicts.losses(began, last, report.set_aside)
        outcome.faults += verdicts.trespasses(first, began, last)
        if not outcome.hard:
            outcome.faults += verdicts.not_restored(report)
        outcome.ending = "named" if report.left or verdicts.differences(first, last) else "restored"
        return report


def judge(play):
    """`play(case)` builds a host, changes it and ends with the undo."""

    def run(disks):
        case = Case(disks)
        try:
            play(case)
        except Refused:
            case.outcome.ending = "refused"
        return case.outcome

    return sandbox.in_sandbox(run)


def judge_seed(seed):
    return judge(lambda case: _RandomPlay(case, random.Random(seed)).play())


class _RandomPlay:
    def __init__(self, case, chance):
        self.case, self.chance = case, chance
        self.tree = Tree(chance, case.disks, case.outcome.log)
        self.limits = {}  # the free bytes and inodes of each disk that is short of them

    def play(self):
        case = self.case
        self.tree.plant()
        if self._sometimes(0.12, "short of room at staging", hard=True):
            self._fill_disks([0, 64 << 10, 256 << 10, 1 << 20, 8 << 20], [20, 1000, 1000])
        if self._sometimes(0.2, "after a committed change"):
            case.begin()
            self._change()
            case.take("seal")
            case.commit()
            if self._sometimes(0.5, "edited between two changes"):
                self._change(most=4)
        case.take("stage")
        if self._sometimes(0.15, "edited after staging"):
            self._change(most=4)
        case.take("activate")
        self._change()
        if self._sometimes(0.15, "tried twice"):
            if self.chance.random() < 0.7:
                case.take("seal")
            case.take("activate")
            self._change()
        if not self._sometimes(0.2, "cancelled"):
            case.take("seal")
        case.outcome.kinds |= self.tree.kinds
        if self._sometimes(0.2, "an administrator's edits", hard=True):
            self._change(most=4, mounts=False)
        if self._sometimes(0.12, "short of room at the undo", hard=True):
            self._fill_disks([0, 0, 4 << 10, 16 << 10, 256 << 10], [0, 3, 1000, 1000])
        kills = []
        if self._sometimes(0.4, "with kills"):
            kills = [self._kill() for _try in range(self.chance.randint(1, 4))]
        case.undo(kills)

    def _sometimes(self, likelihood, kind, hard=False):
        if self.chance.random() >= likelihood:
            return False
        self.case.note(kind)
        self.case.outcome.kinds.add(kind)
        if hard:
            self.case.outcome.hard.add(kind)
        return True

    def _change(self, **options):
        """The change itself always has room, and the disks are as full afterwards as they were."""
        self.case.disks.make_room()
        self.tree.change(**options)
        self._limit_disks()

    def _fill_disks(self, free_bytes, free_inodes):
        for index, device in enumerate(self.case.disks.handles):
            if self.chance.random() < 0.8:
                self.limits[device] = (self.chance.choice(free_bytes), self.chance.choice(free_inodes))
                self.case.note(f"disk {index} has this many free bytes and inodes: {self.limits[device]}")
        self._limit_disks()

    def _limit_disks(self):
        for device, limit in self.limits.items():
            self.case.disks.limit(device, *limit)

    def _kill(self):
        changing_calls = self.chance.randint(1, self.chance.choice([8, 25, 70]))
        return changing_calls, self.chance.choice([0, self.chance.randint(1, 12)])
