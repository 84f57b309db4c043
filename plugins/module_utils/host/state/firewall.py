"""The rules of iptables and nftables, other than those that Kubernetes and the CNI keep by themselves.

Both programs can show the same chain. A reading has both views, since a change may install or remove a program, or
write a rule that iptables cannot show. Where iptables shows a chain before and after, its view counts: nft's is lossy.

The keys of a reading:

    iptables TABLE CHAIN    the policy and the rules; here and below, also for ip6tables
    nft FAMILY TABLE        the table's text
    iptables TABLE          that iptables cannot show the table, or only a part of it
    iptables                that it is missing, or that it uses the legacy backend, whose rules nft does not see
    nft                     that it is missing
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from ...errors import Failure, listing
from ...text import grouped
from ..machine import Machine
from . import iptables, nftables
from .aspect import Altered, Aspect, State
from .iptables import INCOMPATIBLE
from .netfilter import BUILT_IN_CHAINS, list_rules

NFT, MISSING, LEGACY = "nft", "missing", "legacy"
FIREWALLD = "inet firewalld"
_LISTINGS = {**{tool: [f"{tool}-save"] for tool in iptables.TOOLS.values()}, NFT: nftables.LIST_RULESET}


class Firewall(Aspect):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._errors: dict[str, str] = {}  # by "TOOL TABLE" or "nft FAMILY TABLE"

    def read(self) -> State:
        with ThreadPoolExecutor() as pool:  # With thousands of Services, each takes a good part of a second.
            printed = dict(zip(_LISTINGS, pool.map(lambda it: list_rules(self.machine, it), _LISTINGS.values())))
        state: State = {tool: MISSING for tool, text in printed.items() if text is None}
        tools = [tool for tool in iptables.TOOLS.values() if tool not in state]
        if tools and "nf_tables" not in (list_rules(self.machine, [tools[0], "--version"]) or "nf_tables"):
            state.update(dict.fromkeys(tools, LEGACY))
        tables = nftables.own_tables(printed[NFT] or "")
        state.update({f"{NFT} {table}": text for table, text in tables.items()})
        for tool in tools:
            chains = iptables.own_chains(tool, printed[tool] or "")
            hidden = iptables.hidden_tables(tool, printed[tool] or "")
            if hidden and state.get(NFT) == MISSING:
                raise Failure(
                    f"The firewall's rules cannot be read: {tool}-save cannot show all of the table "
                    f"{listing(key.split()[1] for key in hidden)}, and nft is not installed. "
                    "Install the package nftables, and run again."
                )
            for table, text in tables.items():
                if _tool(table) == tool and tool not in state and nftables.is_shared(table):
                    shown = {name: chains[f"{_as_iptables(table)} {name}"] for name in _chains_of(table, chains)}
                    if nftables.has_native_rules(text, shown):
                        hidden[_as_iptables(table)] = INCOMPATIBLE
            state.update(hidden)
            state.update({key: chain for key, chain in chains.items() if _is_shown(key, state)})
        return state

    def compare(self, before: State, after: State) -> Altered:
        """What a program no longer shows counts as removed, so that it is compared again in the undo."""
        altered: Altered = {}
        for key, both in super().compare(before, after).items():
            if _is_table(key):
                altered.update(_compare_table(key, before, after))
            elif not (_is_chain(key) and _only_nft_knew(key, before, after)):
                altered[key] = both
        return altered

    def put_back(self, altered: Altered) -> list[str]:
        """Put the rules back, even where some have been added since: a rule that stays could keep everyone out.

        Call it again once files and packages are back: the change may have removed the program that is needed.
        """
        if not altered:
            return []
        try:
            self._restore_tables(altered)  # first, since that can make a table one that iptables shows again
            self._restore_chains(altered)
            now = self.read()
        except Failure as failure:
            return [str(failure)]
        names = {key: [key.split()[2]] for key in self._differing_chains(altered, now)}
        names.update({key: sorted(titles) for key, titles in self._differing_tables(altered, now).items()})
        differing = grouped((_table_of(key), name) for key in names for name in names[key])
        return [self._sentence(table, names, now) for table, names in differing.items()]

    def dump(self) -> str:
        """The whole ruleset as the programs print it. If one of them fails, its error takes its place."""
        parts = []
        for command in _LISTINGS.values():
            try:
                text = list_rules(self.machine, command)
            except Failure as failure:
                text = f"# {failure}\n"
            if text:
                parts.append(f"# {' '.join(command)}\n{text}")
        return "\n".join(parts)

    def _restore_tables(self, altered: Altered) -> None:
        if not any(_is_table(key) for key in altered):
            return
        now = self.read()
        if now.get(NFT) == MISSING:
            return
        for key, titles in self._differing_tables(altered, now).items():
            table = key.partition(" ")[2]
            text = altered[key][0] or ""
            with self._noting_errors(key):
                if table == FIREWALLD and text:  # Only its owner may write it, which reads its files when it starts.
                    self.machine.run(["systemctl", "restart", "firewalld"])
                    self.machine.run(["firewall-cmd", "--state"])  # It answers once the rules are loaded.
                elif nftables.is_shared(table):
                    from_iptables = [
                        f"chain {name}" for name in _chains_of(table, altered) if now.get(_tool(table)) != LEGACY
                    ]
                    has_iptables = _has_iptables(table, altered, now)
                    nftables.restore_blocks(self.machine, table, text, titles, from_iptables, has_iptables)
                else:
                    nftables.replace_table(self.machine, table, text)

    def _restore_chains(self, altered: Altered) -> None:
        if not any(_is_chain(key) for key in altered):
            return
        now = self.read()
        keys = [
            key
            for key in self._differing_chains(altered, now)
            if _is_shown(key, now) and _has_its_backend(key, altered, now)
        ]
        for table, chains in grouped((_table_of(key), key) for key in keys).items():
            tool, name = table.split()
            with self._noting_errors(table):
                iptables.restore_chains(self.machine, tool, name, {key.split()[2]: altered[key][0] for key in chains})

    def _differing_chains(self, altered: Altered, now: State) -> list[str]:
        differing = []
        for key, (before, _after) in altered.items():
            if _is_chain(key) and (now.get(key) != before or self._is_unverified(key, now)):
                differing.append(key)
        return differing

    def _differing_tables(self, altered: Altered, now: State) -> dict[str, set[str]]:
        """Return, for each table, the titles of what the change has altered and is not as before."""
        differing = {}
        for key, both in altered.items():
            if not _is_table(key):
                continue
            table = key.partition(" ")[2]
            has_iptables = _has_iptables(table, altered, now)
            # An earlier release recorded the cluster's chains too.
            before, after, present = (
                nftables.own_text(table, text or "", (), has_iptables) for text in (*both, now.get(key))
            )
            titles = _differences(key, before, present) & _differences(key, before, after)
            if _tool(table) not in now and _as_iptables(table) not in now:  # iptables shows all of it again
                titles -= {f"chain {name}" for name in _chains_of(table, altered)}
            if self._is_unverified(key, now):
                titles.add("")
            if titles:
                differing[key] = titles
        return differing

    def _is_unverified(self, key: str, now: State) -> bool:
        """Whether an earlier call could not put it back, and its program has been removed since."""
        return now.get(key.split()[0]) == MISSING and _table_of(key) in self._errors

    @contextmanager
    def _noting_errors(self, table: str) -> Iterator[None]:
        """One table that fails must not keep the others from going back."""
        self._errors.pop(table, None)
        try:
            yield
        except (Failure, OSError) as error:
            self._errors[table] = str(error)

    def _sentence(self, table: str, names: list[str], now: State) -> str:
        tool = table.split()[0]
        cause = self._errors.get(table, "")
        if not cause and now.get(tool) == MISSING:
            cause = f"{tool} is not installed"
        elif not cause and now.get(table) == INCOMPATIBLE:
            cause = f"{tool} cannot show that table"
        where = f" in {listing(name for name in names if name)}" if any(names) else ""
        sentence = f"The firewall's table '{table}' is not as before{where}"
        return f"{sentence}: {cause.rstrip('.')}." if cause else f"{sentence}."


def _is_table(key: str) -> bool:
    return key.startswith(f"{NFT} ")


def _is_chain(key: str) -> bool:
    return not _is_table(key) and key.count(" ") == 2


def _table_of(key: str) -> str:
    return key if _is_table(key) else key.rpartition(" ")[0]


def _tool(table: str) -> str:
    """The iptables of an nft table's family."""
    return iptables.TOOLS.get(table.split()[0], "")


