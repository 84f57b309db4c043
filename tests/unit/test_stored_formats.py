"""What a release has stored must open in every later one. Never edit these samples; add one for each new format."""

import pytest

from plugins.module_utils import journal
from plugins.module_utils.errors import Failure
from plugins.module_utils.rollout import lock

JOURNAL_1 = (
    '{"format":1,"change":"c1","run":"r2","phase":"apply","components":[{"name":"kata","hash":"h","before":"3.20.0",'
    '"after":"3.21.0","drain":true}],"cordoned":true,"updated":"2026-12-25T12:00:00+00:00","message":"",'
    '"finished":["own@v1#v1"]}'
)


def annotated(key, value):
    return {"metadata": {"name": "n", "annotations": {key: value}}}


def test_journal_format_1():
    record = journal.read(annotated("nodesmith.kube/journal", JOURNAL_1))
    assert (record.unfinished, record.cordoned, record.entry("kata").before) == (True, True, "3.20.0")
    assert record.encode() == JOURNAL_1


def test_open_changes_format_1():
    assert lock.open_changes(annotated("nodesmith.kube/changes", '{"format":1,"open":["c1"]}')) == ["c1"]


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ('{"format":2}', "Upgrade nodesmith.kube"),
        *((text, "of n is damaged") for text in ("", "[]", "7", "{}", '{"format":1}')),
    ],
)
def test_a_journal_that_cannot_be_read_is_never_taken_for_none(stored, message):
    with pytest.raises(Failure, match=message):
        journal.read(annotated("nodesmith.kube/journal", stored))
