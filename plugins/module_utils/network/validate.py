"""Turn a node's spec and the fabric's settings into the model, or say which entry is wrong.

The plan and the host agent both call this, so the agent refuses nothing that a plan accepted.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from ipaddress import IPv4Interface, IPv6Interface
from typing import Any

from ..errors import listing
from ..host import values
from ..host.values import MAX_VNI, UINT32, Invalid, refuse
from .model import (
    DEFAULT_VRF_MTU,
    NEIGHBOUR_TABLE,
    VRF_TABLES,
    Layer2,
    NodeNetwork,
    Prefixes,
    PrefixItem,
    RoutePolicy,
    Settings,
    Vrf,
    VrfIdentity,
)

LISTS = ("layer2", "vrf", "routingTable")
MAX_LAYER2 = 4096
_KERNEL_TABLES = (253, 254, 255)
_IPV6_MIN_MTU = 1280
_LAST_SEQ = 65534

# An entry of one of the lists, and what to call it in a message.
Entries = Mapping[str, Sequence[tuple[Any, str]]]


def parse_settings(data: object) -> Settings:
    """Read upstream's settings keys. A name in more than one resolves as vrfConfig, vnimap, skipVRFConfig."""
    given = values.mapping({} if data is None else data, "settings")
    vrfs = {}
    for name, vni in values.mapping(given.get("vnimap") or {}, "vnimap").items():
        vrfs[values.vrf_name(name, "a key of vnimap")] = VrfIdentity(values.integer(vni, f"vnimap.{name}", 1, MAX_VNI))
    for name, entry in values.mapping(given.get("vrfConfig") or {}, "the settings of the VRFs").items():
        where = f"the settings of VRF {values.vrf_name(name, 'a VRF name in the settings')}"
        _only(values.mapping(entry, where), ("vni", "rt"), where)
        vrfs[str(name)] = VrfIdentity(
            values.integer(entry.get("vni"), f"{where}: vni", 1, MAX_VNI),
            values.route_targets(entry.get("rt"), f"{where}: rt"),
        )
    skipped = values.items(given.get("skipVRFConfig"), "pre-provisioned VRFs")
    return Settings(vrfs, tuple(values.vrf_name(*entry) for entry in skipped))


def parse_node(spec: object, settings: Settings) -> NodeNetwork:
    """The spec of a NodeConfig, or of a NodeNetworkConfig with the same three lists."""
    return parse_entries(entries_of(spec), settings)


def entries_of(spec: object) -> Entries:
    given = values.mapping(spec, "spec")
    # Read as "no networks", a spec of another shape would remove them all.
    _only(given, (*LISTS, "revision"), "spec")
    return {key: values.items(given.get(key), f"spec.{key}") for key in LISTS}


def parse_entries(entries: Entries, settings: Settings) -> NodeNetwork:
    layer2, policies, tables = check_entries(entries)
    vrfs = [_resolve(name, parts, settings) for name, parts in policies.items()]
    return assemble(layer2, vrfs, tables, settings, "no VRFRouteConfiguration declares")


def assemble(
    layer2: Sequence[tuple[Layer2, str]], vrfs: Sequence[Vrf], tables: Sequence[int], settings: Settings, lacks: str
) -> NodeNetwork:
    """`lacks` says where a VRF is missing."""
    built = [vrf for vrf in vrfs if vrf.vni is not None]
    if len(built) > len(VRF_TABLES):
        raise Invalid(f"the config has {len(built)} VRFs; a node has room for {len(VRF_TABLES)}")
    _distinct("VNI", [*((n.vni, at) for n, at in layer2), *((v.vni, f"VRF {v.name}") for v in built)])
    _distinct(
        "device", [*((f"vx.{n.vni}", at) for n, at in layer2), *((f"vx.{v.name}", f"VRF {v.name}") for v in built)]
    )
    known = {None, *(vrf.name for vrf in vrfs), *settings.preprovisioned}
    for net, where in layer2:
        if net.vrf not in known:
            raise Invalid(f"{where} names the VRF {net.vrf}, which {lacks}; add one or correct the name")
    return NodeNetwork(
        tuple(sorted((net for net, _where in layer2), key=lambda net: net.id)),
        tuple(sorted(vrfs, key=lambda vrf: (vrf.vni or 0, vrf.name))),
        tuple(sorted(tables)),
    )


