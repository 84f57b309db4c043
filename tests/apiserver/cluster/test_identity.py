"""Whether a host is its Node's machine."""

import subprocess

import pytest

from plugins.module_utils.api.resources import NODES
from plugins.module_utils.cluster import identity, journal
from plugins.module_utils.cluster.identity import Identity
from tests.support.cluster import this_machine

HALF_CHANGED = {"annotations": {journal.ANNOTATION: journal.Journal("c", "r", journal.APPLY, ()).encode()}}
DOWN = {"ready": False}


def node(ids, **options):
    """`ids` has a letter each for the boot id, the machine id and the system UUID, or a dash for none."""
    values = (letter.strip("-") for letter in ids)
    return {"status": {"nodeInfo": dict(zip(("bootID", "machineID", "systemUUID"), values, strict=True))}, **options}


@pytest.mark.parametrize(
    ("own", "other", "host", "cause"),
    [
        (node("bms"), None, "bms", ""),
        (node("bms"), None, "bm-", ""),
        (node("bms"), None, "bxs", ""),  # a change has given it a new machine id
        (node("bms"), node("bxy"), "bxy", "other has the same boot id"),  # containers on one kernel
        (node("bms"), None, "xyz", "its boot id is x"),
        (node("bms"), None, "xms", "its boot id is x"),  # a clone, since kubelet would have reported a reboot
        (node("---"), None, "bms", "reports no boot id"),
        (node("---"), None, "---", "cannot be read"),
        (node("bmS", **DOWN), None, "xms", ""),
        (node("bms", **HALF_CHANGED), None, "xms", ""),
        (node("bms", **DOWN), None, "xys", "nor the machine id"),
        (node("b--", **DOWN), None, "x--", "nor the machine id"),
        (node("bms", **DOWN), None, "xmz", "system UUID"),
        (node("bm-", **DOWN), None, "xm-", "system UUID"),
        (node("bmm", **DOWN), node("ymm"), "xmm", ""),
        (node("bmm", **DOWN), node("xmm"), "xmm", "the boot id of the Node other"),
        (node("bmm", **DOWN), node("ymm", **DOWN), "xmm", "the Node other has the same"),
    ],
)
def test_only_what_is_proved_passes(cluster, client, monkeypatch, own, other, host, cause):
    monkeypatch.setattr(identity, "REPORT_SECONDS", 0)
    cluster.add_node("own", **own)
    if other:
        cluster.add_node("other", **other)
    found = identity.objection(client, "own", Identity(*(letter.strip("-") for letter in host)))
    assert cause in found and bool(found) == bool(cause)


def test_a_rebooted_node_may_go_back_at_once_and_otherwise_waits_for_its_kubelet(cluster, client, monkeypatch):
    cluster.add_node("own", **node("bms"))
    rebooted, find = Identity("x", "m", "s"), client.find
    assert identity.objection(client, "own", rebooted, recovering=True) == ""

    def find_and_report(*arguments):
        found = find(*arguments)
        client.patch(NODES, "own", {"status": node("xms")["status"]}, subresource="status")
        return found

    monkeypatch.setattr(client, "find", find_and_report)
    assert identity.objection(client, "own", rebooted) == ""


def test_the_ids_are_read_as_kubelet_reads_them():
    printed = subprocess.run(["sh", "-c", identity.COMMAND], capture_output=True, text=True, check=True).stdout
    assert Identity.of_host(printed).boot == this_machine()["bootID"]
    machine = "Welcome: you\r\n/var/lib/dbus/machine-id:old\r\n/etc/machine-id:m\r\n"
    assert Identity.of_host(machine) == Identity("", "m", "m")
    assert Identity.of_host(machine + "/proc/device-tree/system-id:IBM,02\0\n").system == "ibm,02"
