"""The undo of a firewall, judged by what the real programs print."""

import json
import random
import re

import pytest

from plugins.module_utils.errors import Failure
from plugins.module_utils.host.state.firewall import Firewall

# A pod has its own iptables, whatever the host has.
KUBE_PROXY = """
iptables-nft-restore --noflush <<END
*filter
:KUBE-FORWARD - [0:0]
:cali-FORWARD - [0:0]
-I FORWARD -m comment --comment "kubernetes forwarding rules" -j KUBE-FORWARD
-I INPUT -m conntrack --ctstate NEW -j KUBE-FORWARD
-A FORWARD -m comment --comment "cali:S93hcgKJrXEqnTfs" -m mark --mark 0x10000/0x10000 -j ACCEPT
-A KUBE-FORWARD -m conntrack --ctstate INVALID -j DROP
COMMIT
*nat
:KUBE-SERVICES - [0:0]
-I PREROUTING -j KUBE-SERVICES
COMMIT
END
"""
IPTABLES_RULES = """
iptables-nft -N admins; iptables-nft -A admins -s 192.0.2.0/24 -m comment --comment "kubernetes admins" -j ACCEPT
iptables-nft -A INPUT -p tcp --dport 22 -j admins; iptables-nft -A INPUT -m recent --name seen --set
iptables-nft -P INPUT DROP; iptables-nft -t nat -A POSTROUTING -s 192.0.2.0/24 -j MASQUERADE
ip6tables-nft -A INPUT -p udp -j DROP
"""
NFT_RULES = """
nft -f - <<END
table ip filter {
  set admins { type ipv4_addr; elements = { 192.0.2.1, 192.0.2.2, 192.0.2.3 }; }
  chain ssh { ip saddr @admins accept; drop; }
  chain INPUT { type filter hook input priority 0; policy drop; ct state established accept; tcp dport 22 jump ssh; }
}
table ip nat {
  chain early { type nat hook prerouting priority -150; tcp dport 80 redirect to 8080 comment "a # b  c"; }
}
table inet own { chain docker-guard { type filter hook input priority 5; udp dport 53 accept; }; }
END
"""
IPTABLES_CHANGES = [
    "iptables-nft -I INPUT -j DROP",
    "iptables-nft -A FORWARD -p tcp -m comment --comment 'for kube' -j REJECT",
    "iptables-nft -P FORWARD DROP",
    "iptables-nft -P INPUT ACCEPT",
    "iptables-nft -N new; iptables-nft -A new -j RETURN; iptables-nft -I OUTPUT -j new",
    "iptables-nft -t raw -A PREROUTING -p udp -j DROP",
    "iptables-nft -t nat -F POSTROUTING",
    "ip6tables-nft -F; ip6tables-nft -P OUTPUT DROP",
]
NFT_CHANGES = [
    "nft insert rule ip filter INPUT ct state new drop",
    "nft add rule ip filter FORWARD 'ip saddr { 192.0.2.8, 192.0.2.9 } jump { udp dport 1 accept; drop; }'",
    "nft add chain ip filter FORWARD '{ policy drop; }'",
    "nft add chain ip filter late '{ type filter hook output priority 9; policy drop; }'",
    "nft add chain ip nat OUTPUT '{ type nat hook output priority 7; policy drop; }'",
    "nft add set ip nat new '{ type inet_service; }'; nft add rule ip nat PREROUTING tcp dport @new drop",
    "nft add table inet new; nft add chain inet new input '{ type filter hook input priority 0; policy drop; }'",
    "nft add table ip nat '{ flags dormant; }'",
]
CHANGES_OF_NFT_RULES = [
    "nft flush chain ip filter ssh",
    "nft delete element ip filter admins '{ 192.0.2.2 }'; nft add element ip filter admins '{ 192.0.2.9 }'",
    "nft flush chain ip nat early; nft delete chain ip nat early; nft add chain ip nat early",
    "nft flush chain inet own docker-guard",
]


def set_endpoint(node, number):
    node.shell(f"""iptables-nft-restore --noflush <<END
*nat
:KUBE-SERVICES - [0:0]
:KUBE-SEP-{number} - [0:0]
-A KUBE-SERVICES -m comment --comment default/web -j KUBE-SEP-{number}
-A KUBE-SEP-{number} -p tcp -j DNAT --to-destination 10.0.0.{number}:80
COMMIT
END""")


