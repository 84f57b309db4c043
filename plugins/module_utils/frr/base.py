"""The role's part of FRR's configuration. Every value is parsed and written anew, so none can add a line."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..errors import Failure
from ..host import values
from ..host.values import refuse
from .tree import Tree, join, lines

FAMILIES = {
    "ipv4": "address-family ipv4 unicast",
    "ipv6": "address-family ipv6 unicast",
    "evpn": "address-family l2vpn evpn",
}
_PROFILE_TIMERS = (60, 180)  # FRR does not show its defaults
_DEVICE = re.compile(r"[A-Za-z][A-Za-z0-9_.-]{0,14}")
_DIGITS = re.compile(r"[1-9][0-9]{0,9}")
_ADDRESS = re.compile(r"[0-9a-fA-F:.]+")
_PASSWORD = re.compile(r"[!-~]{1,80}")

Values = Mapping[str, Any]


def build(given: Values) -> Tree:
    """`given` holds the options of frr_config."""
    asn = values.integer(given["asn"], "frr_asn", 1, values.UINT32)
    common = ["bgp log-neighbor-changes", "no bgp ebgp-requires-policy", "no bgp default ipv4-unicast"]
    common += _timers(given["keepalive"], given["hold_time"])
    own = lines(*_router_id(given["router_id"], "frr_router_id"), *common)
    parts = [lines("frr defaults traditional", "log syslog informational", "service integrated-vtysh-config")]
    parts.append(_instance(f"router bgp {asn}", own, asn, given, "frr_", "own"))
    parts.append({f"router bgp {asn}": {FAMILIES["evpn"]: lines("advertise-all-vni")}})
    seen: set[object] = set()
    for index, vrf in enumerate(given["vrfs"]):
        where = f"frr_vrfs[{index}]"
        name = _device(vrf["name"], f"{where}.name")
        if name == "default" or name.startswith(("vr.", "taas.")):
            raise refuse(f"{where}.name", name, "a name other than default, vr.* and taas.*")
        _once(seen, name, where)
        header = f"router bgp {asn} vrf {name}"
        own = lines(*_router_id(vrf["router_id"], f"{where}.router_id"), *common)
        parts.append(_instance(header, own, asn, vrf, f"{where}.", f"own.{name}"))
        if vrf["route_targets"] and vrf["vni"] is None:
            raise Failure(f"{where} has route_targets but no vni; add the VNI or remove them")
        if vrf["vni"] is not None:
            _once(seen, values.integer(vrf["vni"], f"{where}.vni", 1, values.MAX_VNI), where)
            evpn = lines("advertise ipv4 unicast", "advertise ipv6 unicast", *_route_targets(vrf, where))
            parts.append({f"vrf {name}": lines(f"vni {vrf['vni']}"), header: {FAMILIES["evpn"]: evpn}})
    return join(*parts)


def _instance(header: str, common: Tree, asn: int, given: Values, prefix: str, own: str) -> Tree:
    parts = [{header: common}]
    networks = [values.network(text, f"{prefix}networks[{index}]") for index, text in enumerate(given["networks"])]
    for seq, network in enumerate(dict.fromkeys(networks), start=1):
        word = "ip" if network.version == 4 else "ipv6"
        parts.append(lines(f"{word} prefix-list {own} seq {seq} permit {network}"))
        parts.append({header: {FAMILIES[f"ipv{network.version}"]: lines(f"network {network}")}})
    seen: set[object] = set()
    for index, neighbor in enumerate(given["neighbors"]):
        where = f"{prefix}neighbors[{index}]"
        peer = _peer(neighbor, where)
        _once(seen, peer, where)
        part = _neighbor(header, peer, neighbor, asn, own, where)
        if peer != given["router_id"]:  # so that one list describes a full mesh
            parts.append(part)
    return join(*parts)


def _peer(neighbor: Values, where: str) -> str:
    if bool(neighbor["address"]) == bool(neighbor["interface"]):
        raise Failure(f"{where} must have either an address or an interface")
    if neighbor["interface"]:
        return _device(neighbor["interface"], f"{where}.interface")
    return _address(neighbor["address"], f"{where}.address")


def _neighbor(header: str, peer: str, neighbor: Values, asn: int, own: str, where: str) -> Tree:
    remote = str(neighbor["remote_as"])
    if remote not in ("internal", "external") and not (_DIGITS.fullmatch(remote) and int(remote) <= values.UINT32):
        raise refuse(f"{where}.remote_as", remote, f"internal, external or a number from 1 to {values.UINT32}")
    internal = remote in ("internal", str(asn))
    if neighbor["route_reflector_client"] and not internal:
        raise Failure(f"{where} is in another AS, so it cannot be a route_reflector_client")
    start = f"neighbor {peer} {'interface ' if neighbor['interface'] else ''}remote-as {remote}"
    body = lines(start, *(f"neighbor {peer} {text}" for text in _session(neighbor, internal, where)))
    maps: Tree = {}
    for family in neighbor["families"]:
        settings = ["activate", *(["route-reflector-client"] if neighbor["route_reflector_client"] else [])]
        if family != "evpn" and neighbor["advertise"] == "own":
            # The agent extends the map of an interface peer, so each of those has its own.
            name = f"{own}_{family}" + (f"_{peer}" if neighbor["interface"] else "")
            word = "ip" if family == "ipv4" else "ipv6"
            maps[f"route-map {name} permit 10"] = lines(f"match {word} address prefix-list {own}")
            settings.append(f"route-map {name} out")
        body[FAMILIES[family]] = lines(*(f"neighbor {peer} {text}" for text in settings))
    return {**maps, header: body}


def _session(neighbor: Values, internal: bool, where: str) -> Iterator[str]:
    description = " ".join(word for word in (neighbor["description"] or "").split(" ") if word)
    if description:
        # vtysh reads | as a pipe.
        if not description.isprintable() or "|" in description or len(description.encode()) > 80:
            raise refuse(f"{where}.description", description, "one line of up to 80 bytes, without |")
        yield f"description {description}"
    if neighbor["password"]:
        if not _PASSWORD.fullmatch(neighbor["password"]):
            raise Failure(f"{where}.password must be up to 80 ASCII characters, with no space or line break")
        yield f"password {neighbor['password']}"
    if neighbor["bfd"]:
        yield "bfd"
    if neighbor["interface"] and (neighbor["update_source"] or neighbor["ebgp_multihop"] is not None):
        raise Failure(f"{where} is directly connected; remove update_source and ebgp_multihop")
    if neighbor["ebgp_multihop"] is not None:
        if internal:
            raise Failure(f"{where} is in the same AS; remove ebgp_multihop")
        yield f"ebgp-multihop {values.integer(neighbor['ebgp_multihop'], f'{where}.ebgp_multihop', 2, 254)}"
    source = neighbor["update_source"]
    if source:
        read = _address if ":" in source or source[0].isdigit() else _device
        yield f"update-source {read(source, f'{where}.update_source')}"
    yield "timers connect 10"  # the default keeps a node waiting for two minutes


def _router_id(value: str | None, where: str) -> list[str]:
    if not value:
        return []
    if ":" in _address(value, where) or value == "0.0.0.0":
        raise refuse(where, value, "an IPv4 address")
    return [f"bgp router-id {value}"]


def _timers(keepalive: int, hold_time: int) -> list[str]:
    values.integer(hold_time, "frr_hold_time", 3, 65535)
    values.integer(keepalive, "frr_keepalive", 1, hold_time // 3)
    return [] if (keepalive, hold_time) == _PROFILE_TIMERS else [f"timers bgp {keepalive} {hold_time}"]


def _route_targets(vrf: Values, where: str) -> Sequence[str]:
    targets = [values.route_target(target, f"{where}.route_targets") for target in vrf["route_targets"]]
    return [f"route-target {way} {target}" for way in ("import", "export") for target in targets]


def _address(text: str, where: str) -> str:
    try:
        if _ADDRESS.fullmatch(text):  # `ipaddress` takes any text as an IPv6 zone
            return str(ipaddress.ip_address(text))
    except ValueError:
        pass
    raise refuse(where, text, "an IP address")


def _device(text: str, where: str) -> str:
    if not _DEVICE.fullmatch(text):
        raise refuse(where, text, "a device name: a letter, then up to 14 letters, digits, '.', '-' or '_'")
    return text


def _once(seen: set[object], value: object, where: str) -> None:
    if value in seen:
        raise Failure(f"{where} repeats {value}; remove one of the entries")
    seen.add(value)
