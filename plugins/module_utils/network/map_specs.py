"""From the inputs that select a node to its spec in today's dialect, as upstream's operator makes it. Pure."""

from __future__ import annotations

from collections.abc import Mapping

from ..errors import listing
from ..host.values import Invalid
from ..schema import Json
from ..text import grouped
from . import specs
from .dialects import Inputs, place
from .maps import CLUSTER
from .model import Settings
from .validate import check_layer2, parse_layer2, parse_vrf_route

_WITHOUT_PLACE = {
    "layer2": ("advertiseNeighbors", "neighSuppression", "disableSegmentation"),
    "vrf": ("sbrPrefixes", "loopbacks"),
}
_TYPES = {"permit": "accept", "deny": "reject"}


def check(inputs: Inputs) -> None:
    """What is wrong whichever nodes they select."""
    for key, fields in _WITHOUT_PLACE.items():
        for name, spec in inputs[key].items():
            if used := [f"{place(key, name)}.{field}" for field in fields if spec.get(field)]:
                raise Invalid(f"our agent cannot apply {listing(used)} in this dialect; remove that")
    for name, spec in inputs["layer2"].items():
        net = parse_layer2(spec, place("layer2", name))
        if net.vrf and not net.anycast_gateways:
            raise Invalid(
                f"{place('layer2', name)}.vrf has no effect in this dialect without anycastGateways; remove it"
            )
    for name, spec in inputs["vrf"].items():
        parse_vrf_route(spec, place("vrf", name))


def build(chosen: Inputs, settings: Settings) -> Json:
    places = {place("layer2", name): spec for name, spec in chosen["layer2"].items()}
    check_layer2([(parse_layer2(spec, where), where) for where, spec in places.items()])
    ordered = sorted(chosen["vrf"].items(), key=lambda item: (item[1]["seq"], item[0]))
    by_vrf = {vrf: dict(parts) for vrf, parts in grouped((spec["vrf"], (name, spec)) for name, spec in ordered).items()}
    imports = [
        {"fromVrf": vrf, "filter": _filter(parts, "import")}
        for vrf, parts in sorted(by_vrf.items())
        if any(spec.get("import") for spec in parts.values())
    ]
    spec = {
        "layer2s": {str(spec["id"]): _layer2(spec) for spec in places.values()},
        "fabricVRFs": {vrf: _fabric_vrf(vrf, parts, settings) for vrf, parts in by_vrf.items()},
        "clusterVRF": {"vrfImports": imports},
    }
    return {**spec, "revision": specs.digest(spec)}


def _layer2(spec: Json) -> Json:
    net = {"vni": spec["vni"], "vlan": spec["id"], "mtu": spec["mtu"], "routeTarget": ""}
    if addresses := spec.get("anycastGateways"):
        net["irb"] = {"vrf": spec.get("vrf") or "", "macAddress": spec["anycastMac"], "ipAddresses": addresses}
    return net


def _fabric_vrf(vrf: str, parts: Mapping[str, Json], settings: Settings) -> Json:
    vni, targets = _identity(vrf, parts, settings)
    exports = _filter(parts, "export")
    return {
        "vni": vni,
        "evpnImportRouteTargets": targets,
        "evpnExportRouteTargets": targets,
        "evpnExportFilter": exports,
        "vrfImports": [{"fromVrf": CLUSTER, "filter": exports}],
        "staticRoutes": [{"prefix": prefix} for spec in parts.values() for prefix in spec.get("aggregate") or ()],
    }


def _identity(vrf: str, parts: Mapping[str, Json], settings: Settings) -> tuple[int, list[str]]:
    said = {}
    for field in ("vni", "routeTarget"):
        given = {spec[field]: name for name, spec in parts.items() if spec.get(field)}
        if len(given) > 1:
            raise Invalid(f"{listing(place('vrf', name) for name in given.values())} differ in {field}; give them one")
        said[field] = next(iter(given), None)
    known = settings.vrfs.get(vrf)
    vni = said["vni"] or (known and known.vni)
    if not vni:
        raise Invalid(f"{place('vrf', min(parts))} names the unknown VRF {vrf}; give it a vni, or in host_agent_vrfs")
    if said["routeTarget"]:
        return vni, said["routeTarget"].split()
    return vni, list(known.route_targets) if known else []


def _filter(parts: Mapping[str, Json], way: str) -> Json:
    items = []
    for spec in parts.values():
        added = spec.get("communities") or (spec.get("community") or "").split()
        modify = {"modifyRoute": {"addCommunities": added, "additiveCommunities": True}}
        for entry in sorted(spec.get(way) or (), key=lambda entry: entry.get("seq") or 0):
            prefix = {"prefix": entry["cidr"], **{end: entry[end] for end in ("ge", "le") if end in entry}}
            action = {"type": _TYPES[entry["action"]], **(modify if added and way == "export" else {})}
            items.append({"matcher": {"prefix": prefix}, "action": action})
    return {"items": items, "defaultAction": {"type": "reject"}}
