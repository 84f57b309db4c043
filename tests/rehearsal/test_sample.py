"""A sample of what `make test-rehearsal` counts. In these clusters no outcome depends on the order of evictions."""

from tests.rehearsal.judge import judge, tally

SEEDS = (2, 32, 44)


def test_the_rehearsal_foresees_the_batches_that_the_real_scheduler_blocks():
    counts = tally(judge(SEEDS))
    assert 0 < counts["blocked"] < counts["batches"]
    for who in ("plan", "gate"):
        assert counts[who] == {"alarms": counts["blocked"], "false": [], "missed": []}