def picture(node):
    """The host's own objects, and the cluster's chains with their handles, which show a rule that was written again."""
    own, clusters = {}, []
    for item in json.loads(node.shell("nft --json --stateless list ruleset"))["nftables"][1:]:
        ((kind, it),) = item.items()
        if re.match("KUBE-|cali-", it.get("chain", it.get("name"))):
            clusters.append(it)
            continue
        del it["handle"]
        is_default = (it.get("policy"), it.get("name", "").isupper()) == ("accept", True)
        if not is_default and not (kind == "table" and it["family"] != "inet"):
            own.setdefault((kind, it["family"], it.get("table"), it.get("chain", it.get("name"))), []).append(it)
    return own, "dormant" in node.shell("nft list ruleset"), clusters


def saved(node, tool="iptables-nft"):
    return [line for line in node.shell(f"{tool}-save").splitlines() if re.match(r"-A|:\S+ (DROP|-)|# Table", line)]


def record(node, change):
    """As the record on the disk has it."""
    before = Firewall(node.machine).read()
    change() if callable(change) else node.shell(change)
    return json.loads(json.dumps(Firewall(node.machine).compare(before, Firewall(node.machine).read())))


def put_back(node, altered):
    return Firewall(node.machine).put_back(altered)


@pytest.mark.parametrize(
    ("program", "answer"),
    [
        ("iptables-save", (4, "iptables-save v1.8.9 (nf_tables): Could not fetch rule set generation id\n")),
        ("ip6tables-save", (124, "It did not end within 150 s.")),
        ("iptables-save", (127, "[Errno 12] Cannot allocate memory")),
        ("iptables", (1, "")),
        ("nft", (127, "nft: error while loading shared libraries: libnftables.so.1\n")),
        ("nft", (1, "netlink: Error: cache initialization failed: Operation not permitted\n")),
    ],
)
def test_a_program_that_fails_once_does_not_read_as_no_rules(node, program, answer):
    node.shell(IPTABLES_RULES)
    node.answers[program] = answer
    with pytest.raises(Failure, match=f"cannot be read: '{program}.*exit code {answer[0]}.*run again"):
        Firewall(node.machine).read()


def test_a_read_that_fails_in_the_undo_changes_nothing(node):
    node.shell(IPTABLES_RULES)
    altered = record(node, "iptables-nft -I INPUT -j DROP")
    changed = saved(node)
    node.answers["iptables-save"] = (1, "Resource temporarily unavailable")
    assert "cannot be read" in put_back(node, altered)[0]
    assert saved(node) == changed


def test_a_missing_program_or_family_is_no_failure(node):
    node.answers["nft"] = (3, "mnl.c:60: Unable to initialize Netlink socket: Protocol not supported\n")
    node.answers["ip6tables-save"] = (1, "Cannot initialize: Address family not supported by protocol\n")
    assert Firewall(node.machine).read() == {}
    node.missing = {"iptables", "nft"}
    assert record(node, KUBE_PROXY) == {}


def test_a_table_that_no_program_can_show_stops_the_change(node):
    node.shell(NFT_RULES)
    node.missing = {"nft"}
    with pytest.raises(Failure, match=r"table filter.*Install the package nftables"):
        Firewall(node.machine).read()


@pytest.mark.parametrize("missing", [set(), {"iptables"}])
def test_endpoints_that_change_are_no_part_of_the_change(node, missing):
    node.missing = missing
    assert record(node, lambda: (node.shell(KUBE_PROXY), set_endpoint(node, 1))) == {}
    node.shell(NFT_RULES)
    assert record(node, lambda: set_endpoint(node, 2)) == {}


HOSTS = {
    "only iptables": ({"nft"}, IPTABLES_RULES, IPTABLES_CHANGES),
    "only nft": ({"iptables"}, NFT_RULES, NFT_CHANGES + CHANGES_OF_NFT_RULES),
    "both, with rules from iptables": (set(), IPTABLES_RULES, IPTABLES_CHANGES + NFT_CHANGES),
    "both, with rules from nft": (set(), NFT_RULES, IPTABLES_CHANGES[:6] + NFT_CHANGES + CHANGES_OF_NFT_RULES),
}


