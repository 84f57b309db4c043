"""FRR's changes and their way back, on copies of hosts that the release ec7529d set up."""

import sys

import pytest
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from plugins.module_utils.errors import Failure
from plugins.module_utils.frr import firewall, parts, plan, tree, vtysh
from plugins.module_utils.frr.host import BACKUP, FOLDER, OWNER, Frr
from plugins.module_utils.frr.settings import ARGUMENTS
from plugins.module_utils.host.undo_record import HOME
from plugins.modules import frr_config
from tests.support.network_host import FRR, picture, released_host

CHANGE = {"before": "2", "hash": "h", "change": "c1"}
NEW = {"asn": 65000, "neighbors": [{"address": "192.0.2.3", "password": "hunter2"}]}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    machine = released_host("upgraded", tmp_path, monkeypatch)
    firewall.open_for(machine, parts.read(machine, parts.BASE))
    return machine


def task(machine, **options):
    params = ArgumentSpecValidator(ARGUMENTS).validate(options).validated_parameters
    act = {"present": frr_config.configure, "absent": frr_config.remove}[params["state"]]
    return (frr_config.take_step if params["step"] else act)(Frr(machine), params, False)


def without_networks(machine):
    parts.load_agent(machine, {})
    return picture(machine)


def test_the_released_files_are_current_and_go_back_one_revision(machine):
    earlier = machine.text(plan.PREVIOUS)
    assert task(machine, revision=2)["changes"] == []
    assert task(machine, revision=1)["changed"]
    assert (machine.text(parts.BASE), machine.run.restarts) == (earlier, [])
    assert "192.0.2.0/24" not in machine.run.running
    assert not machine.path(HOME).exists()
    with pytest.raises(Failure, match="no longer kept"):
        task(machine, revision=7)


def test_a_committed_change_is_undone_once_and_only_by_its_own_rollback(machine):
    before = picture(machine)
    task(machine, change=CHANGE, **NEW)
    task(machine, change=CHANGE, step="commit")
    assert not task(machine, **NEW)["changed"]
    assert not task(machine, change={**CHANGE, "change": "c2"}, step="undo")["changed"]
    assert task(machine, change=CHANGE, step="undo")["changed"]
    assert (picture(machine), machine.run.restarts) == (before, [])
    assert not task(machine, change=CHANGE, step="undo")["changed"]


def test_a_rollback_keeps_what_the_agent_has_loaded_meanwhile(machine):
    task(machine, change=CHANGE, **NEW)
    parts.load_agent(machine, tree.lines("ip route 198.51.100.0/24 blackhole"))
    task(machine, change=CHANGE, step="undo")
    assert "blackhole" in machine.run.running
    assert "192.0.2.3" not in machine.run.running


@pytest.mark.parametrize("asn", [65000, 65001])
def test_the_earlier_peers_are_let_in_again_when_frr_refuses_the_new_ones(machine, monkeypatch, asn):
    monkeypatch.setattr(vtysh, "_PASSES", 1)
    before, machine.run.refused = picture(machine), "192.0.2.3"
    with pytest.raises(Failure, match="The earlier configuration is active again") as failure:
        task(machine, **{**NEW, "asn": asn})
    assert picture(machine) == before
    assert "hunter2" not in str(failure.value)


def test_a_purge_is_undone_once_the_package_is_back(machine):
    machine.write(FOLDER / "vtysh.conf", "the administrator's")
    before = without_networks(machine)
    task(machine, change=CHANGE, step="keep")
    machine.remove(FOLDER)
    task(machine, change=CHANGE, state="absent")
    task(machine, change=CHANGE, step="commit")
    assert (machine.path(parts.HOME).exists(), machine.run.rules[True]) == (False, set())
    with pytest.raises(Failure, match="not installed"):
        task(machine, change=CHANGE, step="undo")

    machine.write(plan.DAEMONS, "bgpd=no\n")
    task(machine, change=CHANGE, step="undo")
    assert picture(machine) == before
    assert machine.path(parts.HOME).stat().st_mode & 0o777 == 0o700


def test_giving_back_an_frr_that_the_release_adopted_is_undone(machine):
    machine.write(OWNER, '{"format": 1, "adopted": true, "active": false, "enabled": false}')
    machine.write(BACKUP / "frr/frr.conf", "theirs")
    machine.write(BACKUP / "frr/daemons", "ospfd=yes\n")
    before = without_networks(machine)
    task(machine, change=CHANGE, state="absent")
    assert (machine.text(parts.CONFIG), machine.path(BACKUP).exists()) == ("theirs", False)
    assert FRR not in machine.run.active | machine.run.enabled
    task(machine, change=CHANGE, step="undo")
    assert picture(machine) == before


def test_a_rollback_after_a_second_adoption_keeps_the_administrators_files(machine):
    machine.write(OWNER, '{"format": 1, "adopted": true, "active": true, "enabled": true}')
    machine.write(BACKUP / "frr/frr.conf", "hostname theirs")
    without_networks(machine)
    task(machine, change=CHANGE, state="absent")
    task(machine, change=CHANGE, adopt=True, **NEW)
    task(machine, change=CHANGE, step="undo")
    assert machine.text(BACKUP / "frr/frr.conf") == "hostname theirs"


def test_a_change_that_finds_its_work_done_by_a_killed_try_can_still_be_taken_back(machine):
    before, second = picture(machine), {**CHANGE, "hash": "other", "change": "c2"}
    task(machine, change=CHANGE, **NEW)
    task(machine, change=second, step="commit")
    assert task(machine, change=second, step="undo")["changed"]
    assert picture(machine) == before


def test_a_plain_play_that_died_before_its_verify_is_not_undone_by_a_later_rollout(machine, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Frr, "verify", lambda *_given, **_work: sys.exit())
        task(machine, **NEW)
    assert not task(machine, **NEW)["changed"]
    assert not task(machine, change=CHANGE, step="undo")["changed"]


@pytest.mark.parametrize(("record", "message"), [('{"format": 2, "adopted": false}', "Upgrade"), ("{", "damaged")])
def test_frr_is_not_purged_on_the_word_of_a_record_that_cannot_be_read(machine, record, message):
    without_networks(machine)
    machine.write(OWNER, record)
    with pytest.raises(Failure, match=message):
        task(machine, state="absent")


@pytest.mark.parametrize("program", ["bird", "bgpd"])
def test_another_bgp_speaker_is_named(machine, program):
    machine.write("/proc/net/tcp", "sl local remote st\n0: 0:00B3 0:0000 0A 0 0 0 0 0 77")
    machine.write("/proc/9/comm", f"{program}\n")
    machine.link("/proc/9/fd/3", "socket:[77]")
    if program == "bird":
        with pytest.raises(Failure, match=r"bird listens on BGP's port 179.*listenPort"):
            task(machine, asn=65001)
        assert machine.run.restarts == []
        machine.write(plan.DAEMONS, machine.text(plan.DAEMONS) + 'bgpd_options="-A 127.0.0.1 -p 0"\n')
    assert task(machine, asn=65001)["restarted"]
