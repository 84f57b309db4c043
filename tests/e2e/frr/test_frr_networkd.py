"""FRR beside the real systemd-networkd."""

import pytest

from tests.e2e.host_tasks import mesh, play, role
from tests.support.watching import eventually

HOST, PEER = HOSTS = ["networkd-host", "networkd-peer"]
PREFIX = "198.51.100.0/24"


@pytest.fixture
def variables(lab):
    for name in HOSTS:
        lab.add_host(name)
    lab.exec(PEER, "ip address add 198.51.100.1/24 dev lo")
    yield {**mesh(lab, HOSTS), "frr_networks": [PREFIX], "frr_wait_timeout": 60}
    for name in HOSTS:
        lab.remove(name)


@pytest.mark.slow
def test_frrs_routes_outlast_a_restart_of_networkd(lab, variables):
    def routes():
        return lab.exec(HOST, f"ip route show {PREFIX} proto bgp")

    def deleted_by_a_restart():
        """FRR may put a route back at once, so it takes a monitor to tell."""
        eventually(routes)
        seen = lab.exec(
            HOST,
            "ip monitor route nexthop >/run/seen & systemctl restart systemd-networkd;sleep 3; kill $!; cat /run/seen",
        )
        return f"Deleted {PREFIX}" in seen or not routes()

    link = "[Match]\nName=eth0\n[Network]\nKeepConfiguration=static\nIPv6AcceptRA=no\nLinkLocalAddressing=no\n"
    (lab.root(HOST) / "etc/systemd/network/eth0.network").write_text(link)
    # Without signs of udev, networkd takes a link before it has read the routes.
    lab.exec(HOST, "mount -o remount,rw /sys; mkdir -p /run/udev/data")
    lab.exec(HOST, "echo I:1 >/run/udev/data/n$(cat /sys/class/net/eth0/ifindex)")
    play(lab, HOSTS, [role("frr")], variables=variables)
    assert deleted_by_a_restart()

    play(lab, [HOST], [role("frr")], variables=variables)
    lab.exec(HOST, "systemctl restart frr")
    assert not deleted_by_a_restart()
