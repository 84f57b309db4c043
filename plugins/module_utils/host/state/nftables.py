"""Tables as nft prints them and takes them.

Most tables have one owner, and are replaced whole. Those with iptables' names are shared: kube-proxy and the CNI write
to them with their own copy of iptables, also on a host that has none. There, single rules are added and deleted.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from ..machine import Machine
from . import iptables
from .netfilter import BUILT_IN_CHAINS, is_cluster_name, list_rules, load_rules, merge_rules

LIST_RULESET = ["nft", "--stateless", "list", "ruleset"]
_LOAD = ["nft", "--file"]
_HANDLE = re.compile(r" # handle (\d+)$", re.MULTILINE)
# A statement goes on in the lines that are indented further, and in one that closes a brace.
_STATEMENT = re.compile(r"^\t\t(.*(?:\n\t\t[\t}].*)*)", re.MULTILINE)
_CHAIN_HEADER = re.compile(r'type \w+ hook |comment "')
_USUAL_PRIORITY = re.compile(r"priority (filter|dstnat|srcnat|mangle|raw|security|-?100);")
_POLICY = re.compile(r"policy \w+;")
_ONLY_IN_NFT = re.compile(r" @[\w./-]+( |$)|\b(jump|goto|vmap) \{")
_ELEMENTS = re.compile(r"^\t\telements = .*\n(?:\t\t\t.*\n)*", re.MULTILINE)
_FILLS_ITSELF = re.compile(r"^\t\t(flags .*(dynamic|timeout)|timeout )", re.MULTILINE)
# Of a match that iptables has written, nft prints a translation. Without one, it prints what it cannot load.
_UNTRANSLATED = re.compile(r"(^| )(xt (match|target) |#)")
# The translation of iptables' comment is empty, and leaves a space too many.
_IPTABLES_COMMENT = re.compile(r"^ |\S  +\S|xt match comment|# xt_comment")


@dataclass
class Block:
    """A chain, a set or another object of a table."""

    header: list[str] = field(default_factory=list)  # all but a chain's rules
    rules: list[str] = field(default_factory=list)
    handles: list[str] = field(default_factory=list, compare=False)  # one for each rule, if nft was asked for them


def is_shared(table: str) -> bool:
    family, name = table.split(maxsplit=1)
    return family in iptables.TOOLS and name in iptables.TABLES


def is_cluster_rule(rule: str) -> bool:
    names = re.findall(r"\b(?:jump|goto) (\S+)", _unquoted(rule))
    names += re.findall(r'(?:match-set |comment "(?=cali:|cilium:|flanneld ))(\S+)', rule)
    return any(is_cluster_name(name) for name in names)


def has_iptables_comment(rule: str) -> bool:
    return 'xt match "comment"' in rule or bool(_IPTABLES_COMMENT.search(_unquoted(rule)))


def own_tables(ruleset: str) -> dict[str, str]:
    """By "FAMILY NAME", the text of each table without what the cluster or the traffic puts into it."""
    tables = {}
    for text in re.split(r"^(?=table )", ruleset, flags=re.MULTILINE)[1:]:
        table = text[len("table ") : text.index(" {")]
        if not is_cluster_name(table.split()[1]):
            tables[table] = own_text(table, text)
    return {table: text for table, text in tables.items() if text}


def own_text(table: str, text: str, skipped_chains: Collection[str] = (), host_has_iptables: bool = True) -> str:
    """Return a table's text without what the cluster or the traffic puts into it. A shared one may become empty."""
    if not is_shared(table):
        return re.sub(r"^\t(set|map) .*\n(\t\t.*\n)*", lambda it: _without_traffic(it[0]), text, flags=re.MULTILINE)
    lines = []
    for title, block in sorted(parse(text).items()):
        kind, _space, name = title.partition(" ")
        rules = [rule for rule in block.rules if not _is_foreign(rule, host_has_iptables)]
        lets_all_pass = not rules and "policy accept;" in "".join(block.header)
        if kind == "chain" and (name in skipped_chains or (lets_all_pass and _is_built_in(name, block))):
            continue
        lines += [f"\t{title} {{", *(f"\t\t{statement}" for statement in (*block.header, *rules)), "\t}"]
    lines = [*re.findall(r"^\tflags dormant$", text, re.MULTILINE), *lines]
    return "\n".join([f"table {table} {{", *lines, "}\n"]) if lines else ""


def parse(text: str) -> dict[str, Block]:
    """The objects of a shared table by their titles, such as "chain INPUT", without the cluster's chains."""
    blocks = {}
    for title, body in re.findall(r"^\t(\w.*) \{(?: # handle \d+)?\n((?:\t\t.*\n)*)", text, re.MULTILINE):
        kind, _space, name = title.partition(" ")
        if kind != "chain":
            blocks[title] = Block(header=_STATEMENT.findall(_without_traffic(body)))
        elif not is_cluster_name(name):
            block = blocks[title] = Block()
            for statement in _STATEMENT.findall(body):
                if not block.rules and _CHAIN_HEADER.match(statement):
                    block.header.append(statement)
                else:
                    block.rules.append(_HANDLE.sub("", statement))
                    block.handles += _HANDLE.findall(statement)[-1:]
    return blocks


