import ast
import subprocess
import sys
import zipfile
from dataclasses import replace

import pytest

from plugins.module_utils.errors import Failure
from plugins.module_utils.frr import tree
from plugins.module_utils.host.machine import Machine
from plugins.module_utils.host_agent import devices, installation, protocol, routing, state
from plugins.module_utils.host_agent.config import Config, Unfit
from plugins.module_utils.host_agent.devices import Link, Tunnel

SETTINGS = {"vrfConfig": {"red": {"vni": 100, "rt": "1:1 1:2"}, "blue": {"vni": 200}}, "skipVRFConfig": ["mgmt"]}
UNDERLAY = Link("dum.underlay", "dummy", owned=False, mtu=9100, addresses=frozenset({"192.0.2.7/32", "fd00::7/128"}))
BASE = tree.parse("""\
router bgp 1
 bgp router-id 198.51.100.7
 neighbor def_mgmt interface remote-as internal
 address-family ipv4 unicast
  neighbor def_mgmt activate
  neighbor def_mgmt route-map own_ipv4_def_mgmt out
""")
NET = {"id": 1, "vni": 11, "mtu": 1500, "createMacVLANInterface": True}
RED = {"vrf": "red", "seq": 10}
BLUE = {"vrf": "blue", "seq": 10}


def wanted(**spec):
    return Config("", spec, SETTINGS).parse()


def host(*links):
    return {link.name: link for link in (UNDERLAY, *links)}


def links(present=None, **spec):
    present = present or host()
    return devices.wanted_links(wanted(**spec), devices.find_underlay("dum.underlay", present), present)


def changes(before, after):
    present = host(*links(**before).values())
    return devices.steps(links(present, **after), present).describe()


def frr(**spec):
    return routing.build(wanted(**spec).network, "192.0.2.7", BASE)


def permit(cidr, **more):
    return {"cidr": cidr, "action": "permit", **more}


def test_the_same_config_changes_nothing():
    spec = {"layer2": [{**NET, "vrf": "red"}], "vrf": [RED], "routingTable": [{"tableId": 1000}]}
    assert changes(spec, spec) == []
    assert len(changes(spec, {})) == len(changes({}, spec)) == 10
    present = host(*links(**spec).values())
    assert devices.surplus(wanted(**spec).network, present) == []
    assert devices.surplus(wanted().network, present) == list(links(**spec))


def test_a_new_vni_replaces_only_the_tunnel():
    assert changes({"layer2": [NET]}, {"layer2": [{**NET, "vni": 12}]}) == ["- device vx.11", "+ vxlan vx.12"]


def test_a_new_vrf_or_mac_makes_the_tunnel_join_again():
    for change, field in (({"vrf": "red"}, "master"), ({"anycastMac": "02:00:00:00:00:01"}, "mac")):
        found = changes({"layer2": [NET], "vrf": [RED]}, {"layer2": [{**NET, **change}], "vrf": [RED]})
        assert found == ["- device vx.11", f"~ bridge l2.1: {field}", "+ vxlan vx.11"]


def test_a_vrf_keeps_its_table_and_a_new_one_takes_the_lowest_free():
    present = host(Link("theirs", "vrf", table=50, owned=False), Link("vr.blue", "vrf", table=51))
    found = links(present, vrf=[RED, BLUE])
    assert (found["vr.blue"].table, found["vr.red"].table) == (51, 52)


def test_a_veth_end_in_a_pod_is_left_there():
    present = host(*links(layer2=[NET]).values())
    del present["vlan.1"]
    present["l2v.1"] = replace(present["l2v.1"], peer=devices.ELSEWHERE)
    assert devices.steps(links(layer2=[NET]), present).describe() == []


@pytest.mark.parametrize(
    ("field", "gateways", "default", "expected"),
    [(None, True, True, True), (None, False, True, False), (False, True, True, False), (True, False, False, True)],
)
def test_neighbour_suppression(field, gateways, default, expected):
    net = {**NET, "neighSuppression": field, "anycastMac": "02:00:00:00:00:01"}
    config = replace(wanted(layer2=[{**net, "anycastGateways": ["10.0.0.1/24"] * gateways}]), neigh_suppression=default)
    found = devices.wanted_links(config, devices.find_underlay("dum.underlay", host()), host())
    assert found["vx.11"].port.neigh_suppress is expected


@pytest.mark.parametrize(
    ("foreign", "adopt", "message"),
    [
        (Link("l2.1", "bridge"), False, "did not create the devices l2.1"),
        (Link("l2.1", "dummy"), True, "l2.1 cannot be adopted"),
        (Link("flannel.1", "vxlan", Tunnel(11, "", "")), True, "vx.11 needs VNI 11, which the device flannel.1 has"),
        (Link("theirs", "vrf", table=1000), True, "taas.1000 needs table 1000"),
    ],
)
def test_foreign_devices_in_the_way(foreign, adopt, message):
    present = host(replace(foreign, owned=False))
    with pytest.raises(Unfit, match=message):
        devices.foreign_in_the_way(links(layer2=[NET], routingTable=[{"tableId": 1000}]), present, adopt)
    assert devices.steps({}, present).delete == []


def test_a_missing_preprovisioned_vrf_is_named():
    with pytest.raises(Unfit, match="no VRF device mgmt"):
        links(layer2=[{**NET, "vrf": "mgmt"}])


