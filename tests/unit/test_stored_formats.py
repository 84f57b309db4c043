"""What a release has stored must open in every later one. Never edit these samples; add one for each new format."""

import json
from dataclasses import asdict
from pathlib import Path

import pytest

from plugins.module_utils import stored
from plugins.module_utils.api.resources import annotations_of
from plugins.module_utils.cluster import journal, lock
from plugins.module_utils.errors import Failure
from plugins.module_utils.kata import records
from plugins.module_utils.network import status
from plugins.module_utils.stored import digest
from plugins.module_utils.workers import claims, templates
from plugins.plugin_utils.rollout.output.page import page

JOURNAL_1 = (
    '{"format":1,"change":"c1","run":"r2","phase":"apply","components":[{"name":"kata","hash":"h","before":"3.20.0",'
    '"after":"3.21.0","drain":true}],"cordoned":true,"updated":"2026-12-25T12:00:00+00:00","message":"",'
    '"finished":["own@v1#v1"]}'
)
JOURNAL_2 = (
    '{"format":2,"change":"c1","run":"r2","phase":"apply","components":[{"name":"kata","hash":"h","before":"3.20.0",'
    '"after":"3.21.0","drain":true}],"cordoned":true,"updated":"2026-12-25T12:00:00+00:00","message":"",'
    '"user":"","finished":["own@v1#v1"],"baselines":{"devices":{"working":["default/camera-8120fe"]}}}'
)


def annotated(key, value):
    return {"metadata": {"name": "n", "annotations": {key: value}}}


def migrated(text):
    return {**json.loads(text), "format": 2, "user": "", "baselines": {}}


def test_journal_format_1():
    record = journal.read(annotated("nodesmith.kube/journal", JOURNAL_1))
    assert (record.unfinished, record.cordoned, record.entry("kata").before) == (True, True, "3.20.0")
    assert json.loads(record.encode()) == migrated(JOURNAL_1)


def test_journal_format_1_with_devices():
    text = JOURNAL_1.removesuffix("}") + ',"supplies":["default/camera-8120fe"]}'
    record = journal.read(annotated("nodesmith.kube/journal", text))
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
    claim = annotated("nodesmith.kube/claim", record)
    claim["metadata"].update(name="host-0a", uid="u", resourceVersion="7", creationTimestamp="2026-12-25T12:00:00Z")
    assert (claims.decode(claim).encode(), claims.decode(claim).provider_id) == (record, "nodesmith://0a")

    template = (
        '{"format":1,"kubelet":{"maxPods":50},"labels":{"a":"b"},"pool":"edge",'
        '"taints":[{"effect":"NoSchedule","key":"k","value":"v"}]}'
    )
    assert templates.decode("edge-99647aba5d", template).encode() == template
    applied = '{"format":1,"template":"edge-1","labels":["a"],"taints":["k:NoSchedule"]}'
    assert templates.applied_to(annotated("nodesmith.kube/worker-template", applied)).taints == ["k:NoSchedule"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format":3}', "Upgrade nodesmith.kube"),
        *((text, "of n is damaged") for text in ("", "[]", "7", "{}", '{"format":1}')),
    ],
)
def test_a_journal_that_cannot_be_read_is_never_taken_for_none(text, message):
    with pytest.raises(Failure, match=message):
        journal.read(annotated("nodesmith.kube/journal", text))


def test_digests_stay_the_same():
    assert digest(["a", {"z": 1, "b": [None, "\u00e9"]}]) == "19564e1255d97e96"


RELEASED = Path(__file__).parents[1] / "fixtures/ec7529d"


@pytest.mark.parametrize("moment", ["installed", "mid-batch"])
def test_every_record_that_the_release_left_in_a_cluster_opens_whole(moment):
    """Whole: written again, it has the same content."""
    rewritten = {
        "nodesmith.kube/journal": lambda obj: journal.read(obj).encode(),
        "nodesmith.kube/changes": lambda obj: stored.encode({"open": lock.open_changes(obj)}, lock.FORMAT),
        "nodesmith.kube/kata": lambda obj: stored.encode(records.installed(obj), records.FORMAT),
        "nodesmith.kube/kata-target": lambda obj: records.recorded_target(obj).encode(),
        "nodesmith.kube/network": lambda obj: status.record_of(obj).encode(),
        "nodesmith.kube/claim": lambda obj: claims.decode(obj).encode(),
        "nodesmith.kube/worker-template": lambda obj: stored.encode(asdict(templates.applied_to(obj)), 1),
    }
    seen = set()
    for file in (RELEASED / "cluster" / moment).iterdir():
        for name, obj in json.loads(file.read_text()).items():
            for key in rewritten.keys() & annotations_of(obj).keys():
                expected = (migrated if key == journal.ANNOTATION else json.loads)(annotations_of(obj)[key])
                assert json.loads(rewritten[key](obj)) == expected, (name, key)
                seen.add(key)
            if content := obj.get("data", {}).get(templates.KEY):
                assert templates.decode(name.removeprefix(templates.PREFIX), content).encode() == content
    assert seen == rewritten.keys()


@pytest.mark.parametrize("name", ["installed", "killed"])
def test_the_releases_reports_still_make_a_page(name):
    report = json.loads((RELEASED / f"reports/{name}.json").read_text())
    assert all(f'<th class="short">{node["name"]}<' in page(report) for node in report["nodes"])
