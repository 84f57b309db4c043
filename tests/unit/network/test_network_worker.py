"""The worker's decisions, against scripted answers. tests/e2e/network/test_network_rollout.py has the real hosts."""

import pytest

from plugins.module_utils.errors import Failure
from plugins.module_utils.network import worker
from plugins.module_utils.network.worker import Lost, Rejected, Trial

SETTINGS = {"underlayInterface": "eth0", "neighSuppression": False}
SPEC = {"layer2": [{"id": 1, "vni": 1, "mtu": 1400}], "vrf": [], "routingTable": []}
EMPTY = {**SPEC, "layer2": []}
PLANNED = {"name": "a", "config": "c", "changes": [], "failure": ""}
WANTED = worker.host_hash(PLANNED, SPEC, SETTINGS)
CHECKS = {"interfaces": [], "targets": [], "connect_timeout": 3}
PRINTED = "what the host has printed"
OK, LOST = {"changed": True}, Lost(PRINTED)


def info(**fields):
    state = {"hash": "old", "pending": None, "restored": None, "error": "", "running": True}
    return {**state, "needed": False, "current": True, "changes": [], "notes": [], **fields}


def failing(check):
    return {"failed": True, "msg": f"{check} failed: {PRINTED}", "failures": [{"check": check, "name": "x"}]}


@pytest.mark.parametrize(
    ("spec", "host", "summary"),
    [
        (SPEC, info(hash=WANTED), ""),
        (EMPTY, info(hash="", current=False), ""),
        (EMPTY, info(), "apply the node's config"),
        (SPEC, info(hash=WANTED, needed=True), "repair devices or FRR"),
        (SPEC, info(hash=WANTED, current=False), "update the agent"),
        (SPEC, info(hash=WANTED, pending={"hash": "other"}), "apply the node's config again"),
    ],
)
def test_only_a_host_that_differs_is_changed_or_held(spec, host, summary):
    change = worker.change(PLANNED, spec, SETTINGS, host, "held")
    assert (change["summary"], change["needed"], change["hold"]) == (summary, bool(summary), summary and "held")


@pytest.mark.parametrize("running", [True, False])
def test_the_update_of_an_agent_that_has_a_config_on_trial_comes_after_the_trial(running):
    host = info(pending={"hash": WANTED}, running=running)
    assert worker.change(PLANNED, SPEC, SETTINGS, host, "")["on_trial"] is running


def outcome(*answers, api_answers=True):
    """How the trial ends, and what it told the agent."""
    script, states = list(answers), []

    def call(_module, state=None, **_arguments):
        states.extend([state] if state else [])
        if isinstance(answer := script.pop(0), Lost):
            raise answer
        return answer

    try:
        Trial(call, lambda: api_answers, "new", {}).run(SPEC, SETTINGS, 5)
        verdict = "kept"
    except Failure as error:
        verdict = "invalid" if isinstance(error, Rejected) else "retry"
        assert PRINTED not in error.public and (error.public or verdict == "retry")
    assert not script
    return " ".join([verdict, *states])


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ([info(), OK, OK, OK], "kept applied confirmed"),
        ([LOST], "retry"),
        ([info(), {"failed": True, "invalid": True, "msg": PRINTED}], "invalid applied"),
        ([info(), {"failed": True, "invalid": False}], "retry applied"),
        ([info(), LOST, LOST, info(restored={"hash": "new", "reason": PRINTED})], "invalid applied"),
        ([info(), LOST, info()], "retry applied"),
        ([info(), LOST, info(pending={"hash": "new"}), OK, OK], "kept applied confirmed"),
        ([info(), OK, OK, LOST, info(hash="new"), OK, OK], "kept applied confirmed confirmed"),
        ([info(), OK, failing("bgp"), OK], "invalid applied rolled_back"),
        ([info(), OK, failing("api_server"), OK, OK], "invalid applied rolled_back"),
        ([info(), OK, failing("api_server"), OK, failing("api_server")], "retry applied rolled_back"),
        ([info(), OK, failing("target"), OK, failing("target")], "retry applied rolled_back"),
    ],
)
def test_a_config_is_blamed_only_for_its_own_faults(monkeypatch, answers, expected):
    monkeypatch.setattr(worker, "POLL_SECONDS", 0)
    assert outcome(*answers) == expected


def test_an_api_server_that_the_control_host_misses_too_is_not_the_configs_fault():
    assert outcome(info(), OK, failing("api_server"), OK, api_answers=False) == "retry applied rolled_back"


def test_a_host_that_never_comes_back_condemns_the_config(monkeypatch):
    monkeypatch.setattr(worker, "RESTORE_SECONDS", -5)
    assert outcome(info(), LOST, LOST) == "invalid applied"


@pytest.mark.parametrize(
    ("address", "host", "port"),
    [("https://[fd00::1]:6443", "fd00::1", 6443), ('"https://api.test/"', "api.test", 443), ("a.test:1", "a.test", 1)],
)
def test_api_addresses(address, host, port):
    assert worker.endpoint(address) == {"host": host, "port": port}


@pytest.mark.parametrize("address", ["https://", "a.test:port", "a b"])
def test_a_bad_api_address_is_refused(address):
    with pytest.raises(Failure, match="no address"):
        worker.endpoint(address)


@pytest.mark.parametrize(
    ("name", "typed", "clean"),
    [
        ("interfaces", "eth0", ["eth0"]),
        ("interfaces", "eth0, eth1", ["eth0", "eth1"]),
        ("interfaces", "", []),
        ("targets", {"host": "a.test", "port": "22"}, [{"host": "a.test", "port": 22}]),
        ("wait_timeout", "5", 5),
        ("connect_timeout", 0.5, 0.5),
    ],
)
def test_checks_are_taken_as_typed(name, typed, clean):
    assert worker.read_checks({**CHECKS, name: typed})[name] == clean


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("targets", [{"host": "a.test"}], r"\[0\] lacks the required field port"),
        ("targets", [{"host": "a.test", "port": 22, "name": "ssh"}], r"\[0\] has the unknown field name"),
        ("connect_timeout", "3s", " is '3s'"),
        ("connect_timeout", 0, " is 0"),
    ],
)
def test_a_bad_check_names_its_variable(name, value, message):
    with pytest.raises(Failure, match=f"host_agent_check_{name}{message}"):
        worker.read_checks({**CHECKS, name: value})


def test_a_bad_deadline_names_its_variable():
    with pytest.raises(Failure, match="host_agent_confirm_seconds is 0"):
        worker.read_deadline(0)
