import copy
import random
from ipaddress import ip_interface, ip_network

import pytest

from plugins.module_utils.host.values import Invalid
from plugins.module_utils.network.model import Layer2, NodeNetwork, Prefixes, PrefixItem
from plugins.module_utils.network.validate import parse_node, parse_settings

SETTINGS = parse_settings(
    {
        "vrfConfig": {"red": {"vni": 900, "rt": "65000:900 192.0.2.1:7"}, "100": {"vni": 901}},
        "vnimap": {"red": 1, "blue": 800},
        "skipVRFConfig": ["mgmt", "storage"],
    }
)
MAC = "02:00:00:00:00:01"


def net(**fields):
    return {"layer2": [{"id": 1, "vni": 100, "mtu": 1500, **fields}]}


def route(**fields):
    return {"vrf": [{"vrf": "red", "seq": 10, "import": [], "export": [], **fields}]}


def permit(cidr, **fields):
    return {"cidr": cidr, "action": "permit", **fields}


FULL = {
    **net(anycastMac="1A:EE:CF:2F:A7:A8", anycastGateways=["10.1.0.1/24", "fd00::1/64"], vrf="red"),
    **route(export=[permit("10.1.0.0/24", le=32), permit("fd00::/64")], aggregate=["10.1.0.0/16"], community="1:2"),
    "routingTable": [{"tableId": 200}],
}


def test_a_full_spec_becomes_typed_values():
    node = parse_node(FULL, SETTINGS)
    gateways = (ip_interface("10.1.0.1/24"), ip_interface("fd00::1/64"))
    assert node.layer2 == (Layer2(1, 100, 1500, "1a:ee:cf:2f:a7:a8", gateways, vrf="red"),)
    (vrf,) = node.vrfs
    assert (vrf.vni, vrf.route_targets, vrf.mtu) == (900, ("65000:900", "192.0.2.1:7"), 9000)
    assert vrf.policies[0].exports == (
        PrefixItem(Prefixes(ip_network("10.1.0.0/24"), le=32), "permit", 1),
        PrefixItem(Prefixes(ip_network("fd00::/64")), "permit", 2),
    )
    assert node.tables == (200,)


def test_null_lists_are_empty():
    assert parse_node({"revision": "a", "layer2": None, "vrf": None}, parse_settings(None)) == NodeNetwork()


def test_routes_of_one_vrf_merge_whatever_their_order():
    routes = [*route(seq=20, mtu=1500)["vrf"], *route(mtu=1400)["vrf"], *route(vrf="blue")["vrf"]]
    node = parse_node({"vrf": routes}, SETTINGS)
    assert node == parse_node({"vrf": routes[::-1]}, SETTINGS)
    assert [(v.name, v.mtu, [p.seq for p in v.policies]) for v in node.vrfs] == [
        ("blue", 9000, [10]),
        ("red", 1400, [10, 20]),
    ]


def test_only_the_first_preprovisioned_vrf_is_for_management():
    node = parse_node({"vrf": route(vrf="mgmt")["vrf"] + route(vrf="storage")["vrf"]}, SETTINGS)
    assert [(vrf.vni, vrf.management) for vrf in node.vrfs] == [(None, True), (None, False)]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (route(export=[permit("10.0.0.0/8")] * 2), r"export\[0\] and spec.vrf\[0\].export\[1\] .* cidr, 10.0.0.0/8"),
        (route(export=[permit("10.0.76.81/28")]), r"export\[0\].cidr is '10.0.76.81/28'.*10.0.76.80/28"),
        (route(export=[permit("10.0.0.0/8", seq=2), permit("11.0.0.0/8")]), "same seq"),
        (route(export=[permit("10.0.0.0/8", le=33)]), "le is 33"),
        (route(export=[permit("10.0.0.0/8", ge=24, le=16)]), "le is 16"),
        (route(export=[permit("10.0.0.0/8", ge=4)]), "ge is 4"),
        (route(export=[permit("10.0.0.1")]), "prefix length"),
        (route(export=[{"cidr": "10.0.0.0/8"}]), "action is missing"),
        (route(aggregate=["ten"]), r"aggregate\[0\]"),
        (route(community=3900010), "in quotes"),
        (route(community="70000:1"), "BGP communities"),
        (route(vrf="green"), "unknown VRF green"),
        (route(vrf="thirteenchars"), "up to 12"),
        (route(seq=65535), "seq is 65535"),
        (route(vrf="storage", seq=65534), "seq is 65534"),
        (route(vrf="mgmt", **{"import": [permit("10.0.0.0/8")]}), "only deny"),
        ({"vrf": route()["vrf"] * 2}, "same VRF red and seq, 10"),
        (net(vrf="red"), r"layer2\[0\] names the VRF red"),
        (net(anycastGateways=["10.0.0.1/24"]), "no anycastMac"),
        (net(anycastMac="01:00:00:00:00:01"), "unicast"),
        (net(anycastMac=MAC, anycastGateways=["fd00::1/64"], mtu=1200), "IPv6"),
        (net(mtu=999), "1000 to 9000"),
        (net(vni=2**24), "vni"),
        (net(id=True), "id is True"),
        ({"layer2": net()["layer2"] + net(vni=101)["layer2"]}, "same id, 1"),
        ({"layer2": net()["layer2"] + net(id=2)["layer2"]}, "same VNI, 100"),
        ({**net(vni=900), **route()}, "VRF red have the same VNI"),
        ({**net(), **route(vrf="100")}, "same device, vx.100"),
        ({"layer2": [{}] * 4097}, "limit is 4096"),
        ({"routingTable": [{"tableId": 254}]}, "kernel"),
        ({"routingTable": [{"tableId": 9}] * 2}, "same tableId"),
        ({"layer2s": {}}, "unknown field 'layer2s'"),
    ],
)
def test_a_wrong_entry_is_named(spec, message):
    with pytest.raises(Invalid, match=message):
        parse_node(spec, SETTINGS)


@pytest.mark.parametrize("entry", [{}, {"vni": 1, "rt": 3900010}, {"vni": 1, "rt": "70000:70000"}, {"vni": 1, "x": 1}])
def test_wrong_settings_name_the_vrf(entry):
    with pytest.raises(Invalid, match="VRF red"):
        parse_settings({"vrfConfig": {"red": entry}})


def test_more_vrfs_than_tables_are_refused():
    names = [f"v{n}" for n in range(31)]
    settings = parse_settings({"vnimap": {name: n + 1 for n, name in enumerate(names)}})
    with pytest.raises(Invalid, match="room for 30"):
        parse_node({"vrf": [route(vrf=name)["vrf"][0] for name in names]}, settings)


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def test_no_mutation_crashes_the_validator_or_carries_a_line_break_through():
    rng = random.Random(1)
    for _round in range(2000):
        spec = copy.deepcopy(FULL)
        holder, key = rng.choice(list(places(spec)))
        junk = [None, [], {}, [[]], -1, 1.5, True, "", "\u0663", f"{holder[key]}\n", f"{holder[key]}\nexit"]
        holder[key] = rng.choice([*junk, "fe80::1%x\nexit/64"])
        try:
            assert "\\n" not in repr(parse_node(spec, SETTINGS))
        except Invalid as error:
            assert "\n" not in str(error)
