"""The host agent on real nodes, without VRFs. Each test starts and ends with no config."""

import json
import random
import re
import socket

import pytest

from plugins.module_utils.host.machine import Machine
from plugins.module_utils.host_agent import reconciler
from tests.e2e.host_tasks import Agent, config, install_agent, mesh, network, play, role, vtysh_json
from tests.support.watching import eventually

NODES = ("worker-1", "worker-2")
BARE = "worker-3"
UPSTREAM = "/agent.Agent/SetConfiguration"
TCP = "127.0.0.1:50042"
GATEWAY = {"anycastMac": "1A:EE:CF:00:00:01", "anycastGateways": ["10.9.0.1/24", "fd09::1/64"]}
WITH_PORT = {"createMacVLANInterface": True}


@pytest.fixture(scope="module")
def agents(lab):
    install_agent(lab, NODES, host_agent_listen_tcp="{{ inventory_hostname == 'worker-2' }}")
    yield [Agent(lab, node) for node in NODES]
    lab.reset(*NODES)


@pytest.fixture
def one(agents):
    yield from emptied(agents[0])


@pytest.fixture
def two(agents):
    yield from emptied(agents[1])


def emptied(agent):
    yield agent
    agent.call("RollBack", hash="")
    assert agent.links() == {}


def attach(agent, number, address):
    """A namespace on the network, as the macvlan plugin makes for a pod."""
    agent.sh(
        f"ip netns add pod; ip link add pod link vlan.{number} netns pod type macvlan mode bridge;"
        f"ip -n pod address add {address}/24 dev pod; ip -n pod link set pod up"
    )


def ping(agent, address):
    return "ok" in agent.sh(f"ip netns exec pod ping -c1 -W1 {address} >/dev/null && echo ok", check=False)


def cutting(lab):
    """The node takes the control plane's address for its own."""
    return network(9, anycastMac="02:00:00:00:00:09", anycastGateways=[f"{lab.control_address}/32"])


def answers(lab, node):
    try:
        socket.create_connection((lab.address(node), 22), 1).close()
    except OSError:
        return False
    return True


def framed(payload):
    """A NetworkConfiguration, by the protobuf encoding rules: field 1, a varint length, the bytes."""
    length, prefix = len(payload), b"\x0a"
    while length > 127:
        length, prefix = length >> 7, prefix + bytes([length & 127 | 128])
    return prefix + bytes([length]) + payload


def test_devices_are_as_specified(lab, one):
    one.keep("a", network(1, **GATEWAY, **WITH_PORT), neighSuppression=True)

    links = one.links()
    vxlan = links["vx.10001"]
    data, port = vxlan["linkinfo"]["info_data"], vxlan["linkinfo"]["info_slave_data"]
    assert {name: link.get("master") for name, link in links.items()} == {
        "l2.1": None,
        "vx.10001": "l2.1",
        "l2v.1": "l2.1",
        "vlan.1": None,
    }
    assert {(link["mtu"], "UP" in link["flags"]) for link in links.values()} == {(1400, True)}
    assert (data["id"], data["local"], data["port"], data["learning"]) == (10001, lab.address(one.node), 4789, False)
    assert (port["learning"], port["hairpin"], port["neigh_suppress"]) == (False, False, True)
    assert (vxlan["address"], links["l2.1"]["address"]) == ("02:54:0a:4d:00:0b", "1a:ee:cf:00:00:01")
    assert [found["local"] for link in links.values() for found in link["addr_info"]] == ["10.9.0.1", "fd09::1"]
    assert one.sh("cd /proc/sys/net; cat ipv4/conf/l2.1/arp_accept ipv6/neigh/l2.1/base_reachable_time_ms").split() == [
        "1",
        "30000",
    ]


def test_networks_come_and_go_without_a_lost_packet(one, two):
    first = network(1, **WITH_PORT)
    for agent, address in ((one, "10.9.0.11"), (two, "10.9.0.12")):
        agent.keep("a", first)
        attach(agent, 1, address)
    try:
        eventually(lambda: ping(one, "10.9.0.12"))
        one.sh("systemd-run --unit=pinger -p StandardOutput=file:/opt/ping ip netns exec pod ping -Oi0.02 10.9.0.12")
        for agent in (one, two):
            assert agent.keep("b", first, network(2))["changes"] == ["+ bridge l2.2", "+ vxlan vx.10002"]
        one.sh("systemctl restart nodesmith-agent")
        one.keep("c", first)
        replies = re.findall(r"icmp_seq=(\d+) ttl", one.sh("sleep 0.3; systemctl kill -s INT pinger; cat /opt/ping"))
        assert len(replies) > 20
        assert list(map(int, replies)) == list(range(1, len(replies) + 1))
        assert ping(one, "10.9.0.12")

        two.keep("d", network(1, vni=20001, **WITH_PORT))
        assert not ping(one, "10.9.0.12")
    finally:
        for agent in (one, two):
            agent.sh("ip netns delete pod")


