"""Bring the kernel and FRR to a config, and read both back."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass
from pathlib import Path

from ..errors import Failure, listing
from ..frr import parts, vtysh
from ..frr.tree import Tree
from ..host.machine import Machine
from ..network.model import NEIGHBOUR_TABLE, NodeNetwork
from ..waiting import retry_while
from . import devices, kernel, routing
from .config import Unfit, Wanted
from .devices import Link, Links

_PASSES = 3  # a new master flushes a bridge's IPv6 addresses, and a new port changes its MTU
_VNI_SECONDS = 60
_REREAD_ROUTES_SECONDS = 60


@dataclass(frozen=True)
class Target:
    network: NodeNetwork
    links: dict[str, Link]
    frr: Tree
    adopted: list[Link]


def supports_vrf(machine: Machine) -> bool:
    if machine.path("/sys/module/vrf").exists() or machine.path("/proc/sys/net/vrf").exists():
        return True
    modules = Path("/lib/modules") / os.uname().release
    return any("/vrf.ko" in machine.text(modules / name) for name in ("modules.dep", "modules.builtin"))


def target_of(machine: Machine, wanted: Wanted, present: Links, restoring: bool = False) -> Target:
    """The preflight: raises `Unfit` if this host cannot take the config."""
    network = wanted.network
    if (network.tables or any(vrf.vni for vrf in network.vrfs)) and not supports_vrf(machine):
        raise Unfit(
            f"The config has VRFs or routing tables, but the kernel {os.uname().release} has no VRF support "
            "(CONFIG_NET_VRF). Install the module vrf; on Ubuntu it is in linux-modules-extra."
        )
    links, vtep = {}, ""
    if devices.needs_underlay(wanted):
        try:
            underlay = devices.find_underlay(wanted.underlay, present)
        except Unfit:
            in_use = devices.underlay_in_use(wanted.underlay, present)
            if not restoring or not in_use:
                raise
            underlay = in_use
        links, vtep = devices.wanted_links(wanted, underlay, present), underlay.address
    adopted = [present[name] for name in devices.foreign_in_the_way(links, present, wanted.adopt)]
    return Target(network, links, routing.build(network, vtep, parts.read(machine, parts.BASE)), adopted)


def warnings(machine: Machine, network: NodeNetwork) -> list[str]:
    found = routing.warnings(network, parts.read(machine, parts.BASE))
    versions = {gateway.version for net in network.layer2 for gateway in net.anycast_gateways}
    versions |= {prefixes.cidr.version for vrf in network.vrfs for prefixes in vrf.filtered}
    for version, setting in ((4, "net/ipv4/ip_forward"), (6, "net/ipv6/conf/all/forwarding")):
        if version in versions and machine.text(f"/proc/sys/{setting}").strip() != "1":
            found.append(f"the host does not route IPv{version}: set the sysctl {setting.replace('/', '.')} to 1")
    return found


def _uses_frr(machine: Machine, target: Target) -> bool:
    return bool(target.frr or parts.read(machine, parts.AGENT))


def require_frr(machine: Machine, target: Target) -> None:
    if not _uses_frr(machine, target):
        return
    if not machine.path(parts.BASE).exists():
        raise Unfit("FRR has no base configuration. Set frr_asn and run the role nodesmith.kube.frr on this host.")
    if not vtysh.service(machine).active:
        raise Unfit("frr.service is not running; start it, and see `journalctl -u frr`.")


def _vni_problems(machine: Machine, network: NodeNetwork) -> list[str]:
    wanted = {**{net.vni: "L2" for net in network.layer2}, **{vrf.vni: "L3" for vrf in network.vrfs if vrf.vni}}
    shown = vtysh.vnis(machine) if wanted else {}
    return [
        f"VNI {vni} is {shown.get(vni, 'unknown')} to FRR, not {kind}"
        for vni, kind in wanted.items()
        if shown.get(vni) != kind
    ]


class Reconciler:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._tables: dict[int, int] = {}  # by index of each bridge whose neighbours are advertised
        self._bridges: set[int] = set()
        self._routes: set[kernel.HostRoute] | None = None
        self._routes_read = 0.0

    def inspect(self, wanted: Wanted) -> tuple[Target, list[str]]:
        """What would change."""
        with kernel.connect() as netlink:
            present = netlink.links()
        target = target_of(self._machine, wanted, present)
        changes = devices.steps(target.links, present).describe()
        if _uses_frr(self._machine, target):
            if not self._machine.path(parts.BASE).exists() or not vtysh.service(self._machine).active:
                return target, [*changes, "configure FRR, which is not running"]
            changes += parts.agent_changes(self._machine, target.frr)
        return target, changes or _vni_problems(self._machine, target.network)

    def apply(self, target: Target) -> None:
        self._reconcile(target, restoring=False)

    def restore(self, wanted: Wanted, disown: list[str]) -> None:
        """Like `apply`, but the devices are put right even if FRR is down."""
        with kernel.connect() as netlink:
            netlink.disown(disown)
            present = netlink.links()
            try:
                target = target_of(self._machine, wanted, present, restoring=True)
            except Failure:
                # The host no longer fits the good config. What the bad one added must still go.
                netlink.delete(devices.surplus(wanted.network, present))
                raise
        self._reconcile(target, restoring=True)

    def _reconcile(self, target: Target, restoring: bool) -> None:
        # FRR comes between deleting and creating: it takes a tunnel whose VNI no VRF claims for a layer-2 one.
        with kernel.connect() as netlink:
            netlink.delete(devices.steps(target.links, netlink.links()).delete)
            try:
                if _uses_frr(self._machine, target):
                    parts.load_agent(self._machine, target.frr)
            except Failure:
                if restoring:
                    self._settle(netlink, target)
                raise
            self._settle(netlink, target)
        problems = retry_while(_VNI_SECONDS, lambda: _vni_problems(self._machine, target.network), longest_pause=1)
        if problems:
            raise Failure(f"After {_VNI_SECONDS} s {listing(problems, 5)}")

    def _settle(self, netlink: kernel.Kernel, target: Target) -> None:
        for passes_left in range(_PASSES, -1, -1):
            present = netlink.links()
            steps = devices.steps(target.links, present)
            if not steps.delete and not steps.edits:
                break
            if not passes_left:
                raise Failure(f"These devices do not keep their settings: {listing(steps.describe(), 5)}")
            netlink.delete(steps.delete)
            for edit in steps.edits:
                netlink.edit(edit)
        bridges = {net: present[f"l2.{net.id}"] for net in target.network.layer2}
        self._bridges = {netlink.indexes[bridge.name] for bridge in bridges.values()}
        self._tables = {
            netlink.indexes[bridge.name]: (bridge.master and present[bridge.master].table) or NEIGHBOUR_TABLE
            for net, bridge in bridges.items()
            if net.advertise_neighbors
        }
        if self._tables:
            self._routes = None
        self.advertise_neighbours()

    def advertise_neighbours(self) -> None:
        """Keep a host route for each local neighbour. Reading all routes is slow, so they are remembered."""
        if not self._bridges or (not self._tables and self._routes == set()):
            return
        with kernel.connect() as netlink:
            routes, self._routes = self._routes, None
            if routes is None or time.monotonic() > self._routes_read + _REREAD_ROUTES_SECONDS:
                routes, self._routes_read = netlink.host_routes(self._bridges), time.monotonic()
            wanted = netlink.neighbours(self._tables)
            for command, changed in (("del", routes - wanted), ("add", wanted - routes)):
                for route in changed:
                    netlink.change_route(command, route)
            self._routes = wanted
