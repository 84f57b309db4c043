"""Whose firewall rule is whose."""

from plugins.module_utils.host.machine import Machine
from plugins.module_utils.host.state import iptables, nftables
from plugins.module_utils.host.state.netfilter import is_cluster_name, list_rules, merge_rules


def test_firewall_rules_go_back_around_those_of_kubernetes():
    services, forward = "-m conntrack --ctstate NEW -j KUBE-SERVICES", '-m comment --comment "cali:x1" -j ACCEPT'
    now = [services, "-j DROP", "-p tcp --dport 22 -j ACCEPT", forward, "-j LOG"]
    wanted = ["-p tcp --dport 22 -j ACCEPT", "-j REJECT"]
    merged = list(merge_rules(now, wanted, iptables.is_cluster_rule))
    assert merged == [(0, services), (2, wanted[0]), (3, forward), (None, wanted[1])]


def test_names_decide_and_comments_do_not():
    assert not iptables.is_cluster_rule('-p tcp --dport 10250 -m comment --comment "kubernetes kubelet" -j DROP')
    assert not nftables.is_cluster_rule('tcp dport 10250 drop comment "jump kube-api"')
    assert nftables.is_cluster_rule('counter accept comment "cali:x1"')
    assert not any(map(is_cluster_name, ["INPUT", "ufw-user-input", "filter", "multicast", "kubelet-guard"]))
    assert all(map(is_cluster_name, ["KUBE-FIREWALL", "CNI-HOSTPORT-DNAT", "cali-INPUT", "CILIUM_INPUT", "kube-proxy"]))


def test_a_warning_in_the_middle_of_a_rule_is_no_part_of_it():
    output = "tcp dport 2# Warning: table ip nat is managed by iptables-nft, do not touch!\n2 accept\n"
    assert list_rules(Machine(lambda command: (0, output)), nftables.LIST_RULESET) == "tcp dport 22 accept\n"