def test_only_what_differs_is_changed(one):
    one.keep("a", network(1, **GATEWAY), network(2, **WITH_PORT))
    before = one.links()
    moved = {**GATEWAY, "anycastGateways": ["10.9.0.2/24", "fd09::1/64"]}
    wanted = (network(1, **moved, mtu=1300), network(2, **WITH_PORT))
    one.sh("ip link set l2v.2 nomaster")

    assert one.keep("b", *wanted)["changes"] == [
        "~ bridge l2.1: mtu, addresses",
        "~ vxlan vx.10001: mtu",
        "~ veth l2v.2: master",
    ]
    assert {name: link["ifindex"] for name, link in one.links().items()} == {n: v["ifindex"] for n, v in before.items()}
    assert not one.apply("b", *wanted)["changed"]
    assert one.call("RollBack", hash="a")["changed"]
    assert one.links()["l2.1"]["mtu"] == 1400
    assert not one.call("RollBack", hash="a")["changed"]
    assert "no longer kept" in one.ask("RollBack", hash="b")["text"]


def test_foreign_devices_are_kept_and_adopted_only_on_request(one):
    one.sh("ip link add l2.5 type bridge; ip link add l2.6 type bridge")
    refusal = one.ask("Apply", **config("a", network(5)))
    assert (refusal["code"], "l2.5" in refusal["text"]) == ("FAILED_PRECONDITION", True)

    one.apply("a", network(5), adopt=True)
    one.call("RollBack", hash="")
    assert set(one.links()) == {"l2.5", "l2.6"}

    one.keep("a", network(5), adopt=True)
    one.keep("b")
    assert set(one.links()) == {"l2.6"}
    one.sh("ip link delete l2.6")


def test_local_neighbours_become_host_routes(one):
    def routes():
        found = json.loads(one.sh("ip -json route show table all"))
        return [(route["dst"], route["table"]) for route in found if route.get("protocol") == "125"]

    one.keep("a", network(1, **GATEWAY, advertiseNeighbors=True))
    add = "ip neighbour add dev l2.1 lladdr 02:00:00:00:00:07"
    one.sh(f"{add} 10.9.0.7; {add} fd09::7; {add} fe80::7; {add} 10.9.0.8 extern_learn nud stale")
    eventually(lambda: routes() == [("10.9.0.7", "130"), ("fd09::7", "130")], 5)
    one.sh("ip neighbour delete dev l2.1 fd09::7")
    eventually(lambda: routes() == [("10.9.0.7", "130")], 5)

    one.keep("b", network(1, **GATEWAY))
    assert routes() == []


@pytest.mark.parametrize("event", ["deadline", "kill", "stop", "reboot"])
def test_a_config_that_cuts_the_node_off_undoes_itself(lab, one, event):
    one.keep("good", network(1, **GATEWAY))
    one.apply("bad", cutting(lab), seconds=3 if event == "deadline" else 600)
    assert not answers(lab, one.node)

    if event == "kill":
        one.sh("systemctl kill --signal=KILL nodesmith-agent")
    elif event == "stop":
        one.sh("systemctl stop nodesmith-agent")
    elif event == "reboot":
        lab.stop_node(one.node)
        lab.start_node(one.node)

    eventually(lambda: answers(lab, one.node))
    eventually(lambda: set(one.links()) == {"l2.1", "vx.10001"})
    one.sh("systemctl start nodesmith-agent")
    late = one.ask("Confirm", hash="bad")
    assert (late["code"], "has been undone" in late["text"]) == ("FAILED_PRECONDITION", True)
    status = one.call("Plan", **config("good", network(1, **GATEWAY)))
    assert (status["hash"], status["pending"], status["changes"], status["error"]) == ("good", None, [], "")
    assert status["restored"]["cause"] == ("deadline" if event == "deadline" else "restart")


@pytest.mark.slow
def test_devices_are_restored_while_frr_is_down(lab, one):
    one.keep("good", network(1))
    one.apply("bad", cutting(lab), seconds=4)
    one.sh("systemctl stop frr")
    try:
        eventually(lambda: set(one.links()) == {"l2.1", "vx.10001"})
        assert one.ask("Apply", **config("next", network(2)))["code"] == "FAILED_PRECONDITION"
        assert "FRR" in one.call("Status")["error"]
    finally:
        one.sh("systemctl reset-failed frr; systemctl start frr")
    eventually(lambda: one.call("Status")["error"] == "")


