"""The rules of iptables and nftables, other than those that Kubernetes and the CNI keep by themselves."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from ...text import grouped
from .aspect import Altered, Aspect, State, each

_THEIRS = re.compile(
    r"(?i)(?<![a-z0-9])(kube|cni|cali|cilium|old_cilium|flannel|flanneld|weave|antrea|ovn|docker|multi|aws-)"
    r"(-|_|:|\b)|kubernetes|calico"
)
_TOOLS = ("iptables", "ip6tables")
NFT = "nft"
Chain = list[str]  # its policy, or - for none; and then its rules


def is_theirs(text: str) -> bool:
    """A chain's or a table's name, or a rule that leads to one. A rule's comment may say anything."""
    named = re.findall(r'(?:-[jg] |--match-set |--comment "?(?=cali:|cilium:|flanneld ))(\S+)', text)
    return any(map(_THEIRS.match, named)) if text.startswith("-") else bool(_THEIRS.match(text))


class Firewall(Aspect):
    def read(self) -> State:
        """By "iptables TABLE CHAIN", and by "nft FAMILY TABLE"."""
        chains = self._chains()
        state: State = {
            key: own
            for key, chain in chains.items()
            if not is_theirs(key.split()[2]) and (own := [it for it in chain if not is_theirs(it)]) != ["ACCEPT"]
        }
        through_iptables = {f"{'ip6' if '6' in key.split()[0] else 'ip'} {key.split()[1]}" for key in chains}
        if "nf_tables" not in self.machine.run(["iptables", "--version"])[1]:
            through_iptables = set()
        said = self.machine.run([NFT, "--stateless", "list", "ruleset"])[1]
        for text, table in re.findall(r"^(table (\S+ \S+) \{.*?^\}\n)", said, re.MULTILINE | re.DOTALL):
            if table not in through_iptables and not is_theirs(table.split()[1]):
                state[f"{NFT} {table}"] = text
        return state

    def put_back(self, altered: Altered) -> list[str]:
        """Also where rules have been added since, since a rule that stays could keep everyone out."""
        now = self.read()
        differing = {key: before for key, (before, _after) in altered.items() if now.get(key) != before}
        tables = [key for key in differing if key.startswith(NFT)]
        problems = each(tables, lambda key: self._put_table(key.partition(" ")[2], differing[key]))
        by_table = grouped((key.rpartition(" ")[0], key) for key in differing if key not in tables)
        return problems + each(by_table, lambda it: self._put_chains(it, {key: differing[key] for key in by_table[it]}))

    def _put_table(self, table: str, text: str | None) -> None:
        if table == "inet firewalld":  # only its owner may write it, and reads its files again when it restarts
            self.machine.run(["systemctl", "try-restart", "firewalld"])
        else:
            self._load([NFT, "--file"], f"table {table}\ndelete table {table}\n{text or ''}")

    def _put_chains(self, table: str, wanted: dict[str, Chain | None]) -> None:
        """In one transaction, with the rules of Kubernetes where they are now."""
        (tool, name), now = table.split(), self._chains()
        heads, rules, ends = [], [], []
        for key, chain in wanted.items():
            title, found = key.split()[2], now.get(key, ["-"])
            policy, *own = chain or ["-" if found[0] == "-" else "ACCEPT"]
            heads += [f":{title} {policy} [0:0]", f"-F {title}"]
            rules += [f"-A {title} {rule}" for rule in merged(found[1:], own)]
            ends += [f"-X {title}"] * (chain is None and policy == "-")
        self._load(
            [f"{tool}-restore", "--wait", "--noflush"], "\n".join([f"*{name}", *heads, *rules, *ends, "COMMIT\n"])
        )

    def _chains(self) -> dict[str, Chain]:
        chains: dict[str, Chain] = {}
        for tool in _TOOLS:
            table = ""
            for line in self.machine.run([f"{tool}-save"])[1].splitlines():
                if line.startswith("*"):
                    table = line[1:]
                elif line.startswith(":"):
                    chains[f"{tool} {table} {line[1:].split()[0]}"] = [line.split()[1]]
                elif line.startswith("-A "):
                    title, _space, rule = line[3:].partition(" ")
                    chains[f"{tool} {table} {title}"].append(rule)
        return chains

    def _load(self, command: list[str], text: str) -> None:
        with tempfile.NamedTemporaryFile("w", dir=self.machine.path("/run")) as file:
            file.write(text)
            file.flush()
            self.machine.must([*command, file.name])


def merged(now: Sequence[str], wanted: Sequence[str]) -> Iterator[str]:
    """The rules of `now` that are theirs, each still behind the same ones of ours, and `wanted`."""
    ours: list[str] = []
    behind: dict[int, list[str]] = {}
    for rule in now:
        (behind.setdefault(len(ours), []) if is_theirs(rule) else ours).append(rule)
    yield from behind.get(0, ())
    for kind, start, end, wanted_start, wanted_end in SequenceMatcher(None, ours, wanted, autojunk=False).get_opcodes():
        yield from () if kind == "equal" else wanted[wanted_start:wanted_end]
        for index in range(start, end):
            yield from [ours[index]] * (kind == "equal")
            yield from behind.get(index + 1, ())
