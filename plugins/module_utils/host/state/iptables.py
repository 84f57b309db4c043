"""Chains as iptables-save prints them and iptables-restore takes them."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ..machine import Machine
from .netfilter import BUILT_IN_CHAINS, is_cluster_name, list_rules, load_rules, merge_rules

TOOLS = {"ip": "iptables", "ip6": "ip6tables"}  # by nft's name of the family
TABLES = ("filter", "nat", "mangle", "raw", "security")
INCOMPATIBLE, PARTLY_COMPATIBLE = "incompatible", "partly compatible"
Chain = list[str]  # its policy, or - for none; and then its rules


def is_cluster_rule(rule: str) -> bool:
    """Whether it uses one of the cluster's chains or sets, or has a CNI's tag. Other comments may say anything."""
    names = re.findall(r'(?:-[jg] |--match-set |--comment "?(?=cali:|cilium:|flanneld ))(\S+)', rule)
    return any(is_cluster_name(name) for name in names)


def parse_chains(tool: str, saved: str) -> dict[str, Chain]:
    """Return the chains by "TOOL TABLE CHAIN", without the cluster's."""
    chains: dict[str, Chain] = {}
    in_table: dict[str, Chain] = {}
    table = ""
    for line in saved.split("\n"):
        if line.startswith("-A "):
            name, _space, rule = line[3:].partition(" ")
            if name in in_table:
                in_table[name].append(rule)
        elif line.startswith("*"):
            table, in_table = line[1:], {}
        elif line.startswith(":") and not is_cluster_name(line[1:]):
            name, policy = line[1:].split()[:2]
            chains[f"{tool} {table} {name}"] = in_table[name] = [policy]
    return chains


def own_chains(tool: str, saved: str) -> dict[str, Chain]:
    """Return the chains without the cluster's rules. A built-in chain that lets everything pass is as good as none."""
    chains = {}
    for key, (policy, *rules) in parse_chains(tool, saved).items():
        chain = [policy, *(rule for rule in rules if not is_cluster_rule(rule))]
        if chain != ["ACCEPT"]:
            chains[key] = chain
    return chains


def hidden_tables(tool: str, saved: str) -> dict[str, str]:
    """Return, by "TOOL TABLE", the tables in which nft has written something that iptables cannot show."""
    found = re.findall(r"^# Table `(\w+)' (is|contains) incompatible", saved, re.MULTILINE)
    return {f"{tool} {table}": INCOMPATIBLE if verb == "is" else PARTLY_COMPATIBLE for table, verb in found}


def restore_chains(machine: Machine, tool: str, table: str, wanted: Mapping[str, Chain | None]) -> None:
    """Make a table's chains as in `wanted`, which has them by name.

    A rule that stays is not written again: a pod's iptables may be newer than the host's.
    """
    now = parse_chains(tool, list_rules(machine, [f"{tool}-save"]) or "")
    declarations, edits, unwanted = [], [], []
    for name, chain in wanted.items():
        policy, *own = chain or ["ACCEPT" if name in BUILT_IN_CHAINS else "-"]
        key = f"{tool} {table} {name}"
        if name in BUILT_IN_CHAINS or key not in now:  # To declare any other chain empties it.
            declarations.append(f":{name} {policy} [0:0]")
        present = now.get(key, [])[1:]
        merged = list(merge_rules(present, own, is_cluster_rule))
        kept = {index for index, _rule in merged}
        edits += [f"-D {name} {index + 1}" for index in reversed(range(len(present))) if index not in kept]
        edits += [f"-I {name} {number} {rule}" for number, (index, rule) in enumerate(merged, 1) if index is None]
        if chain is None and name not in BUILT_IN_CHAINS:
            unwanted.append(f"-X {name}")
    command = [f"{tool}-restore", "--wait", "--noflush"]
    load_rules(machine, command, [f"*{table}", *declarations, *edits, "COMMIT"])
    if unwanted:  # A chain that someone else's rule leads to cannot be deleted, which must not hold up the rules.
        load_rules(machine, command, [f"*{table}", *unwanted, "COMMIT"])
