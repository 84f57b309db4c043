"""Devices, neighbours and routes over netlink."""

from __future__ import annotations

import errno
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from ipaddress import ip_address, ip_interface
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import Failure
from .devices import ELSEWHERE, GROUP, SYSCTLS, Edit, Link, Port, Tunnel

ROUTE_PROTOCOL = 125
_DOOMED = GROUP + 1
_SYSCTL = Path("/proc/sys/net")
_IFF_UP = 0x1
_IFA_F_NODAD = 0x2
_NTF_EXT_LEARNED = 0x10
_NUD_USABLE = 0x02 | 0x04 | 0x08 | 0x10 | 0x80  # reachable, stale, delay, probe, permanent
_RT_SCOPE_LINK = 253


class HostRoute(NamedTuple):
    address: str
    device: int
    table: int


@contextmanager
def connect() -> Iterator[Kernel]:
    # Imported late: the modules ship this file to hosts that do not have the package yet.
    from pyroute2 import IPRoute, NetlinkError

    with IPRoute() as socket:
        yield Kernel(socket, NetlinkError)


class Kernel:
    def __init__(self, socket: Any, error: type[Exception]) -> None:
        self._socket = socket
        self._error = error
        self.indexes: dict[str, int] = {}

    @contextmanager
    def _doing(self, what: str, *harmless: int) -> Iterator[None]:
        try:
            yield
        except (self._error, OSError) as error:
            if error.args[0] not in harmless:
                raise Failure(f"The kernel refused to {what}: {error.args[-1]}") from None

    def links(self) -> dict[str, Link]:
        with self._doing("list devices"):
            messages = list(self._socket.get_links())
            addresses = defaultdict(set)
            for message in self._socket.get_addr():
                address = ip_interface(
                    f"{message.get_attr('IFA_LOCAL') or message.get_attr('IFA_ADDRESS')}/{message['prefixlen']}"
                )
                # Only the gateways, which are ours, skip duplicate detection.
                if address.version == 4 or not address.is_link_local or message["flags"] & _IFA_F_NODAD:
                    addresses[message["index"]].add(str(address))
        names = {message["index"]: message.get_attr("IFLA_IFNAME") for message in messages}
        self.indexes = {name: index for index, name in names.items()}
        return {names[m["index"]]: _link(m, names, frozenset(addresses[m["index"]])) for m in messages}

    def delete(self, names: list[str]) -> None:
        """As one group: the kernel waits for tens of milliseconds after each request that deletes."""
        for name in names:
            with self._doing(f"delete {name}", errno.ENODEV):
                self._socket.link("set", index=self.indexes.pop(name), group=_DOOMED)
        if names:
            with self._doing("delete devices", errno.ENODEV):
                self._socket.link("del", index=0, group=_DOOMED)

    def disown(self, names: Iterable[str]) -> None:
        for name in names:
            with self._doing(f"release {name}", errno.ENODEV):
                self._socket.link("set", index=0, ifname=name, group=0)

    def edit(self, edit: Edit) -> None:
        link = edit.link
        if link.name not in self.indexes:  # the second end of a veth pair is there already
            with self._doing(f"create the {link.kind} device {link.name}"):
                self._create(link)
        for key in edit.fields:
            with self._doing(f"set {key} of {link.name}"):
                self._set(key, link, edit.before)

    def _create(self, link: Link) -> None:
        details: dict[str, Any] = {}
        if link.tunnel:
            details = {
                "vxlan_id": link.tunnel.vni,
                "vxlan_local": link.tunnel.local,
                "vxlan_link": self.indexes[link.tunnel.parent],
                "vxlan_port": link.tunnel.port,
                "vxlan_learning": int(link.tunnel.learning),
            }
        elif link.table:
            details = {"vrf_table": link.table}
        elif link.peer:
            details = {"peer": {"ifname": link.peer, "group": GROUP}}
        # Given a MAC address now, a device is not given another by udev a moment later.
        self._socket.link("add", ifname=link.name, kind=link.kind, IFLA_GROUP=GROUP, address=link.mac, **details)
        for name in filter(None, (link.name, link.peer)):
            self.indexes[name] = self._socket.link("get", ifname=name)[0]["index"]

    def _set(self, key: str, link: Link, before: Link | None) -> None:
        index = self.indexes[link.name]
        if key == "sysctls":
            for path, value in link.sysctls.items():
                with suppress(FileNotFoundError):
                    (_SYSCTL / path.format(link.name)).write_text(value)
        elif key == "port" and link.port:
            learning, hairpin, suppression = map(int, link.port)
            self._socket.brport("set", index=index, learning=learning, mode=hairpin, neigh_suppress=suppression)
        elif key == "addresses":
            old, new = (before and before.addresses) or frozenset(), link.addresses or frozenset()
            for command, texts in (("del", old - new), ("replace", new - old)):
                for address in map(ip_interface, sorted(texts)):
                    # Every node has the same gateway address, and a secondary one goes with its primary.
                    flags = _IFA_F_NODAD if address.version == 6 else 0
                    with self._doing(f"change the address {address} of {link.name}", errno.EADDRNOTAVAIL):
                        length = address.network.prefixlen
                        self._socket.addr(command, index=index, address=str(address.ip), prefixlen=length, flags=flags)
        elif before or key not in ("owned", "mac"):
            settings: dict[str, dict[str, Any]] = {
                "owned": {"group": GROUP},
                "mac": {"address": link.mac},
                "mtu": {"mtu": link.mtu},
                "master": {"master": self.indexes[link.master] if link.master else 0},
                "up": {"state": "up"},
            }
            self._socket.link("set", index=index, **settings[key])

    def neighbours(self, tables: Mapping[int, int]) -> set[HostRoute]:
        """Return a route for each neighbour that is on this node. `tables` has the table for each bridge's index."""
        routes = set()
        with self._doing("list neighbours"):
            for message in self._socket.get_neighbours():
                bridge = message["ifindex"]
                if bridge not in tables or not message["state"] & _NUD_USABLE or message["flags"] & _NTF_EXT_LEARNED:
                    continue
                address = ip_address(message.get_attr("NDA_DST"))
                if not address.is_link_local:
                    routes.add(HostRoute(str(address), bridge, tables[bridge]))
        return routes

    def host_routes(self, devices: set[int]) -> set[HostRoute]:
        with self._doing("list routes"):
            return {
                HostRoute(str(ip_address(m.get_attr("RTA_DST"))), m.get_attr("RTA_OIF"), m.get_attr("RTA_TABLE"))
                for m in self._socket.get_routes()
                if m["proto"] == ROUTE_PROTOCOL and m.get_attr("RTA_OIF") in devices and m.get_attr("RTA_DST")
            }

    def change_route(self, command: str, route: HostRoute) -> None:
        address = ip_address(route.address)
        with self._doing(f"{command} the route to {address}", errno.ESRCH, errno.ENODEV, errno.EEXIST):
            self._socket.route(
                command,
                dst=f"{address}/{address.max_prefixlen}",
                oif=route.device,
                table=route.table,
                proto=ROUTE_PROTOCOL,
                scope=_RT_SCOPE_LINK if address.version == 4 else 0,
            )


