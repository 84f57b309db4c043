"""What a release has stored must open in every later one. Never edit these samples; add one for each new format."""

import pytest

from plugins.module_utils.cluster import journal, lock
from plugins.module_utils.errors import Failure
from plugins.module_utils.kata import records
from plugins.module_utils.network import status
from plugins.module_utils.stored import digest
from plugins.module_utils.workers import claims, templates

JOURNAL_1 = (
    '{"format":1,"change":"c1","run":"r2","phase":"apply","components":[{"name":"kata","hash":"h","before":"3.20.0",'
    '"after":"3.21.0","drain":true}],"cordoned":true,"updated":"2026-12-25T12:00:00+00:00","message":"",'
    '"finished":["own@v1#v1"]}'
)
JOURNAL_2 = (
    '{"format":2,"change":"c1","run":"r2","phase":"apply","components":[{"name":"kata","hash":"h","before":"3.20.0",'
    '"after":"3.21.0","drain":true}],"cordoned":true,"updated":"2026-12-25T12:00:00+00:00","message":"",'
    '"finished":["own@v1#v1"],"baselines":{"devices":{"working":["default/camera-8120fe"]}}}'
)


def annotated(key, value):
    return {"metadata": {"name": "n", "annotations": {key: value}}}


def test_journal_format_1():
    record = journal.read(annotated("nodesmith.kube/journal", JOURNAL_1))
    assert (record.unfinished, record.cordoned, record.entry("kata").before) == (True, True, "3.20.0")
    assert record.encode() == JOURNAL_1


def test_journal_format_1_with_devices():
    stored = JOURNAL_1.removesuffix("}") + ',"supplies":["default/camera-8120fe"]}'
    record = journal.read(annotated("nodesmith.kube/journal", stored))
    assert (record.baselines, record.encode()) == ({"devices": {"working": ["default/camera-8120fe"]}}, JOURNAL_2)


def test_journal_format_2():
    assert journal.read(annotated("nodesmith.kube/journal", JOURNAL_2)).encode() == JOURNAL_2


def test_open_changes_format_1():
    assert lock.open_changes(annotated("nodesmith.kube/changes", '{"format":1,"open":["c1"]}')) == ["c1"]


def test_kata_records_format_1():
    target = '{"format":1,"version":"3.21.0","shims":["qemu"],"checksums":{"a.tar.zst":"00"},"despite_operator":false}'
    assert records.recorded_target(annotated("nodesmith.kube/kata-target", target)).encode() == target
    installed = annotated("nodesmith.kube/kata", '{"format":1,"version":"3.21.0","shims":["qemu"]}')
    assert records.installed(installed) == {"version": "3.21.0", "shims": ["qemu"]}


def test_network_record_format_1():
    record = '{"format":1,"generated":true,"about":"a","failed":"b","reason":"cut off"}'
    assert status.record_of(annotated("nodesmith.kube/network", record)).encode() == record


def test_pool_records_format_1():
    record = '{"format":1,"pool":"edge","host":"h","node":"n","phase":"joining","tokens":["abc123"]}'
    stored = annotated("nodesmith.kube/claim", record)
    stored["metadata"].update(name="host-0a", uid="u", resourceVersion="7", creationTimestamp="2026-12-25T12:00:00Z")
    assert (claims.decode(stored).encode(), claims.decode(stored).provider_id) == (record, "nodesmith://0a")

    template = (
        '{"format":1,"kubelet":{"maxPods":50},"labels":{"a":"b"},"pool":"edge",'
        '"taints":[{"effect":"NoSchedule","key":"k","value":"v"}]}'
    )
    assert templates.decode("edge-99647aba5d", template).encode() == template
    applied = '{"format":1,"template":"edge-1","labels":["a"],"taints":["k:NoSchedule"]}'
    assert templates.applied_to(annotated("nodesmith.kube/worker-template", applied)).taints == ["k:NoSchedule"]


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ('{"format":3}', "Upgrade nodesmith.kube"),
        *((text, "of n is damaged") for text in ("", "[]", "7", "{}", '{"format":1}')),
    ],
)
def test_a_journal_that_cannot_be_read_is_never_taken_for_none(stored, message):
    with pytest.raises(Failure, match=message):
        journal.read(annotated("nodesmith.kube/journal", stored))


def test_digests_stay_the_same():
    assert digest(["a", {"z": 1, "b": [None, "\u00e9"]}]) == "19564e1255d97e96"
