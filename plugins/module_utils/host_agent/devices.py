"""Which kernel devices a config needs, and the steps from those that exist. No I/O."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from ipaddress import IPv4Address, ip_interface
from typing import NamedTuple

from ..errors import listing
from ..network.model import VRF_TABLES, Layer2, NodeNetwork, Vrf
from .config import Unfit, Wanted

# The device group that marks ours. Unlike an alias it is set by the request that creates the device.
GROUP = 0x6E736D00
VXLAN_PORT = 4789
ELSEWHERE = "(another namespace)"
_VXLAN_OVERHEAD = 50
_VRF_MTU = 9000

_NO_LINK_LOCAL = {"ipv6/conf/{}/addr_gen_mode": "1"}
_GATEWAY = {
    **_NO_LINK_LOCAL,
    "ipv4/conf/{}/arp_accept": "1",
    "ipv4/neigh/{}/base_reachable_time_ms": "30000",
    "ipv6/neigh/{}/base_reachable_time_ms": "30000",
}
SYSCTLS = tuple(_GATEWAY)


class Tunnel(NamedTuple):
    vni: int
    local: str
    parent: str
    port: int = VXLAN_PORT
    learning: bool = False


class Port(NamedTuple):
    learning: bool
    hairpin: bool
    neigh_suppress: bool


@dataclass(frozen=True)
class Link:
    """A device as it is or as it should be. In a wanted one, None means that the value is left alone."""

    name: str
    kind: str
    # These cannot be changed on a live device.
    tunnel: Tunnel | None = None
    table: int | None = None
    peer: str | None = None

    owned: bool = True
    sysctls: Mapping[str, str] = field(default_factory=dict)  # by path under /proc/sys/net
    mac: str | None = None
    mtu: int | None = None
    master: str | None = None  # "" for none
    port: Port | None = None
    addresses: frozenset[str] | None = None  # without the link-local ones that the kernel makes
    up: bool = True


Links = Mapping[str, Link]


class Underlay(NamedTuple):
    name: str
    address: str
    max_mtu: int

    @property
    def mac(self) -> str:
        return "02:54:" + IPv4Address(self.address).packed.hex(":")


def find_underlay(name: str, present: Links) -> Underlay:
    link = present.get(name)
    if link is None or link.owned:
        raise Unfit(
            f"The underlay device {name} {'belongs to the agent' if link else 'does not exist'}. Set "
            "host_agent_underlay_interface to the device that holds this node's VTEP address."
        )
    addresses = sorted(str(found.ip) for found in map(ip_interface, link.addresses or ()) if found.version == 4)
    addresses = [address for address in addresses if not IPv4Address(address).is_loopback]
    if len(addresses) != 1:
        raise Unfit(
            f"The underlay device {name} must hold exactly one IPv4 address, the VTEP; it has "
            f"{listing(addresses) or 'none'}. Correct it, or set host_agent_underlay_interface."
        )
    return Underlay(name, addresses[0], (link.mtu or 0) - _VXLAN_OVERHEAD)


def underlay_in_use(name: str, present: Links) -> Underlay | None:
    """What our tunnels were built on. A restore uses it when the device has lost or gained an address."""
    for link in present.values():
        if link.owned and link.tunnel and link.tunnel.parent == name:
            return Underlay(name, link.tunnel.local, (present[name].mtu or 0) - _VXLAN_OVERHEAD)
    return None


def needs_underlay(wanted: Wanted) -> bool:
    network = wanted.network
    return bool(network.layer2 or network.tables or any(vrf.vni for vrf in network.vrfs))


def surplus(network: NodeNetwork, present: Links) -> list[str]:
    """Our devices that the network has no use for. Unlike `wanted_links` this cannot fail."""
    names = {f"taas.{table}" for table in network.tables}
    names |= {f"{prefix}.{vrf.name}" for vrf in network.vrfs if vrf.vni for prefix in ("vr", "br", "vx", "vd", "dv")}
    for net in network.layer2:
        names |= {f"vx.{net.vni}", f"l2.{net.id}"}
        names |= {f"l2v.{net.id}", f"vlan.{net.id}"} if net.create_macvlan_interface else set()
    return [name for name, link in present.items() if link.owned and name not in names]


def wanted_links(wanted: Wanted, underlay: Underlay, present: Links) -> dict[str, Link]:
    """Return the links that the host should have, each master before its ports."""
    network = wanted.network
    links = [Link(f"taas.{table}", "vrf", table=table, sysctls=_NO_LINK_LOCAL) for table in network.tables]
    built = [vrf for vrf in network.vrfs if vrf.vni]
    tables = _vrf_tables(built, present)
    for vrf in built:
        links += _vrf_links(vrf, tables[vrf.name], underlay)
    for net in network.layer2:
        if net.vrf is None:
            master = ""
        elif net.vrf in tables:
            master = f"vr.{net.vrf}"
        else:
            master = _provisioned(net, present)
        links += _layer2_links(net, master, underlay, wanted.neigh_suppression)
    return {link.name: link for link in links}


def _vrf_tables(vrfs: list[Vrf], present: Links) -> dict[str, int]:
    """A VRF keeps its table; a new one gets the lowest that is free."""
    existing = {vrf.name: present[f"vr.{vrf.name}"].table for vrf in vrfs if f"vr.{vrf.name}" in present}
    tables = {name: table for name, table in existing.items() if table}
    taken = {*tables.values(), *(link.table for link in present.values() if not link.owned)}
    free = [table for table in reversed(VRF_TABLES) if table not in taken]
    for vrf in vrfs:
        if vrf.name not in tables:
            if not free:
                raise Unfit(f"No routing table from {VRF_TABLES[0]} to {VRF_TABLES[-1]} is free for VRF {vrf.name}")
            tables[vrf.name] = free.pop()
    return tables


def _provisioned(net: Layer2, present: Links) -> str:
    for name in (f"vr.{net.vrf}", str(net.vrf)):
        if name in present and present[name].kind == "vrf" and not present[name].owned:
            return name
    raise Unfit(
        f"Layer-2 network {net.id} names the pre-provisioned VRF {net.vrf}, but this host has no VRF device "
        f"{net.vrf} or vr.{net.vrf}. Create it, or correct the name."
    )


def _vxlan(name: str, vni: int, bridge: Link, underlay: Underlay, port: Port) -> Link:
    tunnel = Tunnel(vni, underlay.address, underlay.name)
    return Link(
        name, "vxlan", tunnel, sysctls=_NO_LINK_LOCAL, mac=underlay.mac, mtu=bridge.mtu, master=bridge.name, port=port
    )


def _vrf_links(vrf: Vrf, table: int, underlay: Underlay) -> Iterator[Link]:
    device, inside, outside = (f"{prefix}.{vrf.name}" for prefix in ("vr", "vd", "dv"))
    mtu = min(_VRF_MTU, underlay.max_mtu)
    bridge = Link(f"br.{vrf.name}", "bridge", sysctls=_NO_LINK_LOCAL, mac=underlay.mac, mtu=mtu, master=device)
    yield Link(device, "vrf", table=table, sysctls=_NO_LINK_LOCAL)
    yield bridge
    yield _vxlan(f"vx.{vrf.name}", vrf.vni or 0, bridge, underlay, Port(False, True, False))
    yield Link(inside, "veth", peer=outside, mtu=vrf.mtu, master=device)
    yield Link(outside, "veth", peer=inside, mtu=vrf.mtu, master="")


def _layer2_links(net: Layer2, master: str, underlay: Underlay, suppress_by_default: bool) -> Iterator[Link]:
    if net.mtu > underlay.max_mtu:
        raise Unfit(
            f"Layer-2 network {net.id} has mtu {net.mtu}, but VXLAN over {underlay.name} carries at most "
            f"{underlay.max_mtu}. Lower the mtu, or raise that device's MTU to {net.mtu + _VXLAN_OVERHEAD}."
        )
    bridge = Link(
        f"l2.{net.id}",
        "bridge",
        sysctls=_GATEWAY,
        mac=net.anycast_mac or underlay.mac,
        mtu=net.mtu,
        master=master,
        addresses=frozenset(map(str, net.anycast_gateways)),
    )
    suppress = net.neigh_suppression
    if suppress is None:
        suppress = suppress_by_default and bool(net.anycast_gateways)
    yield bridge
    yield _vxlan(f"vx.{net.vni}", net.vni, bridge, underlay, Port(False, False, suppress))
    if net.create_macvlan_interface:
        inside, outside = f"l2v.{net.id}", f"vlan.{net.id}"
        yield Link(inside, "veth", peer=outside, sysctls=_NO_LINK_LOCAL, mtu=net.mtu, master=bridge.name)
        yield Link(outside, "veth", peer=inside, sysctls=_NO_LINK_LOCAL, mtu=net.mtu)


def foreign_in_the_way(links: Links, present: Links, adopt: bool) -> list[str]:
    """The names of the devices to adopt. Raises if one may not be, or if another holds a wanted VNI or table."""
    foreign = [link for link in present.values() if not link.owned]
    in_the_way = [link.name for link in foreign if link.name in links]
    if in_the_way and not adopt:
        raise Unfit(
            f"The agent did not create the devices {listing(in_the_way)}, whose names the config needs. "
            "Remove them, or set host_agent_adopt: true."
        )
    users = {_resource(link): link.name for link in links.values()}
    for link in foreign:
        resource = _resource(link)
        if link.name in links and _identity(link) != _identity(links[link.name]):
            raise Unfit(f"{link.name} cannot be adopted: its type, VNI, VTEP, table or peer differs. Remove it.")
        if link.name not in links and resource and resource in users:
            raise Unfit(f"{users[resource]} needs {resource}, which the device {link.name} has. Change one of them.")
    return in_the_way


def _resource(link: Link) -> str | None:
    if link.tunnel and link.tunnel.port == VXLAN_PORT:
        return f"VNI {link.tunnel.vni}"
    return f"table {link.table}" if link.table else None


def _identity(link: Link) -> object:
    return link.kind, link.tunnel, link.table, link.peer


@dataclass(frozen=True)
class Edit:
    link: Link
    before: Link | None  # None: create it
    fields: tuple[str, ...]

    def __str__(self) -> str:
        if self.before is None:
            return f"+ {self.link.kind} {self.link.name}"
        return f"~ {self.link.kind} {self.link.name}: {', '.join(self.fields)}"


@dataclass(frozen=True)
class Steps:
    delete: list[str]
    edits: list[Edit]

    def describe(self) -> list[str]:
        return [*(f"- device {name}" for name in self.delete), *map(str, self.edits)]


_EDITABLE = ("owned", "sysctls", "mac", "mtu", "master", "port", "addresses", "up")


def steps(wanted: Links, present: Links) -> Steps:
    links = dict(wanted)
    for link in wanted.values():
        # A CNI plugin may have moved vlan.<id> into a pod. Rebuilding the pair would cut that pod off.
        if link.name.startswith("l2v.") and link.name in present and present[link.name].peer == ELSEWHERE:
            del links[str(link.peer)]
            links[link.name] = replace(link, peer=ELSEWHERE)
    delete = [name for name, link in present.items() if link.owned and _must_go(link, links, present)]
    gone = set(delete)
    edits = []
    for name, link in links.items():
        before = None if name in gone else present.get(name)
        fields = tuple(key for key in _EDITABLE if _differs(key, link, before, gone))
        if fields:
            edits.append(Edit(link, before, fields))
    return Steps(delete, edits)


def _must_go(link: Link, links: Links, present: Links) -> bool:
    if link.name not in links or _identity(link) != _identity(links[link.name]):
        return True
    # zebra reads a VNI's bridge, MAC and VRF when the tunnel joins the bridge.
    bridge = links[link.name].master or ""
    if link.tunnel and link.master and bridge in present:
        old, new = present[bridge], links[bridge]
        return (link.master, old.mac, old.master) != (bridge, new.mac, new.master)
    return bool(link.tunnel and link.master)


def _differs(key: str, link: Link, before: Link | None, gone: set[str]) -> bool:
    value = getattr(link, key)
    if value is None or before is None:
        return value is not None
    if key == "sysctls":
        # Those for IPv6 do not exist where it is off, or below its least MTU.
        return any(before.sysctls.get(path, setting) != setting for path, setting in value.items())
    return bool(value != getattr(before, key)) or (key in ("master", "port") and before.master in gone)
