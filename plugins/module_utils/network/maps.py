"""Turn a node's spec of today's dialect, which has maps where the earlier ones have lists, into the model.

The host agent ships this file. Upstream's cluster VRF is the host's default one.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..errors import listing
from ..host import values
from ..host.values import MAX_VNI, Invalid, refuse
from . import validate
from .model import FabricRouting, Layer2, NodeNetwork, Rule, Settings, Vrf

MAPS = ("layer2s", "fabricVRFs", "clusterVRF", "localVRFs")
CLUSTER = "cluster"
MAX_RULES = 10000
_NOTHING = (Rule("deny"),)
_ACTIONS = {"accept": "permit", "reject": "deny"}
_FABRIC_FIELDS = ("vni", "evpnImportRouteTargets", "evpnExportRouteTargets", "evpnExportFilter", "staticRoutes")


def parse_either(spec: object, settings: Settings) -> NodeNetwork:
    """A node's spec in any dialect."""
    return (parse if values.mapping(spec, "spec").keys() & MAPS else validate.parse_node)(spec, settings)


def parse(spec: object, settings: Settings) -> NodeNetwork:
    given = _applicable(spec, "spec", "revision", "layer2s", "fabricVRFs", "clusterVRF")
    fabric = {name: (entry, at) for name, entry, at in _entries(given.get("fabricVRFs"), "spec.fabricVRFs")}
    to_cluster = _imports(_vrf(given.get("clusterVRF") or {}, "spec.clusterVRF"), "spec.clusterVRF", list(fabric))
    vrfs = [_fabric_vrf(name, *found, to_cluster.get(name, _NOTHING), settings) for name, found in fabric.items()]
    layer2 = [(_layer2(entry, at), at) for _key, entry, at in _entries(given.get("layer2s"), "spec.layer2s")]
    validate.check_layer2(layer2)
    return validate.assemble(layer2, vrfs, [], settings, "spec.fabricVRFs lacks")


def _applicable(value: object, where: str, *fields: str) -> Mapping[str, Any]:
    given = values.mapping(value, where)
    if others := [f"{where}.{key}"[:120] for key, item in given.items() if item and key not in fields]:
        raise Invalid(f"our agent cannot apply {listing(others)}; remove that, or use upstream's operator")
    return given


def _entries(value: object, where: str) -> list[tuple[str, Any, str]]:
    return [(key, entry, f"{where}.{key}") for key, entry in values.mapping(value or {}, where).items()]


def _layer2(entry: object, where: str) -> Layer2:
    spec = _applicable(entry, where, "vni", "vlan", "mtu", "routeTarget", "irb")
    irb = _applicable(spec.get("irb") or {}, f"{where}.irb", "vrf", "macAddress", "ipAddresses")
    vrf = irb.get("vrf")
    net = Layer2(
        id=values.integer(spec.get("vlan"), f"{where}.vlan", 1, 4096),
        vni=values.integer(spec.get("vni"), f"{where}.vni", 1, MAX_VNI),
        mtu=values.integer(spec.get("mtu"), f"{where}.mtu", 1000, 9000),
        anycast_mac=values.mac(irb.get("macAddress"), f"{where}.irb.macAddress") if irb else None,
        anycast_gateways=validate.gateways(irb.get("ipAddresses"), f"{where}.irb.ipAddresses"),
        create_macvlan_interface=True,
        vrf=values.vrf_name(vrf, f"{where}.irb.vrf") if vrf not in (None, "", CLUSTER) else None,
        route_targets=values.route_targets(spec.get("routeTarget"), f"{where}.routeTarget"),
    )
    validate.check_mtu(net, where)
    return net


def _vrf(entry: object, where: str, *fields: str) -> Mapping[str, Any]:
    spec = _applicable(entry, where, "vrfImports", "redistribute", *fields)
    # The operator writes filters that take everything, and its agent reads none.
    for _source, rules, at in _entries(spec.get("redistribute"), f"{where}.redistribute"):
        if rules and _filter(rules, at) != (Rule("permit"),):
            raise Invalid(f"our agent cannot apply {at}, unless it accepts every route; remove it")
    return spec


def _fabric_vrf(name: str, entry: object, where: str, to_cluster: tuple[Rule, ...], settings: Settings) -> Vrf:
    if values.vrf_name(name, "a key of spec.fabricVRFs") in (CLUSTER, *settings.preprovisioned):
        raise Invalid(f"our agent cannot apply {where}: that VRF is the host's own; remove it")
    spec = _vrf(entry, where, *_FABRIC_FIELDS)
    routing = FabricRouting(
        to_cluster=to_cluster,
        from_cluster=_imports(spec, where, [CLUSTER]).get(CLUSTER, _NOTHING),
        to_fabric=_filter(spec.get("evpnExportFilter"), f"{where}.evpnExportFilter"),
        export_targets=values.route_targets(spec.get("evpnExportRouteTargets"), f"{where}.evpnExportRouteTargets"),
        blackholes=tuple(
            values.interface(_applicable(route, at, "prefix").get("prefix"), f"{at}.prefix").network
            for route, at in values.items(spec.get("staticRoutes"), f"{where}.staticRoutes")
        ),
    )
    targets = values.route_targets(spec.get("evpnImportRouteTargets"), f"{where}.evpnImportRouteTargets")
    return Vrf(name, values.integer(spec.get("vni"), f"{where}.vni", 1, MAX_VNI), targets, routing=routing)


def _imports(vrf: Mapping[str, Any], where: str, sources: list[str]) -> dict[str, tuple[Rule, ...]]:
    found = {}
    for entry, at in values.items(vrf.get("vrfImports"), f"{where}.vrfImports"):
        spec = _applicable(entry, at, "fromVrf", "filter")
        source = spec.get("fromVrf")
        if source not in sources or source in found:
            raise refuse(f"{at}.fromVrf", source, f"named once, and one of: {listing(sources) or 'spec.fabricVRFs'}")
        found[source] = _filter(spec.get("filter"), f"{at}.filter")
    return found


def _filter(value: object, where: str) -> tuple[Rule, ...]:
    spec = _applicable(value, where, "items", "defaultAction")
    items = values.items(spec.get("items"), f"{where}.items")
    if len(items) > MAX_RULES:
        raise Invalid(f"{where} has {len(items)} items; the limit is {MAX_RULES}")
    return (*(_item(*item) for item in items), _rule(spec.get("defaultAction"), f"{where}.defaultAction"))


def _item(entry: object, where: str) -> Rule:
    spec = _applicable(entry, where, "matcher", "action")
    rule = _rule(spec.get("action"), f"{where}.action")
    prefix = _applicable(spec.get("matcher"), f"{where}.matcher", "prefix").get("prefix")
    if not prefix:
        return rule
    at = f"{where}.matcher.prefix"
    matched = validate.prefixes(_applicable(prefix, at, "prefix", "ge", "le"), "prefix", at)
    return Rule(rule.action, matched, rule.community)


def _rule(action: object, where: str) -> Rule:
    spec = _applicable(action, where, "type", "modifyRoute")
    if str(spec.get("type")) not in _ACTIONS:
        raise refuse(f"{where}.type", spec.get("type"), "accept or reject for our agent")
    at = f"{where}.modifyRoute"
    modify = _applicable(spec.get("modifyRoute") or {}, at, "addCommunities", "additiveCommunities")
    words = [values.community(*entry) for entry in values.items(modify.get("addCommunities"), f"{at}.addCommunities")]
    if words and modify.get("additiveCommunities"):
        words.append("additive")
    return Rule(_ACTIONS[spec["type"]], community=" ".join(words))