def test_a_bad_config_goes_even_if_the_good_one_no_longer_fits(lab, one):
    one.keep("good", network(1))
    one.apply("bad", network(1), cutting(lab))
    one.sh("ip link set eth0 mtu 1440; systemctl restart nodesmith-agent")
    try:
        assert set(one.links()) == {"l2.1", "vx.10001"}
        assert "Lower the mtu" in one.call("Status")["error"]
    finally:
        one.sh("ip link set eth0 mtu 1500")


def test_a_config_that_the_kernel_refuses_is_undone_at_once(one):
    one.sh("ip link add holder up type vxlan external dstport 4789")  # it shares its port with no other tunnel
    try:
        answer = one.ask("Apply", **config("bad", network(2)))
        assert answer["code"] == "ABORTED"
        assert "vx.10002" in answer["text"]
        assert one.links() == {}
    finally:
        one.sh("ip link delete holder")


def test_bad_requests_get_an_error_and_change_nothing(one):
    one.keep("good", network(1))
    process = one.sh("systemctl show --property=MainPID nodesmith-agent")
    apply = "/nodesmith.agent.v1.Transactions/Apply"
    noise = random.Random(4).randbytes(4096)
    injected = {"vrf": [{"vrf": "a\nrouter rip", "seq": 1, "import": [], "export": []}]}
    for method, data, code in [
        (UPSTREAM, noise, "INVALID_ARGUMENT"),
        (UPSTREAM, b"", "INVALID_ARGUMENT"),
        (UPSTREAM, framed(b"{}"), "INVALID_ARGUMENT"),
        (UPSTREAM, framed(b'{"spec": {"networks": {}}}'), "INVALID_ARGUMENT"),
        (UPSTREAM, framed(json.dumps({"spec": injected}).encode()), "INVALID_ARGUMENT"),
        (UPSTREAM, framed(b" " * 5_000_000), "RESOURCE_EXHAUSTED"),
        (apply, noise, "INVALID_ARGUMENT"),
        (apply, b"[" * 1_000_000, "INVALID_ARGUMENT"),
        (apply, json.dumps(config("x", seconds=10**9)).encode(), "INVALID_ARGUMENT"),
        (apply, json.dumps(config("x", network(2, vrf="absent"))).encode(), "INVALID_ARGUMENT"),
        ("/agent.Agent/Other", b"", "UNIMPLEMENTED"),
    ]:
        assert one.send(method, data)["code"] == code, data[:80]
    one.sh(
        "python3 -c \"import socket; s = socket.socket(socket.AF_UNIX); s.connect('/run/nodesmith-agent/agent.sock');"
        " s.sendall(b'GET / HTTP/1.1' * 99)\""
    )

    assert one.call("Plan", **config("good", network(1)))["changes"] == []
    assert one.sh("systemctl show --property=MainPID nodesmith-agent") == process


def test_upstreams_call_and_who_may_make_it(one, two):
    spec = {"revision": "abc", "layer2": [network(3, **GATEWAY)], "vrf": None, "routingTable": []}
    whole = {"kind": "NodeNetworkConfig", "metadata": {"name": "n"}, "spec": spec, "status": {"configStatus": ""}}
    message = framed(json.dumps(whole).encode()) + b"\x10\x01"  # and a field of a later version

    for agent, address in ((one, Agent.SOCKET), (two, TCP)):
        answer = agent.send(UPSTREAM, message, address)
        assert (answer["code"], answer["text"]) == ("OK", "")
        assert set(agent.links()) == {"l2.3", "vx.10003"}
        assert agent.call("Status")["pending"] is None

    assert one.send(UPSTREAM, message, user="lab")["code"] == "UNAVAILABLE"
    assert one.sh("ss -Hltn sport = 50042") == ""
    assert re.fullmatch(
        r"LISTEN \S+ \S+ \[?(::ffff:)?127.0.0.1\]?:50042 \S+", " ".join(two.sh("ss -Hltn sport = 50042").split())
    )
    assert two.send("/nodesmith.agent.v1.Transactions/Status", b"{}", TCP)["code"] == "UNIMPLEMENTED"
    two.apply("pending")
    assert "waits for its confirmation" in two.send(UPSTREAM, message, TCP)["text"]


