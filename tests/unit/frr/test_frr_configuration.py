import random

import pytest
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from plugins.module_utils.errors import Failure
from plugins.module_utils.frr import base, parts, plan, tree, vtysh
from plugins.module_utils.frr.settings import ARGUMENTS
from plugins.module_utils.host.machine import Machine

PEER = {"address": "192.0.2.2"}


def build(**options):
    result = ArgumentSpecValidator(ARGUMENTS).validate({"asn": 65000, **options})
    assert not result.error_messages
    return base.build(result.validated_parameters)


def test_one_list_serves_a_mesh():
    text = tree.render(build(router_id="192.0.2.1", neighbors=[{"address": "192.0.2.1"}, PEER]))
    assert "neighbor 192.0.2.2 remote-as internal" in text
    assert "neighbor 192.0.2.1" not in text


def test_a_peer_gets_only_the_own_networks_unless_asked():
    config = build(networks=["10.0.0.0/8"], neighbors=[PEER, {"address": "192.0.2.3", "advertise": "all"}])
    unicast = config["router bgp 65000"]["address-family ipv4 unicast"]
    assert [line for line in unicast if "route-map" in line] == ["neighbor 192.0.2.2 route-map own_ipv4 out"]
    assert config["route-map own_ipv4 permit 10"] == {"match ip address prefix-list own": {}}
    assert "ip prefix-list own seq 1 permit 10.0.0.0/8" in config


@pytest.mark.parametrize("breaker", ["\n", "\r", "\x0b", "\x85", "\u2028", "\x00", "%x\n"])
@pytest.mark.parametrize(
    "options",
    [
        lambda tail: {"router_id": f"192.0.2.1{tail}"},
        lambda tail: {"networks": [f"fd00::/64{tail}"]},
        lambda tail: {"neighbors": [{"address": f"fe80::1{tail}"}]},
        lambda tail: {"neighbors": [{"interface": f"e{tail}"}]},
        lambda tail: {"neighbors": [{**PEER, "remote_as": f"1{tail}"}]},
        lambda tail: {"neighbors": [{**PEER, "description": f"a{tail}"}]},
        lambda tail: {"neighbors": [{**PEER, "password": f"a{tail}"}]},
        lambda tail: {"neighbors": [{**PEER, "update_source": f"lo{tail}"}]},
        lambda tail: {"vrfs": [{"name": f"a{tail}"}]},
        lambda tail: {"vrfs": [{"name": "a", "vni": 1, "route_targets": [f"1:1{tail}"]}]},
    ],
)
def test_no_value_can_add_a_line(options, breaker):
    assert build(**options(""))
    for tail in (breaker, f"{breaker}end"):
        with pytest.raises(Failure):
            build(**options(tail))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"asn": None}, "frr_asn is missing"),
        ({"asn": 2**32}, "frr_asn is 4294967296"),
        ({"keepalive": 11}, "frr_keepalive is 11; it must be a whole number from 1 to 10"),
        ({"networks": ["10.0.0.1/8"]}, r"frr_networks\[0\].*host bits"),
        ({"neighbors": [{}]}, "either an address or an interface"),
        ({"neighbors": [{"address": "fd00::1"}, {"address": "FD00:0::1"}]}, r"frr_neighbors\[1\] repeats fd00::1"),
        ({"neighbors": [{**PEER, "remote_as": 1, "route_reflector_client": True}]}, "another AS"),
        ({"neighbors": [{**PEER, "ebgp_multihop": 2}]}, "same AS"),
        ({"vrfs": [{"name": "vr.blue"}]}, "other than default"),
        ({"vrfs": [{"name": "a", "route_targets": ["1:1"]}]}, "route_targets but no vni"),
    ],
)
def test_bad_values_are_named(options, message):
    with pytest.raises(Failure, match=message):
        build(**options)


def test_a_bad_password_is_not_repeated():
    with pytest.raises(Failure) as caught:
        build(neighbors=[{**PEER, "password": "two words"}])
    assert "two" not in str(caught.value)


def test_rendering_and_parsing_agree():
    chance = random.Random(1)
    for _run in range(50):
        neighbors = [
            {"address": f"192.0.2.{n}", "families": chance.sample(sorted(base.FAMILIES), chance.randint(0, 3))}
            for n in chance.sample(range(1, 200), chance.randint(0, 5))
        ]
        config = build(neighbors=neighbors, vrfs=[{"name": "a", "vni": 5, "neighbors": neighbors}])
        assert tree.parse(tree.render(config)) == config
        assert tree.script(config, config) == ""


