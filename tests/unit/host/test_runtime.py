"""Finding a host's container runtime, with recorded answers for systemctl."""

import pytest

from plugins.module_utils.errors import Failure
from plugins.module_utils.host.machine import Machine
from plugins.module_utils.host.runtime import KNOWN, detect


def systemd(active=(), enabled=()):
    def run(command):
        units = [name.removesuffix(".service") for name in command[3:]]
        return 0, "\n".join(
            f"MainPID=7\nActiveState={'active' if unit in active else 'inactive'}\n"
            f"UnitFileState={'enabled' if unit in enabled else ''}\n"
            for unit in units
        )

    return run


@pytest.mark.parametrize("known", KNOWN, ids=lambda known: known.unit)
def test_a_distribution_is_found_even_beside_dockers_containerd(tmp_path, known):
    assert detect(Machine(systemd(["containerd", known.unit]), tmp_path)) == known


def test_a_stopped_runtime_needs_the_override(tmp_path):
    machine = Machine(systemd(enabled=["k3s-agent"]), tmp_path)
    with pytest.raises(Failure, match="No supported container runtime is running"):
        detect(machine)
    assert detect(machine, "k3s").unit == "k3s-agent"


def test_containerds_own_arguments_are_followed(tmp_path):
    machine = Machine(systemd(["containerd"]), tmp_path)
    machine.write("/proc/7/cmdline", "containerd\0--config=/etc/mine.toml\0-a\0/run/mine.sock\0")
    found = detect(machine)
    assert (found.config, found.socket) == ("/etc/mine.toml", "/run/mine.sock")
