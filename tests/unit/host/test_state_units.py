"""What the undo says of units, with a stand-in for systemctl. tests/e2e has the real one."""

import pytest

from plugins.module_utils.errors import Failure
from plugins.module_utils.host.machine import Machine
from plugins.module_utils.host.state.units import Units


def units(states, on_demand=()):
    """Every restart succeeds, and changes nothing."""

    def run(command):
        if command[1] == "list-units":
            return 0, "".join(f"{name} loaded {state} A unit\n" for name, state in states.items())
        if command[1] == "show":
            return 0, "\n".join(f"TriggeredBy={'a.socket' if name in on_demand else ''}\n" for name in command[3:])
        return 0, ""

    return Units(Machine(run))


def test_a_second_reading_names_the_units_that_are_not_as_before():
    states = {
        "good.service": "active running",
        "dies.service": "activating auto-restart",
        "reloaded.service": "inactive dead",
        "new.service": "active running",
        "called.service": "active running",
        "idle.service": "inactive dead",
        "failed.service": "failed failed",
    }
    altered = {f"{name}.service": ["1", "2"] for name in ("good", "dies", "idle", "failed")}
    ran = [*altered, "reloaded.service"]
    altered.update({"new.service": [None, "1"], "called.service": [None, "1"]})
    on_demand = ["called.service", "idle.service", "failed.service"]
    sentences = units(states, on_demand).revive(altered, ran, ["reloaded.service"])
    assert [sentence.split(".")[0] for sentence in sentences] == ["dies", "failed", "reloaded", "new"]


def test_a_systemd_that_does_not_answer_is_not_one_without_units():
    silent = Units(Machine(lambda command: (1, "Failed to connect to bus.")))
    with pytest.raises(Failure, match=r"units cannot be read: .*connect to bus.*run again"):
        silent.read()
    with pytest.raises(Failure, match="journal cannot be read"):
        silent.reloaded(0)
    assert "cannot be read" in silent.revive({}, [], [])[0]
