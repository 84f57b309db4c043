"""One case: a host, the steps of a rollout with changes between them, an undo, and the verdicts."""

import os
import random
from dataclasses import dataclass, field

from tests.judges.files import product, sandbox, verdicts
from tests.judges.files.excuses import Excuses
from tests.judges.files.listing import Listing
from tests.judges.files.trees import Tree

PLENTY = 1000  # inodes, of which tmpfs also spends one on each hard link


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
        self.role, self.change_id = "own", "c1"
        self.limits = {}  # the free bytes and inodes of each disk that is short of them
        self.overwritten = set()  # the inodes that the change has written in place
        self._first = None
        self._staged = self._sealed = None  # the host before someone else has edited it
        self._is_linked = self._is_unprotected = False  # some of its files, for lack of room

    def take(self, step, kill=None):
        if step == "activate" and not self._first:
            self._first = Listing(self.disks)
            self.overwritten.clear()
        if step in ("stage", "activate") and self.limits:
            self._is_linked = True
            self._is_unprotected |= any(inodes < PLENTY for _bytes, inodes in self.limits.values())
        report = product.take(step, self.role, self.change_id, kill)
        self.note(f"{step}: {report}" if report != product.Report() else step)
        if any("Hard links" in warning for warning in report.warnings):
            self.outcome.kinds.add("hard links in place of copies")
        if report.crash:
            self.outcome.faults.append((verdicts.CRASH, f"{step}: {report.crash}"))
        if report.failure and step != "undo" and not self.limits:
            self.outcome.faults.append((verdicts.NOT_RESTORED, f"There was room, and {step} failed."))
        if (report.failure or report.crash) and step in ("stage", "activate", "commit"):
            raise Refused
        return report

    def note(self, text):
        self.outcome.log.append(f"-- {text}")

    def begin(self):
        self.take("stage")
        self.take("activate")

    def go_on_to(self, role, change_id):
        """What the host has by now is to stay."""
        self.role, self.change_id, self._first = role, change_id, None

    def expect_edits_after_staging(self):
        self._staged = Listing(self.disks)

    def expect_edits_after_sealing(self):
        self._sealed = Listing(self.disks)

    def limit_disks(self, limits):
        self.limits = limits
        self.disks.make_room()
        for device, limit in limits.items():
            self.disks.limit(device, *limit)

    def undo(self, kills=()):
        """One that has failed on a full disk must succeed once there is room. Returns the first report."""
        began = Listing(self.disks)
        report = self._undo(began, kills)
        if report.failure and self.limits:
            self.note("room is made")
            self.limit_disks({})
            self._undo(began, ())
        return report

    def _undo(self, began, kills):
        """Only what the last try reports counts, since a killed one reports nothing."""
        outcome, first, excuses = self.outcome, self._first, self._excuses(began)
        for kill in (*kills, None):
            report = self.take("undo", kill)
            if not report.killed:
                break
            outcome.kills += 1
        last = Listing(self.disks, report.set_aside)
        if self.limits and report.failure:
            excuses.add_all("short of room at the undo")
        outcome.hard |= excuses.reasons
        outcome.faults += verdicts.unnamed(first, last, report.left)
        outcome.faults += verdicts.losses(began, last, report.set_aside)
        outcome.faults += verdicts.trespasses(first, began, last)
        outcome.faults += verdicts.not_restored(first, began, last, report, excuses)
        outcome.ending = "named" if verdicts.differences(first, last) else "restored"
        return report

    def _excuses(self, began):
        first = self._first
        excuses = Excuses(*filter(None, (first, self._sealed, began)))
        excuses.add_mounts()
        excuses.add_databases()
        excuses.add_links_across_mounts()
        if self._sealed:
            excuses.add_edits("an administrator's edits", self._sealed, began)
        if self._staged:  # only in /opt may a file be data, for which one such change is enough
            excuses.add_edits("it may change by itself", self._staged, first, first.resolve("/opt")[0])
        if self._is_unprotected:
            excuses.add_all("no room even for hard links")
        if self._is_linked:
            overwritten = [path for path, entry in first.paths.items() if entry.inode in self.overwritten]
            excuses.add("written in place, with no room for a copy", overwritten)
        return excuses


