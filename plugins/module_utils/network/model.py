"""One node's network, as typed values. Only `validate` builds them, so their text is safe in a config file.

The host agent ships this file, `values` and `validate`: they use the standard library alone.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Interface, IPv4Network, IPv6Interface, IPv6Network

VRF_TABLES = range(50, 80)
NEIGHBOUR_TABLE = 130
DEFAULT_VRF_MTU = 9000


@dataclass(frozen=True)
class PrefixItem:
    cidr: IPv4Network | IPv6Network
    action: str
    seq: int
    ge: int | None = None
    le: int | None = None


@dataclass(frozen=True)
class RoutePolicy:
    """What one VRFRouteConfiguration adds to its VRF."""

    seq: int
    imports: tuple[PrefixItem, ...] = ()
    exports: tuple[PrefixItem, ...] = ()
    aggregates: tuple[IPv4Network | IPv6Network, ...] = ()
    community: str | None = None


@dataclass(frozen=True)
class Vrf:
    name: str
    vni: int | None  # None: the VRF is pre-provisioned and gets only policy
    route_targets: tuple[str, ...] = ()
    mtu: int = DEFAULT_VRF_MTU
    policies: tuple[RoutePolicy, ...] = ()  # by seq
    management: bool = False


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