def _as_iptables(table: str) -> str:
    """The key by which iptables knows an nft table."""
    return f"{_tool(table)} {table.split()[1]}"


def _chains_of(table: str, keys: Iterable[str]) -> list[str]:
    """The names of the chains among these keys that iptables shows of an nft table."""
    prefix = f"{_as_iptables(table)} "
    return [key[len(prefix) :] for key in keys if key.startswith(prefix)]


def _is_shown(chain: str, state: State) -> bool:
    return state.get(chain.split()[0]) != MISSING and state.get(_table_of(chain)) != INCOMPATIBLE


def _only_nft_knew(chain: str, before: State, after: State) -> bool:
    """Whether the first reading lacks this chain because iptables was missing or did not show all of its table."""
    tool = chain.split()[0]
    unseen = chain not in before and (before.get(tool) == MISSING or _table_of(chain) in before)
    return unseen and before.get(NFT) != MISSING and after.get(tool) != LEGACY


def _has_its_backend(chain: str, altered: Altered, now: State) -> bool:
    """False while a change has iptables switched to its other backend, which has other rules."""
    tool = chain.split()[0]
    return tool not in altered or altered[tool][0] in (MISSING, now.get(tool))


def _has_iptables(table: str, altered: Altered, now: State) -> bool:
    """Whether the host has had it at any time in the change."""
    return now.get(_tool(table)) != MISSING or _tool(table) in altered


