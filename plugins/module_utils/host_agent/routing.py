"""The agent's part of FRR's configuration, in the form in which FRR shows it again. No I/O."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from ipaddress import IPv4Address
from typing import NamedTuple

from ..frr import parts
from ..frr.base import FAMILIES
from ..frr.parts import ROUTER
from ..frr.tree import Tree, join, lines
from ..network.model import NodeNetwork, Prefixes, Rule, Vrf

_NO_EXPORT_TAG = 20000
_LAST = 65535
# FRR sorts communities by value, and prints these by name.
_WELL_KNOWN = {
    0: "graceful-shutdown",
    1: "accept-own",
    2: "route-filter-translated-v4",
    3: "route-filter-v4",
    4: "route-filter-translated-v6",
    5: "route-filter-v6",
    6: "llgr-stale",
    7: "no-llgr",
    8: "accept-own-nexthop",
    666: "blackhole",
    65281: "no-export",
    65282: "no-advertise",
    65283: "local-AS",
    65284: "no-peer",
}


class Family(NamedTuple):
    version: int
    word: str
    maps: str

    @property
    def section(self) -> str:
        return FAMILIES[f"ipv{self.version}"]

    def map(self, vrf: Vrf, way: str) -> str:
        return f"{self.maps}_{vrf.name}_{way}"


_BOTH = (Family(4, "ip", "rm"), Family(6, "ipv6", "rm6"))


def build(network: NodeNetwork, vtep: str, base: Tree) -> Tree:
    """`vtep` may be empty if the network has only pre-provisioned VRFs."""
    default = base.get(parts.default_router(base) or "", {})
    found: list[Tree] = []
    if network.layer2:
        found.append({ROUTER: {FAMILIES["evpn"]: lines("advertise-all-vni")}})
    for net in network.layer2:
        if targets := _targets(net.route_targets, net.route_targets):
            found.append({ROUTER: {FAMILIES["evpn"]: {f"vni {net.vni}": targets}}})
    for vrf in network.vrfs:
        for family in _BOTH:
            found += _filters(vrf, family)
        found += _built_vrf(vrf, _router_id(vtep, default)) if vrf.vni else _provisioned_vrf(vrf, default)
    for table in network.tables:
        instance = {family.section: lines("redistribute kernel") for family in _BOTH}
        found.append({f"{ROUTER} vrf taas.{table}": {**lines(f"bgp router-id {vtep}"), **instance}})
        found.append({ROUTER: {family.section: lines(f"import vrf taas.{table}") for family in _BOTH}})
    return join(*found)


def warnings(network: NodeNetwork, base: Tree) -> list[str]:
    default = base.get(parts.default_router(base) or "", {})
    return [
        f"the filters of VRF {vrf.name} have no effect: frr_neighbors has no interface def_{vrf.name}"
        for vrf in network.vrfs
        if not vrf.vni and not any(line.startswith(f"neighbor def_{vrf.name} ") for line in default)
    ]


def _router_id(vtep: str, default: Tree) -> str:
    """A VRF peers with the default instance over iBGP, which refuses a peer that has its own router ID."""
    explicit = [line for line in default if line.startswith("bgp router-id ")]
    if explicit and explicit != [f"bgp router-id {vtep}"]:
        return vtep
    return str(IPv4Address(int(IPv4Address(vtep)) ^ 1 << 24))


def _filters(vrf: Vrf, family: Family) -> Iterator[Tree]:
    if not vrf.routing:
        yield from _policies(vrf, family)
        return
    yield from _rules(vrf.routing.to_cluster, family.map(vrf, "import"), family)
    yield from _rules(vrf.routing.from_cluster, family.map(vrf, "cluster"), family)
    yield from _rules(vrf.routing.to_fabric, family.map(vrf, "export"), family)


def _rules(rules: Sequence[Rule], name: str, family: Family) -> Iterator[Tree]:
    for seq, rule in enumerate(rules, start=1):
        body = _marking(rule.community)
        if rule.prefixes:
            if rule.prefixes.cidr.version != family.version:
                continue
            yield lines(f"{family.word} prefix-list {name}_{seq} {_entry(1, 'permit', rule.prefixes)}")
            body.update(lines(f"match {family.word} address prefix-list {name}_{seq}"))
        yield {f"route-map {name} {rule.action} {seq}": body}


def _policies(vrf: Vrf, family: Family) -> Iterator[Tree]:
    imports, exports = family.map(vrf, "import"), family.map(vrf, "export")
    yield {f"route-map {exports} deny 1": lines(f"match tag {_NO_EXPORT_TAG}")}
    any_import = False
    for way in ("import", "export"):
        policies = [policy for policy in vrf.policies if getattr(policy, f"{way}s")]
        for number, policy in enumerate(policies):
            items = getattr(policy, f"{way}s")
            name = f"pl_{vrf.name}_{way}_{number}"
            # The management VRF lists what to keep out, and its route map denies what the list matches.
            invert = vrf.management and way == "import"
            own = [item for item in items if item.prefixes.cidr.version == family.version]
            entries = [_entry(item.seq, "permit" if invert else item.action, item.prefixes) for item in own]
            if not entries:
                continue
            yield lines(*(f"{family.word} prefix-list {name} {entry}" for entry in entries))
            body = lines(f"match {family.word} address prefix-list {name}")
            if way == "export":
                body.update(_marking(policy.community or ""))
            action = "deny" if way == "import" and not vrf.vni else "permit"
            yield {f"route-map {family.map(vrf, way)} {action} {policy.seq + 1}": body}
            if way == "import":
                any_import = True
    if not vrf.vni:
        yield lines(f"route-map {imports} permit {_LAST}")
    elif not any_import:
        yield lines(f"route-map {imports} deny {_LAST}")


def _entry(seq: int, action: str, item: Prefixes) -> str:
    # FRR reads a bound of 0 as none.
    le = item.cidr.max_prefixlen if item.ge == 0 and item.le is None else item.le
    bounds = (f" ge {item.ge}" if item.ge else "") + (f" le {le}" if le else "")
    return f"seq {seq} {action} {item.cidr}{bounds}"


def _marking(community: str) -> Tree:
    values = communities(community)
    return lines(f"set community {values}") if values else {}


def _targets(imported: Sequence[str], exported: Sequence[str]) -> Tree:
    return lines(*(f"route-target import {it}" for it in imported), *(f"route-target export {it}" for it in exported))


def communities(text: str) -> str:
    words = text.split()
    named = {name: (_LAST, value) for value, name in _WELL_KNOWN.items()}
    pairs = {named.get(word) or tuple(map(int, word.split(":"))) for word in words if word != "additive"}
    shown = [(high == _LAST and _WELL_KNOWN.get(low)) or f"{high}:{low}" for high, low in sorted(pairs)]
    return " ".join([*shown, "additive"] if shown and "additive" in words else shown)


def _aggregates(vrf: Vrf, family: Family) -> Tree:
    prefixes = (prefix for policy in vrf.policies for prefix in policy.aggregates)
    return lines(*(f"aggregate-address {prefix}" for prefix in prefixes if prefix.version == family.version))


def _peer(name: str, *settings: str) -> Tree:
    return lines(*(f"neighbor {name} {setting}" for setting in settings))


def _built_vrf(vrf: Vrf, router_id: str) -> Iterator[Tree]:
    inside, outside, router = f"vd.{vrf.name}", f"dv.{vrf.name}", f"{ROUTER} vrf vr.{vrf.name}"
    session = ("interface remote-as internal", "timers connect 10")
    yield {f"vrf vr.{vrf.name}": lines(f"vni {vrf.vni}")}
    yield {ROUTER: _peer(outside, *session)}
    own = lines(f"bgp router-id {router_id}", "no bgp suppress-duplicates", "no bgp default ipv4-unicast")
    yield {router: {**own, **_peer(inside, *session)}}
    for family in _BOTH:
        imports, exports = family.map(vrf, "import"), family.map(vrf, "export")
        leaks, sources = exports, [f"connected route-map {exports}", f"kernel route-map {exports}"]
        if vrf.routing:  # the cluster may import what the fabric is not told
            leaks, sources = family.map(vrf, "cluster"), ["connected", "kernel", "static"]
            own_prefixes = (prefix for prefix in vrf.routing.blackholes if prefix.version == family.version)
            yield {f"vrf vr.{vrf.name}": lines(*(f"{family.word} route {it} blackhole" for it in own_prefixes))}
        both = ("activate", "soft-reconfiguration inbound")
        filters = (f"route-map {imports} in", f"route-map {leaks} out")
        yield {ROUTER: {family.section: _peer(outside, *both, "allowas-in origin", *filters)}}
        # Routes from an iBGP fabric reach the default instance only if they are reflected.
        reflect = ("route-reflector-client", "next-hop-self force")
        unicast = {
            **_peer(inside, *both, *reflect, f"route-map {leaks} in", f"route-map {imports} out"),
            **lines(*(f"redistribute {source}" for source in sources)),
            **_aggregates(vrf, family),
        }
        evpn = lines(f"advertise ipv{family.version} unicast route-map {exports}")
        yield {router: {family.section: unicast, FAMILIES["evpn"]: evpn}}
    exported = vrf.routing.export_targets if vrf.routing else vrf.route_targets
    yield {router: {FAMILIES["evpn"]: _targets(vrf.route_targets, exported)}}


def _provisioned_vrf(vrf: Vrf, default: Tree) -> Iterator[Tree]:
    peer = f"def_{vrf.name}"
    for family in _BOTH:
        yield {ROUTER: {family.section: _aggregates(vrf, family)}}
        settings = [line.split()[2:] for line in default.get(family.section, {}) if line.split()[1:2] == [peer]]
        if not settings:
            continue
        imports, exports = family.map(vrf, "import"), family.map(vrf, "export")
        yield {ROUTER: {family.section: _peer(peer, f"route-map {imports} in")}}
        # A peer without an outbound map gets every route anyway.
        for words in settings:
            if words[0] == "route-map":
                yield {f"route-map {words[1]} permit 20": lines(f"call {exports}")}