def test_the_role_and_the_agent_keep_each_others_part(lab, one):
    filters = {"vrf": "mgmt", "seq": 10, "import": [{"cidr": "10.1.0.0/16", "action": "deny"}], "export": []}
    one.call("Apply", **{**config("a", skipVRFConfig=["mgmt"]), "spec": {"vrf": [filters]}})
    one.call("Confirm", hash="a")
    theirs, ours = "network 10.77.0.0/24", "ip prefix-list pl_mgmt_import_0 seq 1 permit 10.1.0.0/16"
    both = "vtysh -c 'show running-config'; cat /etc/frr/frr.conf"

    play(lab, [one.node], [role("frr", frr_networks=["10.77.0.0/24"])], variables=mesh(lab, NODES))
    assert (one.sh(both).count(theirs), one.sh(both).count(ours)) == (2, 2)
    assert "host_agent_state" in play(lab, [one.node], [role("frr", frr_state="absent")], ok=False)

    one.keep("b")
    assert (one.sh(both).count(theirs), one.sh(both).count("mgmt")) == (2, 0)


def test_an_agent_that_cannot_start_gives_way_and_a_removed_one_comes_back(lab, one):
    def installation():
        return one.sh("cat /etc/nodesmith/agent.json /etc/systemd/system/nodesmith-agent.service"), one.call("Status")

    one.keep("a", network(1))
    one.keep("b", network(1), network(2))
    before, devices = installation(), {name: link["ifindex"] for name, link in one.links().items()}
    one.sh("systemd-run --unit=holder python3 -m http.server --bind 127.0.0.1 50042")
    eventually(lambda: one.sh("ss -Hltn sport = 50042"))
    try:
        output = play(lab, [one.node], [role("host_agent", "install", host_agent_listen_tcp=True)], ok=False)
    finally:
        one.sh("systemctl stop holder")
    assert re.search("Cannot listen on 127.0.0.1:50042.* is active again", output), output
    assert (installation(), {name: link["ifindex"] for name, link in one.links().items()}) == (before, devices)

    change = {"rollout_component": {"name": "host_agent", "before": "b", "hash": "absent", "change": "c1"}}
    steps = [role("host_agent", file, host_agent_state="absent") for file in ("main", "verify", "commit")]
    play(lab, [one.node], steps, variables=change)
    assert one.links() == {}
    play(lab, [one.node], [role("host_agent", "rollback")] * 2, variables=change)
    assert (installation(), set(one.links())) == (before, set(devices))


def test_failed_checks_name_the_check_and_the_cause(lab, one):
    peer = lab.address(NODES[1])
    eventually(lambda: vtysh_json(lab, one.node, f"show bgp neighbors {peer}")[peer]["bgpState"] == "Established")
    one.apply("a", network(1))
    closed = {"host": lab.control_address, "port": 9}
    good = {"interfaces": ["eth0", "vx.10001"], "targets": [closed], "api_server": {**closed, "port": 6443}}
    bad = {"interfaces": ["eth9"], "targets": [{"host": "10.77.0.250", "port": 9}], "api_server": closed}
    shut = f"vtysh -c configure -c 'router bgp' -c 'neighbor {peer} shutdown'"
    tasks = [
        {"nodesmith.kube.host_agent_check": good},
        {"command": shut},
        {"nodesmith.kube.host_agent_check": {**bad, "wait_timeout": 0, "connect_timeout": 0.2}},
    ]

    output = play(lab, [one.node], tasks, ok=False)

    assert f"check bgp failed for {peer}: the session was established and is now Idle" in output
    assert "check interface failed for eth9: it does not exist" in output
    assert "check target failed for 10.77.0.250:9" in output
    assert f"check api_server failed for {lab.control_address}:9: Connection refused" in output


def test_the_preflight_is_the_same_with_and_without_an_agent(lab, one):
    def info(spec, message, **settings):
        task = {"spec": spec, "settings": {"underlayInterface": "eth0", "vnimap": {"blue": 5}, **settings}}
        return [
            {"nodesmith.kube.host_agent_info": task, "register": "found", "ignore_errors": True},
            {"assert": {"that": f"'{message}' in found.msg | default(found.changes)"}},
        ]

    tasks = [
        *info({"layer2": [network(1)]}, "+ vxlan vx.10001"),
        *info({"layer2": [network(1, mtu=9000)]}, "Lower the mtu"),
        *info({"layer2": [network(1)]}, "dum.underlay does not exist", underlayInterface=None),
    ]
    if not reconciler.supports_vrf(Machine()):  # containers share this kernel
        tasks += info({"vrf": [{"vrf": "blue", "seq": 1}]}, "no VRF support")

    play(lab, [one.node, BARE], tasks)