def _compare_table(key: str, before: State, after: State) -> Altered:
    table = key.partition(" ")[2]
    old, new = (_nft_view(key, state.get(key), before, after) for state in (before, after))
    titles = _differences(key, old, new)
    altered: Altered = {key: [old, new]} if titles else {}
    if nftables.is_shared(table) and _tool(table) not in before and _as_iptables(table) not in before:
        # iptables showed all of it before, so it has the last word on each chain, also on one that it found empty.
        for title in titles:
            if title.startswith("chain "):
                chain = f"{_as_iptables(table)} {title.removeprefix('chain ')}"
                altered[chain] = [before.get(chain), after.get(chain)]
    return altered


def _nft_view(key: str, text: str | None, before: State, after: State) -> str | None:
    """A table's text without the chains for which iptables' view counts."""
    table = key.partition(" ")[2]
    if not (text and nftables.is_shared(table)):
        return text
    tool, marker = _tool(table), _as_iptables(table)
    # Where only one reading has nft's view, it is enough that iptables shows the table in that one.
    with_nft = [state for state in (before, after) if state.get(NFT) != MISSING]
    skipped = []
    if all(tool not in state and state.get(marker) != INCOMPATIBLE for state in with_nft):
        if any(marker in state for state in with_nft):  # A chain that one reading lacks may be hidden there.
            skipped = _chains_of(table, before.keys() & after.keys())
        else:
            skipped = [*_chains_of(table, [*before, *after]), *BUILT_IN_CHAINS]
    has_iptables = any(state.get(tool) != MISSING for state in (before, after))
    return nftables.own_text(table, text, skipped, has_iptables) or None


def _differences(key: str, one: str | None, other: str | None) -> set[str]:
    """The titles of the objects that differ. The empty title stands for the table itself."""
    if nftables.is_shared(key.partition(" ")[2]):
        return nftables.differing_titles(one or "", other or "")
    return set() if (one or "") == (other or "") else {""}