def test_an_underlay_with_two_addresses_is_refused_but_still_serves_a_restore():
    present = host(*links(layer2=[NET]).values(), replace(UNDERLAY, addresses={"192.0.2.7/32", "192.0.2.8/32"}))
    with pytest.raises(Unfit, match=r"192\.0\.2\.7, 192\.0\.2\.8"):
        devices.find_underlay("dum.underlay", present)
    assert devices.underlay_in_use("dum.underlay", present).mac == "02:54:c0:00:02:07"


def test_lists_are_numbered_in_seq_order_and_split_by_family():
    late = {**RED, "seq": 20, "export": [permit("fd00::/8", le=128), permit("10.0.0.0/8", ge=9)], "community": "2:2"}
    part = frr(vrf=[late, {**RED, "export": [permit("0.0.0.0/0", ge=0)]}])
    assert [line for line in part if "prefix-list" in line] == [
        "ip prefix-list pl_red_export_0 seq 1 permit 0.0.0.0/0 le 32",
        "ip prefix-list pl_red_export_1 seq 2 permit 10.0.0.0/8 ge 9",
        "ipv6 prefix-list pl_red_export_1 seq 1 permit fd00::/8 le 128",
    ]
    assert list(part["route-map rm6_red_export permit 21"]) == [
        "match ipv6 address prefix-list pl_red_export_1",
        "set community 2:2",
    ]
    assert "route-map rm_red_import deny 65535" in part
    assert "route-target export 1:2" in part["router bgp ASN vrf vr.red"]["address-family l2vpn evpn"]


def test_the_management_vrf_gets_filters_and_no_instance():
    spec = {"import": [{"cidr": "10.0.0.0/8", "action": "deny"}], "aggregate": ["10.1.0.0/16"]}
    part = frr(vrf=[{"vrf": "mgmt", "seq": 10, **spec}])
    assert "ip prefix-list pl_mgmt_import_0 seq 1 permit 10.0.0.0/8" in part
    assert {"route-map rm_mgmt_import deny 11", "route-map rm_mgmt_import permit 65535"} <= set(part)
    assert part["route-map own_ipv4_def_mgmt permit 20"] == tree.lines("call rm_mgmt_export")
    assert [line for line in part if line.startswith(("router", "vrf"))] == ["router bgp ASN"]
    assert part["router bgp ASN"] == {
        "address-family ipv4 unicast": tree.lines(
            "aggregate-address 10.1.0.0/16", "neighbor def_mgmt route-map rm_mgmt_import in"
        )
    }
    assert routing.warnings(wanted(vrf=[{"vrf": "mgmt", "seq": 1}]).network, {})


@pytest.mark.parametrize(("base_id", "expected"), [("198.51.100.7", "192.0.2.7"), ("192.0.2.7", "193.0.2.7")])
def test_a_vrf_never_has_the_default_instances_router_id(base_id, expected):
    part = routing.build(wanted(vrf=[RED]).network, "192.0.2.7", {"router bgp 1": {f"bgp router-id {base_id}": {}}})
    assert f"bgp router-id {expected}" in part["router bgp ASN vrf vr.red"]


def test_communities_are_written_as_frr_shows_them():
    assert routing.communities("additive 65535:65281 10:02 9:1 no-export") == "9:1 10:2 no-export additive"


def test_the_state_survives_and_a_damaged_one_is_not_taken_for_none(tmp_path):
    machine = Machine(root=tmp_path)
    file = machine.path(state.FILE)
    stored = state.State(Config("a", {"layer2": [NET]}, SETTINGS), pending=Config("b"), sessions=["192.0.2.1"])
    state.save(machine, stored)
    assert state.load(machine) == stored
    assert (file.stat().st_mode & 0o777, list(file.parent.iterdir())) == (0o600, [file])
    for text, message in (("", "damaged"), ("[]", "damaged"), ('{"format": 2}', "Upgrade nodesmith.kube")):
        file.write_text(text)
        with pytest.raises(Failure, match=message):
            state.load(machine)


@pytest.mark.parametrize("data", [b"\xff", b"null", b"{}", b'{"spec": null}', b"[" * 100_000, b"9" * 5000])
def test_a_request_without_a_spec_is_not_an_empty_config(data):
    with pytest.raises(Failure):
        protocol.read_upstream(data, {})


def test_the_program_ships_all_that_it_imports_and_needs_only_the_standard_library_to_load(tmp_path):
    program = tmp_path / "agent.pyz"
    program.write_bytes(installation.program())
    lines = [f"import sys; sys.path.insert(0, {str(program)!r})", "import nodesmith.host_agent.server"]
    with zipfile.ZipFile(program) as zipped:
        for name in zipped.namelist():  # also the imports inside functions
            found = ast.walk(ast.parse(zipped.read(name)))
            lines += [f"__package__ = {name.rpartition('/')[0].replace('/', '.')!r}"]
            lines += [ast.unparse(node) for node in found if isinstance(node, ast.ImportFrom) and node.level]
    subprocess.run([sys.executable, "-I", "-S", "-c", "\n".join(lines)], check=True, cwd=tmp_path)
    assert installation.program() == program.read_bytes()


def test_agent_state_format_1(tmp_path):
    machine = Machine(root=tmp_path)
    machine.write(
        state.FILE,
        '{"format":1,"good":{"hash":"g","spec":{"layer2":[{"id":1,"vni":2,"mtu":1400}]},"settings":{}},"previous":null,'
        '"pending":{"hash":"p","spec":{},"settings":{}},"adopted":[],"sessions":["192.0.2.1"],"restored":null}',
    )
    loaded = state.load(machine)
    assert (loaded.good.parse().network.layer2[0].vni, loaded.pending.hash) == (2, "p")