def check_entries(
    entries: Entries,
) -> tuple[list[tuple[Layer2, str]], dict[str, list[tuple[RoutePolicy, int, str]]], list[int]]:
    """Everything that can be checked without the settings."""
    if len(entries["layer2"]) > MAX_LAYER2:
        raise Invalid(f"the config has {len(entries['layer2'])} layer-2 networks; the limit is {MAX_LAYER2}")
    layer2 = [(parse_layer2(entry, where), where) for entry, where in entries["layer2"]]
    check_layer2(layer2)
    policies: dict[str, list[tuple[RoutePolicy, int, str]]] = {}
    for entry, where in entries["vrf"]:
        name, policy, mtu = parse_vrf_route(entry, where)
        policies.setdefault(name, []).append((policy, mtu, where))
    for name, parts in policies.items():
        _distinct(f"VRF {name} and seq", ((policy.seq, where) for policy, _mtu, where in parts))
    tables = [(parse_table(entry, where), where) for entry, where in entries["routingTable"]]
    _distinct("tableId", tables)
    return layer2, policies, [table for table, _where in tables]


def check_layer2(layer2: Sequence[tuple[Layer2, str]]) -> None:
    _distinct("id", ((net.id, where) for net, where in layer2))
    _distinct("VNI", ((net.vni, where) for net, where in layer2))


def gateways(value: object, where: str) -> tuple[IPv4Interface | IPv6Interface, ...]:
    found = [(values.interface(item, at), at) for item, at in values.items(value, where)]
    _distinct("address", ((gateway.ip, at) for gateway, at in found))
    return tuple(gateway for gateway, _at in found)


def parse_layer2(entry: object, where: str) -> Layer2:
    spec = values.mapping(entry, where)
    net = Layer2(
        # Ten digits fit into the name vlan.<id>.
        id=values.integer(spec.get("id"), f"{where}.id", 0, UINT32),
        vni=values.integer(spec.get("vni"), f"{where}.vni", 1, MAX_VNI),
        mtu=values.integer(spec.get("mtu"), f"{where}.mtu", 1000, 9000),
        anycast_mac=values.mac(spec["anycastMac"], f"{where}.anycastMac") if _set(spec, "anycastMac") else None,
        anycast_gateways=gateways(spec.get("anycastGateways"), f"{where}.anycastGateways"),
        advertise_neighbors=bool(values.flag(spec.get("advertiseNeighbors"), f"{where}.advertiseNeighbors")),
        create_macvlan_interface=bool(
            values.flag(spec.get("createMacVLANInterface"), f"{where}.createMacVLANInterface")
        ),
        neigh_suppression=values.flag(spec.get("neighSuppression"), f"{where}.neighSuppression"),
        vrf=values.vrf_name(spec["vrf"], f"{where}.vrf") if _set(spec, "vrf") else None,
    )
    if net.anycast_gateways and not net.anycast_mac:
        raise Invalid(f"{where} has anycastGateways but no anycastMac; give the gateways one MAC address")
    check_mtu(net, where)
    return net


def check_mtu(net: Layer2, where: str) -> None:
    if net.mtu < _IPV6_MIN_MTU and any(gateway.version == 6 for gateway in net.anycast_gateways):
        raise refuse(f"{where}.mtu", net.mtu, f"at least {_IPV6_MIN_MTU} for an IPv6 gateway")


def parse_vrf_route(entry: object, where: str) -> tuple[str, RoutePolicy, int]:
    """The VRF's name, the policy and the MTU."""
    spec = values.mapping(entry, where)
    aggregates = (values.interface(*item).network for item in values.items(spec.get("aggregate"), f"{where}.aggregate"))
    community = values.community(spec["community"], f"{where}.community") if _set(spec, "community") else None
    policy = RoutePolicy(
        seq=values.integer(spec.get("seq"), f"{where}.seq", 1, _LAST_SEQ),
        imports=_prefix_list(spec.get("import"), f"{where}.import"),
        exports=_prefix_list(spec.get("export"), f"{where}.export"),
        aggregates=tuple(dict.fromkeys(aggregates)),
        community=community or None,
    )
    # The VRF's veth pair carries BGP over IPv6 link-local addresses.
    mtu = values.integer(spec.get("mtu") or DEFAULT_VRF_MTU, f"{where}.mtu", _IPV6_MIN_MTU, 65535)
    return values.vrf_name(spec.get("vrf"), f"{where}.vrf"), policy, mtu


