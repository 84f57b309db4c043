import pytest

from plugins.module_utils.cluster.nodes import retainted

OURS, THEIRS = ({"key": key, "effect": "NoSchedule"} for key in ("ours", "theirs"))


@pytest.mark.parametrize(
    ("present", "wanted", "written"),
    [
        (None, [], None),
        ([THEIRS], [], None),
        ([OURS, THEIRS], [OURS], None),
        ([THEIRS], [OURS], [THEIRS, OURS]),
        ([OURS, THEIRS], [], [THEIRS]),
        ([OURS], [], []),
    ],
)
def test_only_the_named_taints_change_and_only_if_they_differ(present, wanted, written):
    patch = retainted({"spec": {"taints": present}}, ["ours"], wanted)
    assert patch == (None if written is None else {"spec": {"taints": written}})