def test_the_script_leaves_other_neighbours_alone():
    script = tree.script(build(neighbors=[PEER, {"address": "192.0.2.3"}]), build(neighbors=[PEER, {"interface": "e"}]))
    assert " no neighbor 192.0.2.3 remote-as internal\n" in script
    assert " neighbor e interface remote-as internal\n" in script
    assert "192.0.2.2" not in script
    assert "no router" not in script


def test_a_vni_is_removed_before_its_bgp_instance():
    script = tree.script(build(vrfs=[{"name": "a", "vni": 5}]), build()).splitlines()
    assert script == ["vrf a", " no vni 5", "exit-vrf", "no router bgp 65000 vrf a", "no vrf a"]


def test_forwarding_and_the_host_name_are_not_managed():
    assert tree.managed(tree.parse("hostname a\nno ipv6 forwarding\nvrf idle\nexit-vrf\nend\n")) == {}


def test_a_default_that_some_releases_show_is_not_negated():
    wanted = build(neighbors=[{"interface": "e"}])
    running = tree.join(wanted, {"router bgp 65000": tree.lines("no neighbor e capability link-local")})
    assert tree.managed(running) == tree.managed(wanted)
    switched_on = tree.join(wanted, {"router bgp 65000": tree.lines("neighbor e capability link-local")})
    assert " no neighbor e capability link-local\n" in tree.script(tree.managed(switched_on), tree.managed(wanted))


@pytest.mark.parametrize(
    ("line", "one", "other"),
    [
        ("ipv6 prefix-list a seq 1 deny {} le 128", "::ffff:0.0.0.0/96", "::ffff:0:0/96"),
        ("ipv6 prefix-list a seq 1 deny {}", "::192.0.2.0/120", "::c000:200/120"),
        ("router bgp 1\n neighbor {} description a", "::ffff:192.0.2.9", "::ffff:c000:209"),
        ("route-map a permit 1\n set community {} 1:1", "internet", "0:0"),
    ],
)
def test_two_spellings_of_one_value_are_no_difference(line, one, other):
    assert tree.managed(tree.parse(line.format(one))) == tree.parse(line.format(other))


@pytest.mark.parametrize("setting", ["description", "password"])
def test_free_text_keeps_its_spelling(setting):
    config = tree.parse(f"router bgp 1\n neighbor e {setting} ::ffff:192.0.2.9")
    assert tree.managed(config) == config


def test_frrs_complaint_is_not_lost_among_its_progress_lines():
    progress = "".join(f"[{n}|bgpd] sending configuration\n[{n}|bgpd] done\n" for n in range(5))
    output = f"{progress}Waiting for children to finish applying config...\n% Unknown command\n"
    with pytest.raises(Failure, match=r"not loaded: % Unknown command$"):
        vtysh.check(Machine(lambda _command: (1, output)), "")


def test_the_agents_part_follows_the_as_number():
    agent = {parts.ROUTER: tree.lines("mine"), f"{parts.ROUTER} vrf vr.a": tree.lines("also")}
    joined = parts.joined(build(asn=7), agent)
    assert {"mine", "bgp log-neighbor-changes"} <= set(joined["router bgp 7"])
    assert [line for line in joined if line.startswith("router")] == ["router bgp 7", "router bgp 7 vrf vr.a"]


def test_a_changed_password_shows_but_is_not_shown():
    old, new = (build(neighbors=[{**PEER, "password": word}]) for word in ("hunter1", "hunter2"))
    diff = tree.redacted_diff(tree.render(old), tree.render(new))
    assert diff["before"] != diff["after"]
    assert "hunter" not in f"{diff} {tree.differences(old, new)}"
    assert len(set(tree.redacted_diff(tree.render(old), tree.render(old)).values())) == 1


def test_other_daemons_and_options_are_kept():
    text = '#bgpd=no\nbgpd=no\nospfd=yes\nbgpd_options="-A ::1"'
    assert plan.with_daemons(text, {"bgpd", "bfdd"}) == text.replace("\nbgpd=no", "\nbgpd=yes") + "\nbfdd=yes\n"


def test_a_part_of_a_later_format_is_refused(tmp_path):
    (tmp_path / "part").write_text("! nodesmith.kube part, format 2\n")
    with pytest.raises(Failure, match="upgrade"):
        parts.read(Machine(root=tmp_path), "part")