@pytest.mark.parametrize("seed", [*range(11, 16), *(pytest.param(it, marks=pytest.mark.slow) for it in range(16, 111))])
@pytest.mark.parametrize("kind", HOSTS)
def test_any_changes_go_back_around_the_clusters_rules(node, kind, seed):
    node.missing, rules, changes = HOSTS[kind]
    node.shell(KUBE_PROXY + rules)
    before, chance = (picture(node)[:2], saved(node)), random.Random(seed)
    # iptables may refuse a table in which nft has written.
    chosen = sorted(chance.sample(changes, chance.randint(1, 6)), key=changes.index)
    altered = record(node, "\n".join(f"({change}) || true" for change in chosen))
    node.shell("nft add chain ip nat KUBE-SEP-LATER; nft add rule ip nat KUBE-SERVICES jump KUBE-SEP-LATER")
    clusters = picture(node)[2]
    for _try in range(2):
        assert put_back(node, altered) == [], chosen
        assert (picture(node)[:2], [line for line in saved(node) if "LATER" not in line]) == before, chosen
        assert picture(node)[2] == clusters


@pytest.mark.parametrize("kind", HOSTS)
@pytest.mark.parametrize("resynced", ["before the seal", "after the seal", "after the undo"])
def test_a_flushed_ruleset_gets_the_hosts_rules_back_and_no_stale_ones(node, kind, resynced):
    node.missing, rules, _changes = HOSTS[kind]
    node.shell(KUBE_PROXY + rules)
    set_endpoint(node, 1)
    before = picture(node)[0]
    altered = record(node, f"nft flush ruleset; {KUBE_PROXY if resynced == 'before the seal' else ''}")
    if resynced == "after the seal":
        node.shell(KUBE_PROXY)
    assert put_back(node, altered) == []
    assert "10.0.0.1" not in node.shell("nft list ruleset")
    if resynced == "after the undo":
        node.shell(KUBE_PROXY)

    def in_any_order(objects):
        return {key: sorted(map(str, items)) for key, items in objects.items()}

    after = picture(node)[0]
    if kind == "both, with rules from nft":  # There, Calico's rule cannot be told from one of the host's.
        del before["rule", "ip", "filter", "FORWARD"], after["rule", "ip", "filter", "FORWARD"]
    assert in_any_order(after) == in_any_order(before)


@pytest.mark.parametrize(
    ("program", "rules", "change"),
    [
        ("nft", IPTABLES_RULES, f"{NFT_CHANGES[6]}; {NFT_CHANGES[3]}"),
        ("nft", IPTABLES_RULES, NFT_CHANGES[6] + "; nft insert rule ip filter INPUT ct state new drop"),
        ("iptables", "nft add rule ip filter INPUT tcp dport 22 accept", "; ".join(IPTABLES_CHANGES)),
    ],
    ids=["nft", "nft in a shared table", "iptables"],
)
def test_a_role_installs_the_program_that_it_uses(node, program, rules, change):
    node.missing = {program}
    node.shell(KUBE_PROXY + rules)
    before = saved(node), picture(node)[2]
    altered = record(node, lambda: (node.missing.clear(), node.shell(change)))
    assert put_back(node, altered) == []
    node.missing = {program}
    assert put_back(node, altered) == []
    assert (sorted(saved(node)), picture(node)[2]) == (sorted(before[0]), before[1])
    assert "inet new" not in node.shell("nft list tables")


@pytest.mark.parametrize(
    ("program", "rules", "change"),
    [
        ("nft", NFT_RULES, "nft flush ruleset"),
        ("iptables", IPTABLES_RULES, "iptables-nft -F admins; iptables-nft -P FORWARD DROP"),
    ],
    ids=["nft", "iptables"],
)
def test_a_role_removes_the_program(node, program, rules, change):
    node.missing = {"iptables"} - {program}
    node.shell(rules)
    before = picture(node)
    altered = record(node, lambda: (node.shell(change), node.missing.add(program)))
    assert f"{program} is not installed" in put_back(node, altered)[0]
    node.missing.remove(program)
    assert put_back(node, altered) == []
    assert picture(node) == before


def test_the_legacy_backend_and_nft_are_two_firewalls(node):
    node.legacy = True
    node.shell(IPTABLES_RULES.replace("-nft", "-legacy") + NFT_RULES)
    before = saved(node, "iptables-legacy"), picture(node)
    altered = record(node, "iptables-legacy -F; nft flush chain ip filter INPUT")
    assert put_back(node, altered) == []
    assert (saved(node, "iptables-legacy"), picture(node)) == before


