"""What firewalld must let through for the agent's networks."""

from __future__ import annotations

from ..frr.firewall import BGP_PORT
from ..host.firewalld import LINK_LOCAL, Firewalld, Opening
from ..host.machine import Machine
from .devices import VXLAN_PORT

PRIORITY = 17901
# Kubernetes has bridged frames pass netfilter, and firewalld forwards only to an interface that is bound to the zone.
BRIDGES = "l2.+"


class Firewall:
    def __init__(self, machine: Machine) -> None:
        self._firewalld = Firewalld(machine, PRIORITY)

    def differs(self, underlay: str) -> bool:
        return bool(self._steps(underlay))

    def open(self, underlay: str) -> None:
        self._firewalld.take(self._steps(underlay))

    def close(self) -> None:
        self._firewalld.take(self._firewalld.steps(()) + self._firewalld.binding_steps(BRIDGES, bound=False))

    def notes(self, underlay: str) -> list[str]:
        if not self._firewalld.running:
            return []
        return [
            f"firewalld runs: the role lets VXLAN into the zone {self._firewalld.zone_of(underlay)} only, "
            "and traffic that the node routes needs a policy of yours"
        ]

    def _steps(self, underlay: str) -> list[list[str]]:
        if not self._firewalld.running:
            return []
        tunnels = Opening(self._firewalld.zone_of(underlay), "0.0.0.0/0", VXLAN_PORT, "udp")
        vrf_sessions = Opening(self._firewalld.default_zone(), LINK_LOCAL, BGP_PORT, "tcp")  # over their veth pairs
        return self._firewalld.steps([tunnels, vrf_sessions]) + self._firewalld.binding_steps(BRIDGES, bound=True)
