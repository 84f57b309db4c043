"""What the roles do on systems that the lab does not have, given what those systems' programs answer."""

import os
import re
import sys
import sysconfig
from pathlib import Path

import pytest

from plugins.module_utils.errors import Failure
from plugins.module_utils.frr import firewall, tree
from plugins.module_utils.host.firewalld import Firewalld, Opening
from plugins.module_utils.host.machine import Machine
from plugins.module_utils.host_agent import installation
from plugins.module_utils.host_agent.installation import require_working_libraries
from plugins.module_utils.kata import selinux

OURS = 'rule priority="7" family="ipv4" source address="{}" port port="179" protocol="tcp" accept'
ZONES = f"""internal (active)
  target: default
  interfaces: eth0
  rich rules:
\t{OURS.format("192.0.2.1")}
\t{OURS.format("192.0.2.2")}
\trule family="ipv4" source address="192.0.2.9" accept

public
  rich rules:
"""
JAMMY = "ID=ubuntu\nUBUNTU_CODENAME=jammy\n"


def firewalld(running=True):
    answers = {
        "firewalld.service": (0 if running else 3, ""),
        "--list-all-zones": (0, ZONES),
        "--get-default-zone": (0, "public\n"),
        "--get-active-zones": (0, "internal\n  interfaces: eth0\n"),
        "--get-zone-of-interface=eth0": (0, "internal\n"),
        "--get-zone-of-interface=l2.+": (2, "no zone\n"),
    }
    return Firewalld(Machine(lambda words: answers[words[-1]]), 7)


def test_only_a_roles_own_rules_change_now_and_permanently():
    wanted = [Opening("internal", "192.0.2.1", 179, "tcp"), Opening("public", "192.0.2.1", 179, "tcp")]
    now = [
        ["--zone=public", f"--add-rich-rule={OURS.format('192.0.2.1')}"],
        ["--zone=internal", f"--remove-rich-rule={OURS.format('192.0.2.2')}"],
    ]
    assert firewalld().steps(wanted) == now + [["--permanent", *step] for step in now]
    assert firewalld(running=False).steps(wanted) == []


def test_an_interface_that_the_administrator_has_bound_stays_where_it_is():
    assert firewalld().binding_steps("l2.+", bound=True)[0] == ["--add-interface=l2.+"]
    assert firewalld().binding_steps("eth0", bound=True) == firewalld().binding_steps("eth0", bound=False) == []


def test_frr_lets_in_its_peers_and_nobody_else():
    lines = ["neighbor 2001:db8::1 remote-as 1", "neighbor eth0 interface remote-as 2", "neighbor eth0 bfd"]
    assert firewall.openings(firewalld(), {"router bgp 1": tree.lines(*lines)}) == {
        Opening("internal", "2001:db8::1", 179, "tcp"),
        Opening("public", "2001:db8::1", 179, "tcp"),
        Opening("internal", "fe80::/10", 179, "tcp"),
        Opening("internal", "fe80::/10", 3784, "udp"),
        Opening("internal", "fe80::/10", 4784, "udp"),
    }


@pytest.mark.parametrize(
    ("installed", "release", "to_upgrade"),
    [
        ({}, JAMMY, "grpcio pyroute2"),
        ({"grpcio": "1.60.0", "pyroute2": "0.6.4"}, JAMMY, "pyroute2"),
        ({"pyroute2": "0.6.13"}, "ID=rocky", "pyroute2"),
        ({}, 'ID="rocky"\nPLATFORM_ID="platform:el9"', "pyroute2"),
    ],
)
def test_libraries_that_are_known_not_to_work_are_refused(installed, release, to_upgrade):
    with pytest.raises(Failure, match=f"--upgrade {to_upgrade}`"):
        require_working_libraries(installed, release)
    require_working_libraries({"grpcio": "1.60.0", "pyroute2": "0.7.2"}, release)


def test_the_preflight_sees_what_pip_installs_for_all_and_nothing_that_the_sandbox_hides(tmp_path, monkeypatch):
    monkeypatch.setattr(installation, "PYTHON", os.path.realpath(sys.executable))  # outside the virtual environment
    at_home = sysconfig.get_path("purelib", "posix_user", {"userbase": tmp_path / ".local"})
    for folder in (tmp_path, Path(at_home)):
        (folder / "hidden-1.dist-info").mkdir(parents=True)
        (folder / "hidden-1.dist-info/METADATA").write_text("Name: hidden\nVersion: 1\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    # The RHEL family's Python has /usr/local on its path only while this is true.
    assert installation._as_the_agent(Machine(), "import site; print(site.ENABLE_USER_SITE)") == (0, "True\n")
    assert "hidden" not in installation.library_versions(Machine())
    assert "ExecStart=/usr/bin/python3 -E /" in installation._UNIT


@pytest.mark.parametrize(
    ("containerd", "rules", "adds"),
    [(selinux.TYPE, "", True), (selinux.TYPE, selinux.PROGRAMS, False), ("bin_t", "", False)],
)
def test_katas_programs_are_labelled_by_a_rule_where_the_policy_knows_containers(tmp_path, containerd, rules, adds):
    (tmp_path / "sys/fs/selinux").mkdir(parents=True)
    (tmp_path / "sys/fs/selinux/enforce").touch()
    commands = []

    def run(command):
        commands.append(command)
        return 0, containerd if command[0] == "matchpathcon" else rules

    selinux.label(Machine(run, tmp_path), tmp_path)
    assert any("--add" in command for command in commands) == adds
    assert commands[-1][0] == "restorecon"
    assert re.fullmatch(selinux.PROGRAMS, "/opt/kata-releases/.partial/runtime-rs/bin/containerd-shim-kata-v2")
