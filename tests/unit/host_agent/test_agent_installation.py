"""The agent's updates and their way back, on copies of hosts that the release ec7529d set up."""

import re

import pytest

from plugins.module_utils.errors import Failure
from plugins.module_utils.host.machine import Machine
from plugins.module_utils.host.undo_record import HOME
from plugins.module_utils.host_agent import client, host, installation, reconciler, state
from plugins.module_utils.host_agent.config import Config
from plugins.module_utils.host_agent.firewall import Firewall
from plugins.module_utils.host_agent.host import HostAgent
from plugins.module_utils.host_agent.protocol import UNIT
from plugins.module_utils.host_agent.transactions import Agent
from tests.support.network_host import AGENT, picture, released_host

CHANGE = {"before": "a", "hash": "a", "change": "c1"}


def answer(machine, method, **_request):
    if AGENT not in machine.run.active:
        raise client.Unreachable("The host agent is not running.")
    if method == "RollBack":
        state.save(machine, state.State())
    return {**installation.stored_status(machine), "digest": re.search(r"DIGEST=(\w+)", machine.text(UNIT))[1]}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setattr(client, "call", answer)
    machine = released_host("upgraded", tmp_path, monkeypatch)
    Firewall(machine).open("eth0")
    return machine


def install(machine, change=None, interface="eth7"):
    wanted = installation.Installation(machine, {"settings": {}, "listen_tcp": False, "check_interfaces": [interface]})
    HostAgent(machine).take_all(change, wanted=wanted)
    return wanted


def test_the_released_state_is_stored_again_byte_for_byte(machine):
    released = machine.read(state.FILE)
    state.save(machine, state.load(machine))
    assert machine.read(state.FILE) == released


def test_an_update_leaves_the_state_alone_and_is_undone_after_its_commit(machine):
    before, stored = picture(machine), machine.read(state.FILE)
    assert install(machine, CHANGE).is_current(client.status(machine))
    assert machine.read(state.FILE) == stored
    HostAgent(machine).take("commit", CHANGE)
    assert not HostAgent(machine).take("undo", {**CHANGE, "change": "c2"})["changed"]
    HostAgent(machine).take("undo", CHANGE)
    assert (picture(machine), machine.run.restarts) == (before, [AGENT, AGENT])


@pytest.mark.parametrize("fault", ["did not restart", "does not run the new agent"])
def test_a_new_agent_that_fails_gives_way_to_the_one_before(machine, monkeypatch, fault):
    before = picture(machine)
    if fault == "did not restart":
        machine.run.refused = "eth7"
    else:
        monkeypatch.setattr(client, "call", lambda *_request: {"digest": "another"})
    with pytest.raises(Failure, match=f"{fault}.* is active again"):
        install(machine)
    assert picture(machine) == before
    assert not machine.path(HOME).exists()


def test_a_removed_agent_comes_back_with_its_state(machine):
    machine.write(state.FOLDER / "adopted-1.json", "{}")
    before = picture(machine)
    HostAgent(machine).take_all(CHANGE, wanted=None)
    assert not any(machine.path(name).exists() for name in (state.FOLDER, UNIT, installation.PROGRAM))
    assert (AGENT in machine.run.active, machine.run.rules[True], machine.run.bound) == (False, set(), set())
    HostAgent(machine).take("undo", CHANGE)
    assert picture(machine) == before
    assert machine.path(state.FOLDER).stat().st_mode & 0o777 == 0o700


def test_a_first_installation_is_undone_with_its_networks(machine, monkeypatch):
    HostAgent(machine).take_all(None, wanted=None)
    before, calls = picture(machine), []
    install(machine, CHANGE)
    state.save(machine, state.State(Config("a")))
    monkeypatch.setattr(client, "call", lambda _machine, name, **request: calls.append((name, request)))
    HostAgent(machine).take("undo", CHANGE)
    assert (picture(machine), calls) == (before, [("RollBack", {"hash": ""})])


def test_an_update_waits_for_a_trial(machine, monkeypatch):
    trial = {**client.NO_STATUS, "pending": {"hash": "b"}}
    answers = [trial, trial, client.NO_STATUS]
    monkeypatch.setattr(client, "status", lambda _machine: answers.pop(0))
    HostAgent(machine).await_trial()
    assert answers == []
    answers.append(trial)
    monkeypatch.setattr(host, "MAX_CONFIRM_SECONDS", 0)
    with pytest.raises(Failure, match="b is still on trial"):
        HostAgent(machine).await_trial()


def test_an_agent_with_a_full_disk_starts_and_cannot_confirm_what_it_has_undone(machine, monkeypatch):
    def full(*_arguments):
        raise OSError(28, "No space left on device")

    state.save(machine, state.State(pending=Config("b")))
    monkeypatch.setattr(reconciler.Reconciler, "restore", lambda *_config: None)
    monkeypatch.setattr("os.fsync", full)
    agent = Agent(machine)
    agent.start()
    with pytest.raises(Failure, match="has been undone"):
        agent.confirm("b")


def test_the_agent_can_write_where_its_sandbox_forbids_relabelling(tmp_path):
    machine = Machine(lambda _command: (1, "Operation not permitted"), tmp_path, relabels=False)
    machine.write("/sys/fs/selinux/enforce", "1")
    state.save(machine, state.State(Config("a")))
    assert state.load(machine).good.hash == "a"