def parse_table(entry: object, where: str) -> int:
    table = values.integer(values.mapping(entry, where).get("tableId"), f"{where}.tableId", 1, UINT32)
    if table in VRF_TABLES or table == NEIGHBOUR_TABLE or table in _KERNEL_TABLES:
        rule = f"none of {VRF_TABLES[0]}-{VRF_TABLES[-1]} (VRFs), {NEIGHBOUR_TABLE} (neighbours) and 253-255 (kernel)"
        raise refuse(f"{where}.tableId", table, rule)
    return table


def _prefix_list(value: object, where: str) -> tuple[PrefixItem, ...]:
    entries = enumerate(values.items(value, where), start=1)
    found = [(_prefix_item(entry, at, position), at) for position, (entry, at) in entries]
    _distinct("cidr", ((str(item.prefixes), at) for item, at in found))
    _distinct("seq (by default the position)", ((item.seq, at) for item, at in found))
    return tuple(item for item, _at in found)


def _prefix_item(entry: object, where: str, position: int) -> PrefixItem:
    spec = values.mapping(entry, where)
    matched = prefixes(spec, "cidr", where)
    if spec.get("action") not in ("permit", "deny"):
        raise refuse(f"{where}.action", spec.get("action"), "permit or deny")
    seq = values.integer(spec["seq"], f"{where}.seq", 1, UINT32) if _set(spec, "seq") else position
    return PrefixItem(matched, str(spec["action"]), seq)


def prefixes(spec: Mapping[str, Any], key: str, where: str) -> Prefixes:
    cidr = values.network(spec.get(key), f"{where}.{key}")
    # FRR wants length <= ge <= le.
    ge = le = None
    if _set(spec, "ge"):
        ge = values.integer(spec["ge"], f"{where}.ge", cidr.prefixlen, cidr.max_prefixlen)
    if _set(spec, "le"):
        le = values.integer(spec["le"], f"{where}.le", ge or cidr.prefixlen, cidr.max_prefixlen)
    return Prefixes(cidr, ge, le)


def _resolve(name: str, parts: list[tuple[RoutePolicy, int, str]], settings: Settings) -> Vrf:
    parts = sorted(parts, key=lambda part: part[0].seq)
    policies = tuple(policy for policy, _mtu, _where in parts)
    _policy, mtu, where = parts[0]
    if name in settings.vrfs:
        return Vrf(name, settings.vrfs[name].vni, settings.vrfs[name].route_targets, mtu, policies)
    if name not in settings.preprovisioned:
        known = listing([*settings.vrfs, *settings.preprovisioned]) or "none"
        raise Invalid(f"{where} names the unknown VRF {name}; give it a VNI in host_agent_vrfs (known: {known})")
    management = name == settings.preprovisioned[0]
    for policy, _mtu, where in parts:
        if policy.seq == _LAST_SEQ:
            raise refuse(f"{where}.seq", policy.seq, "lower: the last one closes a pre-provisioned VRF's route map")
        if management and any(item.action != "deny" for item in policy.imports):
            raise Invalid(f"{where}.import permits a prefix; the management VRF {name} takes only deny entries")
    return Vrf(name, None, (), mtu, policies, management)


def _set(spec: Mapping[str, Any], key: str) -> bool:
    return spec.get(key) not in (None, "")


def _only(given: Mapping[str, Any], known: Sequence[str], where: str) -> None:
    unknown = [repr(key)[:40] for key in given if key not in known]
    if unknown:
        raise Invalid(f"{where}: unknown field {listing(unknown)}; the fields are {', '.join(known)}")


def _distinct(what: str, found: Iterable[tuple[Hashable, str]]) -> None:
    seen: dict[Hashable, str] = {}
    for value, where in found:
        if value in seen:
            raise Invalid(f"{seen[value]} and {where} have the same {what}, {value}; change or remove one")
        seen[value] = where
