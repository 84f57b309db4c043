"""What firewalld must let in for FRR: BGP and BFD, from the configured peers only."""

from __future__ import annotations

import re

from ..host.firewalld import LINK_LOCAL, Firewalld, Opening
from ..host.machine import Machine
from .tree import Tree

PRIORITY = 17900
BGP_PORT = 179
_BFD_PORTS = (3784, 4784)  # one hop, and several


def differs(machine: Machine, base: Tree) -> bool:
    firewall = Firewalld(machine, PRIORITY)
    return bool(firewall.steps(openings(firewall, base)))


def open_for(machine: Machine, base: Tree) -> None:
    firewall = Firewalld(machine, PRIORITY)
    firewall.take(firewall.steps(openings(firewall, base)))


def openings(firewall: Firewalld, base: Tree) -> set[Opening]:
    """A peer with an address may be behind any interface, so it is let into every zone that is in use."""
    if not firewall.running:
        return set()
    zones, found = firewall.zones_in_use(), set[Opening]()
    for section in base.values():
        for line in section:
            if neighbor := re.match(r"neighbor (\S+) (interface )?remote-as ", line):
                peer, unnumbered = neighbor.groups()
                ports = [(BGP_PORT, "tcp")]
                ports += [(port, "udp") for port in _BFD_PORTS if f"neighbor {peer} bfd" in section]
                places = [(firewall.zone_of(peer), LINK_LOCAL)] if unnumbered else [(zone, peer) for zone in zones]
                found |= {Opening(*place, *port) for place in places for port in ports}
    return found