def test_rules_are_not_written_to_the_backend_that_a_role_has_switched_to(node):
    node.shell(IPTABLES_RULES)
    before = saved(node)
    altered = record(node, lambda: (node.shell("iptables-nft -F"), setattr(node, "legacy", True)))
    assert put_back(node, altered)
    assert saved(node, "iptables-legacy") == []
    node.legacy = False
    assert put_back(node, altered) == []
    assert saved(node) == before


def test_what_cannot_go_back_is_named_and_holds_up_nothing_else(node):
    altered = record(node, "iptables-nft -N new; iptables-nft -A INPUT -j DROP; nft add table inet new")
    node.shell("iptables-nft -A OUTPUT -j new")
    (sentence,) = put_back(node, altered)
    assert sentence.startswith("The firewall's table 'iptables filter' is not as before in new: iptables-restore said:")
    assert saved(node) == [":new - [0:0]", "-A OUTPUT -j new"]


def test_a_rule_that_nft_cannot_load_is_named(node):
    node.shell(IPTABLES_RULES + NFT_RULES)
    altered = record(node, "nft flush chain ip filter INPUT")
    assert put_back(node, altered) == ["The firewall's table 'nft ip filter' is not as before in chain INPUT."]
    assert "jump ssh" in node.shell("nft list chain ip filter INPUT")


@pytest.mark.parametrize("ports", ["@ports", "{ 23, 25 }"])
def test_a_rule_that_iptables_shows_wrongly_comes_back_as_it_was(node, ports):
    node.shell(f"""iptables-nft -A INPUT -p udp -j ACCEPT; nft add set ip filter ports '{{ type inet_service; }}'
    nft add rule ip filter INPUT 'tcp dport {ports} counter drop'""")
    before = node.shell("nft --stateless list ruleset")
    assert put_back(node, record(node, "nft flush chain ip filter INPUT")) == []
    assert node.shell("nft --stateless list ruleset") == before


def test_a_load_that_reports_success_and_does_nothing_is_noticed(node):
    altered = record(node, "iptables-nft -A INPUT -j DROP")
    node.answers["iptables-restore"] = (0, "")
    assert put_back(node, altered) == ["The firewall's table 'iptables filter' is not as before in INPUT."]


def test_a_table_that_stayed_is_still_named_once_its_program_is_removed(node):
    node.missing = {"nft"}
    altered = record(node, lambda: (node.missing.clear(), node.shell("nft add table inet new")))
    firewall = Firewall(node.machine)
    node.machine.path("/run").rmdir()
    assert firewall.put_back(altered)
    node.missing = {"nft"}
    assert "'nft inet new' is not as before" in firewall.put_back(altered)[0]


def test_addresses_that_traffic_adds_to_a_set_are_no_change(node):
    node.shell("nft add table inet own; nft add set inet own banned '{ type ipv4_addr; flags timeout; }'")
    assert record(node, "nft add element inet own banned '{ 192.0.2.1 timeout 1h, 192.0.2.2, 192.0.2.3 }'") == {}


def test_the_dump_has_every_rule(node):
    node.shell(KUBE_PROXY + IPTABLES_RULES + "nft add table inet new")
    dump = Firewall(node.machine).dump()
    assert all(line in dump for line in [*saved(node), *saved(node, "ip6tables-nft"), "table inet new"])
    node.answers["iptables-save"] = (1, "No luck")
    assert re.search("No luck.*table inet new", Firewall(node.machine).dump(), re.DOTALL)


def test_a_record_of_the_earlier_release_goes_back_without_its_stale_endpoints(node):
    """That release recorded a table's whole text on a host without iptables."""
    node.missing = {"iptables"}
    node.shell(KUBE_PROXY + NFT_RULES)
    set_endpoint(node, 1)
    before, old = picture(node)[0], node.shell("nft --stateless list table ip nat")
    node.shell("nft flush chain ip nat early")
    set_endpoint(node, 2)
    altered = {"nft ip nat": [old, node.shell("nft --stateless list table ip nat")]}
    clusters = picture(node)[2]
    assert put_back(node, altered) == []
    assert picture(node) == (before, False, clusters)
    node.missing = set()
    node.shell("ip6tables-nft -P INPUT DROP")
    assert put_back(node, {"ip6tables filter INPUT": [["ACCEPT", "-p udp -j DROP"], ["DROP"]]}) == []
    assert saved(node, "ip6tables-nft") == ["-A INPUT -p udp -j DROP"]
