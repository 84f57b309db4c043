"""When systemd-networkd starts or configures a link, it deletes the routes and next hops that it did not make."""

from __future__ import annotations

from pathlib import Path

from ..host.machine import Machine
from ..host.systemd import Unit
from .tree import Tree, lines

DROP_IN = Path("/etc/systemd/networkd.conf.d/50-nodesmith-frr.conf")
SETTINGS = """\
# Written by nodesmith.kube, so that FRR's routes stay.
[Network]
ManageForeignRoutes=no
ManageForeignRoutingPolicyRules=no
"""
# A route goes with its next hop, and no release of systemd reliably leaves those. So FRR makes none.
NO_NEXT_HOPS = "no zebra nexthop kernel enable"


def base_part(machine: Machine) -> Tree:
    service = Unit(machine, "systemd-networkd.service")
    return lines(NO_NEXT_HOPS) if machine.path(DROP_IN).exists() or service.active else {}


def differs(machine: Machine, base: Tree) -> bool:
    return NO_NEXT_HOPS in base and machine.text(DROP_IN) != SETTINGS
