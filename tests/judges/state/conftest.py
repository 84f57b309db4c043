"""Each test has a network namespace of its own, with the real iptables, nft and /proc/sys/net."""

import ctypes
import os
import subprocess

import pytest

from lab import host
from plugins.module_utils.host.machine import Machine, run_here

NEW_NETWORK = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


class Host:
    def __init__(self, root):
        self.missing = set()  # programs that the product finds not installed
        self.answers = {}  # by program, what its next call gives in the place of the real answer
        self.legacy = False  # whether iptables is the one with the legacy backend
        self.machine = Machine(self._run, root)

    def shell(self, script):
        done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def _run(self, command):
        program, *arguments = command
        assert program.startswith(("iptables", "ip6tables", "nft")), "any other program would act on this machine"
        if program.replace("6", "").partition("-")[0] in self.missing:
            return run_here([f"/nonexistent/{program}"])
        if program in self.answers:
            return self.answers.pop(program)
        return run_here([program.replace("tables", "tables-legacy" if self.legacy else "tables-nft"), *arguments])


@pytest.fixture(scope="session")
def _packages():
    host.check()
    host.install(["iproute2", "iptables", "nftables"])


@pytest.fixture
def node(_packages, tmp_path):
    """The threads and programs that the test starts inherit the namespace. Of /proc/sys it has only net."""
    for folder in ("run", "proc/sys"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "proc/sys/net").symlink_to("/proc/sys/net")
    with open("/proc/thread-self/ns/net") as outside:
        assert _libc.unshare(NEW_NETWORK) == 0, os.strerror(ctypes.get_errno())
        yield Host(tmp_path)
        assert _libc.setns(outside.fileno(), NEW_NETWORK) == 0
