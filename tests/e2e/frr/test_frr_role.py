"""The role frr on real FRR. The tests build on each other; the molecule scenario covers idempotence and purging."""

import pytest

from tests.e2e.host_tasks import mesh, play, role, vtysh_json

ONE, TWO, THREE = "worker-1", "worker-2", "worker-3"
PASSWORD = "s3cr#t!|?\"'\\$x"
SECRET_PART = "s3cr"
REMOVAL = {"rollout_component": {"name": "frr", "before": "1", "hash": "none", "change": "c1"}}

EVERY_OPTION = [
    {"address": "FD00:0::7", "remote_as": 65007, "families": ["ipv6"], "ebgp_multihop": 3, "update_source": "lo"},
    {"address": "10.77.0.201", "description": "rack  7 ! #2? é", "route_reflector_client": True, "advertise": "all"},
    {"interface": "uplink0", "remote_as": "external", "families": ["ipv4", "ipv6", "evpn"], "password": "other"},
]
MANAGEMENT = {
    "name": "mgmt",
    "vni": 20,
    "route_targets": ["65000:20"],
    "router_id": "192.0.2.1",
    "networks": ["192.0.2.0/24"],
    "neighbors": [{"interface": "mgmt_def", "families": ["ipv4", "ipv6"]}],
}


@pytest.fixture(scope="module")
def variables(lab):
    variables = mesh(lab, [ONE, TWO], password=PASSWORD)
    play(lab, [ONE, TWO], [role("frr", frr_wait_timeout=60)], variables=variables)
    yield variables
    lab.reset(ONE, TWO, THREE)


def session(lab):
    peer = vtysh_json(lab, ONE, f"show bgp neighbors {lab.address(TWO)}")[lab.address(TWO)]
    return peer["bgpState"], peer["connectionsEstablished"], peer["portLocal"], peer["portForeign"]


def running(lab, node=ONE):
    return lab.exec(node, "vtysh -c 'show running-config'")


def test_every_option_comes_and_goes_while_the_session_stays(lab, variables):
    before, config = session(lab), running(lab)
    assert f"password {PASSWORD}" in config
    more = {
        "frr_neighbors": variables["frr_neighbors"] + EVERY_OPTION,
        "frr_networks": ["10.77.0.0/24", "fd00:1::/64"],
        "frr_vrfs": [MANAGEMENT],
        "frr_keepalive": 5,
    }
    play(lab, [ONE], [role("frr", **more)], variables=variables)
    assert "neighbor fd00::7 ebgp-multihop 3" in running(lab)

    play(lab, [ONE], [role("frr")], variables=variables)

    assert running(lab) == config
    assert session(lab) == before
    assert before[0] == "Established"


def test_check_mode_shows_the_change_but_no_password(lab, variables):
    config = running(lab)
    changed = mesh(lab, [ONE, TWO], password=f"new-{SECRET_PART}")

    output = play(lab, [ONE, THREE], [role("frr")], "--check", "--diff", "-vvv", variables=changed)

    assert f"+ neighbor {lab.address(TWO)} password (hidden, new)" in output
    assert SECRET_PART not in output
    assert running(lab) == config
    assert lab.exec(THREE, "ls -d /etc/frr /var/lib/nodesmith/frr 2>/dev/null", check=False) == ""


def test_what_frr_refuses_is_undone(lab, variables):
    before, config, file = session(lab), running(lab), lab.exec(ONE, "cat /etc/frr/frr.conf")
    itself = [*variables["frr_neighbors"], {"address": "10.77.0.202"}, {"address": "192.0.2.99"}]
    lab.exec(ONE, "ip address add 192.0.2.99/32 dev lo")

    output = play(lab, [ONE], [role("frr", frr_neighbors=itself)], variables=variables, ok=False)

    assert "neighbor 192.0.2.99" in output
    assert "The earlier configuration is active again" in output
    assert (session(lab), running(lab), lab.exec(ONE, "cat /etc/frr/frr.conf")) == (before, config, file)


def test_drift_is_repaired_and_a_rollout_can_go_back(lab, variables):
    config = running(lab)
    lab.exec(ONE, "vtysh -c configure -c 'router bgp 65000' -c 'neighbor 10.77.0.203 remote-as 1'")
    component = {"rollout_component": "{{ frr_change }}"}
    steps = [
        role("frr", "inspect"),
        {"assert": {"that": "frr_change.needed and '10.77.0.203' in frr_change.detail"}},
        role("frr", frr_networks=["10.77.0.0/24"]),
        role("frr", "verify"),
        role("frr", "rollback", **component),
        role("frr", "rollback", **component),
    ]

    play(lab, [ONE], steps, variables=variables)

    assert running(lab) == config


def test_a_purge_is_undone_after_its_commit(lab, variables):
    files = "cd /etc/frr; stat -c '%n %U %G %a' . *; cat *.conf daemons"
    before = lab.exec(TWO, files), running(lab, TWO)
    play(lab, [TWO], [role("frr", frr_state="absent", **REMOVAL), role("frr", "commit", **REMOVAL)])
    assert lab.exec(TWO, "ls -d /etc/frr /usr/bin/vtysh /var/lib/nodesmith/frr 2>/dev/null", check=False) == ""

    steps = [role("frr", "rollback", **REMOVAL), {"nodesmith.kube.frr_info": {"wait_timeout": 60}}]
    assert SECRET_PART not in play(lab, [TWO], steps, "--diff", "-vvv")

    assert (lab.exec(TWO, files), running(lab, TWO)) == before


@pytest.mark.slow
def test_a_new_daemon_and_a_new_as_number_restart_frr(lab, variables):
    changed = {**mesh(lab, [ONE, TWO], bfd=True), "frr_asn": 4200000001}

    play(lab, [ONE, TWO], [role("frr", frr_wait_timeout=60)], variables=changed)

    assert "router bgp 4200000001" in running(lab)
    assert [peer["peer"] for peer in vtysh_json(lab, ONE, "show bfd peers")] == [lab.address(TWO)]


@pytest.mark.slow
def test_a_foreign_frr_is_refused_then_adopted_then_given_back(lab, variables):
    foreign = "ip route 198.51.100.0/24 blackhole"
    lab.exec(THREE, "apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y frr")
    lab.exec(THREE, f"echo '{foreign}' >> /etc/frr/frr.conf; vtysh -b")
    files = "cd /etc/frr; stat -c '%n %U %a' *; cat frr.conf daemons"
    before = lab.exec(THREE, files)

    assert "frr_adopt" in play(lab, [THREE], [role("frr")], variables=variables, ok=False)
    assert lab.exec(THREE, files) == before

    play(lab, [THREE], [role("frr", frr_adopt=True)], variables=variables)
    assert foreign not in running(lab, THREE)

    ours = lab.exec(THREE, files), running(lab, THREE)
    play(lab, [THREE], [role("frr", frr_state="absent", **REMOVAL)])
    assert lab.exec(THREE, files) == before
    assert foreign in running(lab, THREE)

    play(lab, [THREE], [role("frr", "rollback", **REMOVAL)])
    assert (lab.exec(THREE, files), running(lab, THREE)) == ours
    play(lab, [THREE], [role("frr", frr_state="absent")])
    assert lab.exec(THREE, files) == before
