"""One node's network, as typed values. Only `validate` and `maps` build them, so their text is safe in a config file.

The host agent ships this file, `values`, `validate` and `maps`: they use the standard library alone.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Interface, IPv4Network, IPv6Interface, IPv6Network

VRF_TABLES = range(50, 80)
NEIGHBOUR_TABLE = 130
DEFAULT_VRF_MTU = 9000


@dataclass(frozen=True)
class Prefixes:
    cidr: IPv4Network | IPv6Network
    ge: int | None = None
    le: int | None = None

    def __str__(self) -> str:
        """Describe the range, in the same words for any two that match the same routes."""
        least = self.ge or self.cidr.prefixlen
        if self.le is not None:
            most = self.le
        elif self.ge is None:
            most = least
        else:
            most = self.cidr.max_prefixlen
        if most > self.cidr.prefixlen:
            return f"{self.cidr} of the lengths {least} to {most}"
        return str(self.cidr)


@dataclass(frozen=True)
class PrefixItem:
    prefixes: Prefixes
    action: str
    seq: int


@dataclass(frozen=True)
class RoutePolicy:
    """What one VRFRouteConfiguration adds to its VRF."""

    seq: int
    imports: tuple[PrefixItem, ...] = ()
    exports: tuple[PrefixItem, ...] = ()
    aggregates: tuple[IPv4Network | IPv6Network, ...] = ()
    community: str | None = None


@dataclass(frozen=True)
class Rule:
    """In a filter, the first that matches a route decides."""

    action: str
    prefixes: Prefixes | None = None  # None: every route
    community: str = ""


@dataclass(frozen=True)
class FabricRouting:
    """What today's dialect has in place of policies."""

    to_cluster: tuple[Rule, ...]
    from_cluster: tuple[Rule, ...]
    to_fabric: tuple[Rule, ...]
    export_targets: tuple[str, ...]
    blackholes: tuple[IPv4Network | IPv6Network, ...]


@dataclass(frozen=True)
class Vrf:
    name: str
    vni: int | None  # None: the VRF is pre-provisioned and gets only policy
    route_targets: tuple[str, ...] = ()
    mtu: int = DEFAULT_VRF_MTU
    policies: tuple[RoutePolicy, ...] = ()  # by seq
    management: bool = False
    routing: FabricRouting | None = None  # with it, route_targets are only imported

    @property
    def filtered(self) -> list[Prefixes]:
        rules = (*self.routing.to_cluster, *self.routing.from_cluster, *self.routing.to_fabric) if self.routing else ()
        items = [item.prefixes for policy in self.policies for item in policy.imports + policy.exports]
        return items + [rule.prefixes for rule in rules if rule.prefixes]


@dataclass(frozen=True)
class Layer2:
    id: int
    vni: int
    mtu: int
    anycast_mac: str | None = None  # lower case
    anycast_gateways: tuple[IPv4Interface | IPv6Interface, ...] = ()
    advertise_neighbors: bool = False
    create_macvlan_interface: bool = False
    neigh_suppression: bool | None = None  # unset differs from false
    vrf: str | None = None
    route_targets: tuple[str, ...] = ()  # by default FRR derives them


@dataclass(frozen=True)
class NodeNetwork:
    layer2: tuple[Layer2, ...] = ()  # by id
    vrfs: tuple[Vrf, ...] = ()  # by VNI, the pre-provisioned ones first
    tables: tuple[int, ...] = ()  # ascending


@dataclass(frozen=True)
class VrfIdentity:
    vni: int
    route_targets: tuple[str, ...] = ()


@dataclass(frozen=True)
class Settings:
    """What the fabric's owner decides and the resources refer to by name."""

    vrfs: Mapping[str, VrfIdentity] = field(default_factory=dict)
    preprovisioned: tuple[str, ...] = ()  # the first is the management VRF
