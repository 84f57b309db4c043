"""A sample of the judge's cases. `python -m tests.judges.files SEED 1` prints all that happens in a random one."""

import pytest

from tests.judges.files.cases import judge, judge_seeds
from tests.judges.files.known_cases import NAMED_CASES, RESTORED_CASES


def test_random_changes_are_restored_or_named_and_nothing_is_lost():
    outcomes = dict(judge_seeds(range(1, 101)))
    assert {seed: outcome.faults for seed, outcome in outcomes.items() if outcome.faults} == {}
    assert sum(outcome.ending == "restored" for outcome in outcomes.values()) > 55
    assert sum(outcome.kills for outcome in outcomes.values()) > 40
    kinds = {kind for outcome in outcomes.values() for kind in outcome.kinds}
    assert kinds >= {"hard links in place of copies", "short of room at the undo", "bind folder", "hard link"}


@pytest.mark.parametrize("play", RESTORED_CASES)
def test_a_known_case_is_restored(play):
    (outcome,) = judge(play)
    assert (outcome.ending, outcome.faults) == ("restored", []), str(outcome)


@pytest.mark.parametrize("play", NAMED_CASES)
def test_a_known_case_that_cannot_be_restored_is_named(play):
    (outcome,) = judge(play)
    assert (outcome.ending, outcome.faults) == ("named", []), str(outcome)
