from functools import reduce
from ipaddress import ip_network

import pytest

from plugins.module_utils.errors import Failure
from plugins.module_utils.frr import tree
from plugins.module_utils.host_agent import routing
from plugins.module_utils.network import maps
from plugins.module_utils.network.model import Prefixes, Rule
from plugins.module_utils.network.plan import differences, plan
from plugins.module_utils.network.validate import parse_node, parse_settings

SETTINGS = parse_settings({"vrfConfig": {"blue": {"vni": 900, "rt": "1:900"}}, "skipVRFConfig": ["mgmt"]})
NODES = [{"metadata": {"name": name, "labels": {"rack": name}}} for name in "ab"]
NET = {"id": 1, "vni": 1001, "mtu": 1400, "vrf": "red", "anycastMac": "02:00:00:00:00:01"}
RED = {
    "vrf": "red",
    "seq": 2,
    "vni": 800,
    "routeTarget": "1:800",
    "communities": ["1:7"],
    "aggregate": ["10.1.0.0/20"],
    "export": [{"cidr": "10.1.0.0/16", "le": 32, "action": "permit"}],
    "import": [{"cidr": "::/0", "action": "deny"}, {"cidr": "::/0", "ge": 44, "le": 128, "action": "permit"}],
}
EARLIER = {"vrf": "red", "seq": 1, "import": [], "export": [{"cidr": "10.1.2.0/24", "action": "deny"}]}
BY_COMMUNITY = {"matcher": {"bgpCommunity": {"community": "1:1"}}, "action": {"type": "accept"}}
REJECT = {"defaultAction": {"type": "reject"}}


def planned(layer2=None, existing=None, **vrf):
    return plan({"layer2": layer2 or {}, "vrf": vrf, "routingTable": {}}, NODES, existing or {}, SETTINGS, lists=False)


def spec_of(made, node="a"):
    return made.configs[made.nodes[node].config]


def whole():
    return spec_of(planned({"one": {**NET, "anycastGateways": ["10.1.1.1/24"]}}, red=RED, earlier=EARLIER))


def test_inputs_become_filters_in_which_the_first_match_decides():
    network = maps.parse(whole(), SETTINGS)
    (net,), (vrf,) = network.layer2, network.vrfs
    assert (net.vrf, net.create_macvlan_interface, vrf.vni, vrf.route_targets) == ("red", True, 800, ("1:800",))
    assert vrf.routing.to_fabric == (
        Rule("deny", Prefixes(ip_network("10.1.2.0/24"))),
        Rule("permit", Prefixes(ip_network("10.1.0.0/16"), le=32), "1:7 additive"),
        Rule("deny"),
    )
    assert [rule.action for rule in vrf.routing.to_cluster] == ["deny", "permit", "deny"]
    lines = tree.render(routing.build(network, "192.0.2.1", {})).splitlines()
    assert {" ip route 10.1.0.0/20 blackhole", "ipv6 prefix-list rm6_red_import_2 seq 1 permit ::/0 ge 44 le 128"} <= {
        *lines
    }


def test_an_input_that_goes_is_a_removal_even_if_its_vrf_stays():
    before, after = spec_of(planned(red=RED, earlier=EARLIER)), spec_of(planned(red=RED))
    assert differences(before, after) == ["remove 10.1.2.0/24 from VRF red", "change VRF red"]
    assert differences(after, before) == ["change VRF red"]


def test_a_vrf_goes_to_the_nodes_that_it_selects_and_may_get_its_vni_from_the_settings():
    made = planned(blue={**EARLIER, "vrf": "blue", "nodeSelector": {"matchLabels": {"rack": "b"}}})
    assert (made.nodes["a"].changes, made.nodes["b"].changes) == ([], ["add VRF blue"])
    blue = spec_of(made, "b")["fabricVRFs"]["blue"]
    assert (blue["vni"], blue["evpnExportRouteTargets"]) == (900, ["1:900"])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"red": {**RED, "sbrPrefixes": ["10.0.0.0/8"]}}, "cannot apply VRFRouteConfiguration red: spec.sbrPrefixes"),
        ({"layer2": {"one": {**NET, "disableSegmentation": True}}}, "one: spec.disableSegmentation"),
        ({"red": RED, "other": {**EARLIER, "vni": 801}}, "differ in vni"),
        ({"red": EARLIER}, "unknown VRF red"),
        ({"layer2": {"one": NET}}, "one: spec.vrf has no effect"),
        (
            {"layer2": {"one": {**NET, "vrf": ""}, "two": {**NET, "vrf": "", "vni": 2}}},
            "one: spec and .* two: spec have the same id",
        ),
        ({"layer2": {"one": {**NET, "anycastGateways": ["10.1.1.1/24"]}}}, "config of a: .* names the VRF red"),
    ],
)
def test_a_wrong_input_is_named(inputs, message):
    with pytest.raises(Failure, match=message):
        planned(**inputs)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("localVRFs", {"s": {}}),
        ("clusterVRF.bgpPeers", [{"password": "hunter2"}]),
        ("clusterVRF.staticRoutes", [{"prefix": "10.0.0.0/8"}]),
        ("clusterVRF.redistribute", {"static": REJECT}),
        ("fabricVRFs.red.gres", {"g": {}}),
        ("fabricVRFs.red.loopbacks", {"lo": {}}),
        ("fabricVRFs.red.policyRoutes", [{}]),
        ("fabricVRFs.red.staticRoutes", [{"prefix": "10.0.0.0/8", "nextHop": {"vrf": "x"}}]),
        ("fabricVRFs.red.vrfImports", [{"fromVrf": "blue", "filter": REJECT}]),
        ("fabricVRFs.red.evpnExportFilter.defaultAction.type", "next"),
        ("fabricVRFs.red.evpnExportFilter.defaultAction.modifyRoute", {"removeAllCommunities": True}),
        (
            "fabricVRFs.red.evpnExportFilter.items",
            [BY_COMMUNITY],
        ),
        ("fabricVRFs.mgmt", {"vni": 1}),
        ("layer2s.1.mirrorAcls", [{}]),
        ("layer2s.1.disableSegmentation", True),
        ("layer2", [NET]),
    ],
)
def test_a_field_that_the_agent_cannot_apply_is_refused_by_name_also_in_what_an_operator_left(path, value):
    spec, (*parents, field) = whole(), path.split(".")
    spec["fabricVRFs"]["red"]["vrfImports"] = []  # it shares its filter
    reduce(dict.get, parents, spec)[field] = value
    for metadata in ({}, {"ownerReferences": [{"kind": "Node"}]}):
        with pytest.raises(Failure, match=f"The config of a: .*spec.{path}") as refusal:
            planned(existing={"a": {"metadata": {"name": "a", **metadata}, "spec": spec}})
        assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [({}, {"ge": 44, "le": 128}, False), ({"le": 64}, {"le": 65}, False), ({"ge": 44}, {"ge": 44, "le": 128}, True)],
)
def test_entries_are_the_same_only_if_their_ranges_are(one, other, same):
    entries = [{"cidr": "::/0", "action": "deny", **one}, {"cidr": "::/0", "action": "permit", **other}]
    spec = {"vrf": [{"vrf": "blue", "seq": 1, "import": entries}]}
    if same:
        with pytest.raises(Failure, match="same cidr, ::/0 of the lengths 44 to 128"):
            parse_node(spec, SETTINGS)
    else:
        assert len(parse_node(spec, SETTINGS).vrfs[0].policies[0].imports) == 2
