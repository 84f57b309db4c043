import pytest

from plugins.module_utils.yurt.states import CONDITION, EDGE_LABEL, POOL_LABEL, state_of

POOLS = {"edge": "Edge", "cloud": "Cloud"}


def node(pool, edge, reason):
    labels = {key: value for key, value in ((POOL_LABEL, pool), (EDGE_LABEL, edge)) if value is not None}
    return {
        "metadata": {"labels": labels},
        "status": {"conditions": [{"type": CONDITION, "reason": reason}] * bool(reason)},
    }


@pytest.mark.parametrize("pool", ["edge", None])
@pytest.mark.parametrize("edge", ["true", None])
@pytest.mark.parametrize(
    ("reason", "state"),
    [
        ("Converting", "converting"),
        ("Reverting", "reverting"),
        ("ConvertFailed", "convert_failed"),
        ("RevertFailed", "revert_failed"),
    ],
)
def test_a_round_under_way_or_failed_outweighs_the_labels(pool, edge, reason, state):
    assert state_of(node(pool, edge, reason), POOLS) == state


@pytest.mark.parametrize("reason", [None, "Converted", "Reverted"])
@pytest.mark.parametrize(
    ("pool", "edge", "state"),
    [
        ("edge", "true", "converted"),
        ("edge", None, "convert_pending"),
        ("edge", "True", "convert_pending"),
        ("edge", "false", "convert_pending"),
        ("cloud", None, "cloud"),
        ("unknown", "false", "cloud"),
        ("unknown", None, "convert_pending"),
        (None, "true", "revert_pending"),
        ("", "true", "revert_pending"),
        (None, "false", "unconverted"),
        (None, None, "unconverted"),
    ],
)
def test_otherwise_the_labels_and_the_pool_decide(pool, edge, reason, state):
    assert state_of(node(pool, edge, reason), POOLS) == state
