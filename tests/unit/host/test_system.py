import os

import pytest

from plugins.module_utils.errors import Failure
from plugins.module_utils.host.machine import Machine
from plugins.module_utils.host.system import require_supported


def test_supported_systems(tmp_path, monkeypatch):
    def manager(release):
        machine = Machine(root=tmp_path)
        machine.write("/etc/os-release", release)
        return require_supported(machine)

    monkeypatch.setattr(os, "geteuid", lambda: 0)
    assert manager("ID=ubuntu\nID_LIKE=debian") == "apt"
    assert manager('ID="rocky"\nID_LIKE="rhel centos fedora"\nVERSION_ID="9.4"') == "dnf"
    assert manager('ID="ol"\nID_LIKE="fedora"\nVERSION_ID="9.4"') == "dnf"
    with pytest.raises(Failure, match="runs RHEL 8"):
        manager('ID=rhel\nVERSION_ID=8.10\nPRETTY_NAME="RHEL 8"')
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(Failure, match="needs root"):
        manager("ID=debian")