def _link(message: Any, names: Mapping[int, str], addresses: frozenset[str]) -> Link:
    name = names[message["index"]]
    info = message.get_attr("IFLA_LINKINFO")
    kind = (info and info.get_attr("IFLA_INFO_KIND")) or "device"
    data = info.get_attr("IFLA_INFO_DATA") if kind in ("vxlan", "vrf") else None
    owned = message.get_attr("IFLA_GROUP") in (GROUP, _DOOMED)
    tunnel = table = peer = port = None
    if data and kind == "vxlan":
        vni, local, parent, udp, learning = (
            data.get_attr(f"IFLA_VXLAN_{key}") for key in ("ID", "LOCAL", "LINK", "PORT", "LEARNING")
        )
        tunnel = Tunnel(vni, local, names.get(parent, ""), udp, bool(learning))
        if info.get_attr("IFLA_INFO_SLAVE_KIND") == "bridge":
            flags = info.get_attr("IFLA_INFO_SLAVE_DATA")
            port = Port(*(bool(flags.get_attr(f"IFLA_BRPORT_{key}")) for key in ("LEARNING", "MODE", "NEIGH_SUPPRESS")))
    elif data:
        table = data.get_attr("IFLA_VRF_TABLE")
    elif kind == "veth":
        here = message.get_attr("IFLA_LINK_NETNSID") is None
        peer = names.get(message.get_attr("IFLA_LINK")) if here else ELSEWHERE
    return Link(
        name,
        kind,
        tunnel,
        table,
        peer,
        owned=owned,
        sysctls=dict(_sysctls(name)) if owned else {},
        mac=message.get_attr("IFLA_ADDRESS"),
        mtu=message.get_attr("IFLA_MTU"),
        master=names.get(message.get_attr("IFLA_MASTER"), ""),
        port=port,
        addresses=addresses,
        up=bool(message["flags"] & _IFF_UP),
    )


def _sysctls(name: str) -> Iterator[tuple[str, str]]:
    for path in SYSCTLS:
        with suppress(FileNotFoundError):
            yield path, (_SYSCTL / path.format(name)).read_text().strip()