def judge(*plays):
    """Each `play(case)` builds a host, changes it and ends with the undo. Returns their outcomes."""

    def run(disks, play):
        case = Case(disks)
        try:
            play(case)
        except Refused:
            case.outcome.ending = "refused"
        return case.outcome

    return sandbox.in_sandboxes(run, plays)


def judge_seeds(seeds, at_once=25):
    """Yields each seed with its outcome."""
    for start in range(0, len(seeds), at_once):
        some = seeds[start : start + at_once]
        yield from zip(some, judge(*map(_random_play, some)), strict=True)


def _random_play(seed):
    return lambda case: _RandomPlay(case, random.Random(seed)).play()


class _RandomPlay:
    def __init__(self, case, chance):
        self.case, self.chance = case, chance
        self.tree = Tree(chance, case.disks, case.outcome.log)
        case.overwritten = self.tree.overwritten

    def play(self):
        case = self.case
        self.tree.plant()
        if self._sometimes(0.2, "short of room at staging"):
            case.disks.add_ballast(os.stat("/var/lib").st_dev, self.chance.choice([1, 3 << 20, 3 << 20]))
            self._fill_disks([64 << 10, 256 << 10, 256 << 10, 384 << 10, 1 << 20], [20, *[PLENTY] * 5])
        fills_up = self.chance.random() < 0.15
        if not (case.limits or fills_up):
            product.spare_the_reserve()
        self._prepare()
        self._try()
        while self._sometimes(0.15, "tried again"):
            if self.chance.random() < 0.7:
                case.take("seal")
            self._try()
        is_sealed = not self._sometimes(0.2, "cancelled") and not case.take("seal").failure
        case.outcome.kinds |= self.tree.kinds
        if self._sometimes(0.2, "an administrator's edits"):
            if is_sealed:
                case.expect_edits_after_sealing()
            self._change(most=4, mounts=False)
        if case.limits and self._sometimes(0.5, "room again at the undo"):
            case.limit_disks({})
        if fills_up and self._sometimes(1, "short of room at the undo"):
            self._fill_disks([0, 0, 4 << 10, 16 << 10, 256 << 10], [0, 3, PLENTY, PLENTY])
        kills = []
        if self._sometimes(0.4, "with kills"):
            kills = [self._kill() for _try in range(self.chance.randint(1, 4))]
        case.undo(kills)

    def _prepare(self):
        """Up to the moment at which the change begins."""
        case = self.case
        if self._sometimes(0.2, "after a committed change"):
            case.begin()
            self._change()
            case.take("seal")
            case.take("commit")
            case.go_on_to("own", "c2")
            if self._sometimes(0.5, "edited between two changes"):
                self._change(most=4)
        case.take("stage")
        if self._sometimes(0.15, "edited after staging"):
            case.expect_edits_after_staging()
            self._change(most=4)
        elif self._sometimes(0.1, "after another role of the same change"):
            self._try()
            case.take("seal")
            case.go_on_to("second", case.change_id)

    def _try(self):
        self.case.take("activate")
        self._change()

    def _sometimes(self, likelihood, kind):
        if self.chance.random() >= likelihood:
            return False
        self.case.note(kind)
        self.case.outcome.kinds.add(kind)
        return True

    def _change(self, **options):
        """The change itself always has room, and the disks are as full afterwards as they were."""
        self.case.disks.make_room()
        self.tree.change(**options)
        self.case.limit_disks(self.case.limits)

    def _fill_disks(self, free_bytes, free_inodes):
        limits = dict(self.case.limits)
        for index, device in enumerate(self.case.disks.handles):
            if self.chance.random() < 0.8:
                limits[device] = (self.chance.choice(free_bytes), self.chance.choice(free_inodes))
                self.case.note(f"disk {index} has this many free bytes and inodes: {limits[device]}")
        self.case.limit_disks(limits)

    def _kill(self):
        changing_calls = self.chance.randint(1, self.chance.choice([8, 25, 70]))
        return changing_calls, self.chance.choice([0, self.chance.randint(1, 12)])