def has_native_rules(text: str, chains: Mapping[str, iptables.Chain]) -> bool:
    """Whether nft has written a rule into one of these chains, which are as iptables shows them, by their names.

    iptables does not always notice. It then leaves out what it does not know, so that `tcp dport @ports drop` reads as
    a rule that drops all TCP. Its own rules have a counter, and a list only as the translation of a match.
    """
    blocks = parse(text)
    for name, chain in chains.items():
        rules = [_unquoted(rule) for rule in blocks.get(f"chain {name}", Block()).rules]
        if any("counter" not in rule or _ONLY_IN_NFT.search(rule) for rule in rules):
            return True
        with_matches = [rule for rule in chain if re.search(r"-m (?!tcp |udp |comment )", rule)]
        if len([rule for rule in rules if "{" in rule]) > len(with_matches):
            return True
    return False


def differing_titles(one: str, other: str) -> set[str]:
    """Return what differs between two texts of a shared table. The empty title stands for the table's own flag."""
    first, second = parse(one), parse(other)
    titles = {title for title in {*first, *second} if _comparable(first.get(title)) != _comparable(second.get(title))}
    if _is_dormant(one) != _is_dormant(other):
        titles.add("")
    return titles


def replace_table(machine: Machine, table: str, text: str) -> None:
    """Replace a table, or delete it if `text` is empty. It is declared first, since it must exist to be deleted."""
    load_rules(machine, _LOAD, [f"table {table}", f"delete table {table}", text])


def restore_blocks(
    machine: Machine, table: str, text: str, titles: Collection[str], by_iptables: Collection[str], has_iptables: bool
) -> None:
    """Make these objects of a shared table as in `text`. Those in `by_iptables` get their rules back from iptables."""
    ruleset = list_rules(machine, ["nft", "--handle", *LIST_RULESET[1:]]) or ""
    found = re.search(rf"^table {table} \{{.*\n(?:(?:\t.*)?\n)*", ruleset, re.MULTILINE)
    now = parse(found[0] if found else "")
    wanted = parse(text)
    removals, declarations, additions, unwanted = [], [], [], []
    for title in sorted(title for title in titles if title):
        kind, _space, name = title.rpartition(" ")
        present, block = now.get(title, Block()), wanted.get(title)
        if kind == "chain" and block is None and _is_built_in(name, present):
            block = Block([_POLICY.sub("policy accept;", line) for line in present.header])
        if kind == "chain" and block and title in now and _hook(present) != _hook(block):
            removals += [f"flush chain {table} {name}", f"delete chain {table} {name}"]  # A hook cannot be changed.
            present = Block()
        if kind in ("set", "map") and block and title in now:
            removals.append(f"flush {kind} {table} {name}")
        if block:
            declarations += [f"{title} {{", *block.header, "}"]
        elif title in now:
            unwanted.append((kind != "chain", f"delete {kind} {table} {name}"))
        rules = block.rules if block else []
        if title in by_iptables:  # which also knows whose a commented rule is
            rules = [rule for rule in rules if rule in present.rules and not has_iptables_comment(rule)]
        else:
            rules = [rule for rule in rules if rule in present.rules or not _UNTRANSLATED.search(_unquoted(rule))]
        to_delete, to_add = _rule_commands(f"{table} {name}", present, rules, has_iptables and title not in by_iptables)
        removals += to_delete
        additions += to_add
    flags = ["flags dormant"] if _is_dormant(text) else []
    if "" in titles:  # The kernel changes this flag only in a transaction without new hooks.
        load_rules(machine, _LOAD, [f"table {table} {{", *flags, "}"])
    load_rules(machine, _LOAD, [*removals, f"table {table} {{", *flags, *declarations, "}", *additions])
    if unwanted:  # What someone else's rule uses cannot be deleted, which must not hold up the rules.
        load_rules(machine, _LOAD, [command for _after_chains, command in sorted(unwanted)])


def _rule_commands(chain: str, present: Block, wanted: list[str], has_iptables: bool) -> tuple[list[str], list[str]]:
    """Return the commands that delete rules, and those that add rules.

    A rule that stays is not written again, since its text may be lossy.
    """
    merged = list(merge_rules(present.rules, wanted, lambda rule: _is_foreign(rule, has_iptables)))
    kept = {index for index, _rule in merged}
    deletions = [f"delete rule {chain} handle {it}" for index, it in enumerate(present.handles) if index not in kept]
    additions, waiting = [], []
    for index, rule in merged:
        if index is None:
            waiting.append(rule)
        else:
            additions += [f"insert rule {chain} position {present.handles[index]} {new}" for new in waiting]
            waiting = []
    return deletions, additions + [f"add rule {chain} {new}" for new in waiting]


def _is_foreign(rule: str, host_has_iptables: bool) -> bool:
    """nft hides the tag by which a CNI knows its rules. But on a host without iptables, only pods can write one."""
    return is_cluster_rule(rule) or (not host_has_iptables and has_iptables_comment(rule))


def _is_built_in(name: str, chain: Block) -> bool:
    """Whether it is a chain that iptables makes by itself when a pod first needs it."""
    return name in BUILT_IN_CHAINS and bool(_USUAL_PRIORITY.search("".join(chain.header)))


def _without_traffic(definition: str) -> str:
    """The elements of a dynamic set, such as banned addresses, come and go by themselves."""
    return _ELEMENTS.sub("", definition) if _FILLS_ITSELF.search(definition) else definition


def _comparable(block: Block | None) -> list[list[str]] | None:
    return [statement.split() for statement in (*block.header, *block.rules)] if block else None


def _hook(chain: Block) -> list[str]:
    return [_POLICY.sub("", line) for line in chain.header if line.startswith("type ")]


def _is_dormant(text: str) -> bool:
    return "\n\tflags dormant\n" in text


def _unquoted(rule: str) -> str:
    return re.sub(r'"[^"]*"', '""', rule)
