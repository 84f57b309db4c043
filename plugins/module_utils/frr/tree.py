"""FRR's configuration as a tree of lines: parse, join, render and compare."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..text import SECRET, redact

Tree = dict[str, "Tree"]

# FRR must know a name before a later section uses it.
_ORDER = ("frr ", "log ", "service ", "ip prefix-list ", "ipv6 prefix-list ", "route-map ", "vrf ", "router bgp ")
_CLOSERS = {"address-family ": "exit-address-family", "vrf ": "exit-vrf", "route-map ": "exit", "router ": "exit"}
# Hidden by FRR when they are empty, and removed line by line.
_GROUPS = ("address-family ", "vrf ")
# The rest of a running configuration is FRR's own or mirrors the kernel: version, host name, forwarding.
_MANAGED = ("ip prefix-list ", "ipv6 prefix-list ", "ip route ", "ipv6 route ", "route-map ", "vrf ", "router ")
# FRR 10.4.2 to 10.6.1 show this default for each interface peer. Negating it would switch the capability on.
_SHOWN_DEFAULT = re.compile(r"no neighbor \S+ capability link-local")
_FREE_TEXT = re.compile(r"neighbor \S+ (description|password) ")
_DOTTED_IPV6 = re.compile(r"( ::(?:ffff:)?)(\d+)\.(\d+)\.(\d+)\.(\d+)")


def lines(*texts: str) -> Tree:
    return {text: {} for text in texts}


def parse(text: str) -> Tree:
    root: Tree = {}
    open_sections = [(-1, root)]
    for raw in text.splitlines():
        line = " ".join(raw.split())
        if not line or line[0] in "!#" or line == "end" or line.startswith("exit"):
            continue
        depth = len(raw) - len(raw.lstrip())
        while open_sections[-1][0] >= depth:
            open_sections.pop()
        open_sections.append((depth, open_sections[-1][1].setdefault(line, {})))
    return root


def join(*trees: Tree) -> Tree:
    """Sections of the same name become one, and empty groups are left out."""
    joined: Tree = {}
    for tree in trees:
        merge(joined, tree)
    return _pruned(joined)


def merge(into: Tree, tree: Tree) -> None:
    for line, inner in tree.items():
        merge(into.setdefault(line, {}), inner)


def _pruned(tree: Tree) -> Tree:
    kept = ((line, _pruned(inner)) for line, inner in tree.items())
    return {line: inner for line, inner in kept if inner or not line.startswith(_GROUPS)}


def render(tree: Tree) -> str:
    return "".join(f"{line}\n" for line in _rendered(dict(sorted(tree.items(), key=_rank)), ""))


def _rank(item: tuple[str, Tree]) -> int:
    return next((rank for rank, start in enumerate(_ORDER) if item[0].startswith(start)), len(_ORDER))


def _rendered(tree: Tree, indent: str) -> Iterator[str]:
    # A neighbour must be declared before an address family names it.
    for line, inner in sorted(tree.items(), key=lambda item: item[0].startswith("address-family ")):
        yield indent + line
        yield from _rendered(inner, indent + " ")
        closer = next((end for start, end in _CLOSERS.items() if line.startswith(start)), "exit" if inner else None)
        if closer:
            yield indent + closer


def managed(tree: Tree) -> Tree:
    """The part that is ours to change, in a form that every release of FRR and of Python agrees on."""
    return _pruned(_canonical({line: inner for line, inner in tree.items() if line.startswith(_MANAGED)}))


def _canonical(tree: Tree) -> Tree:
    return {_spelling(line): _canonical(inner) for line, inner in tree.items() if not _SHOWN_DEFAULT.fullmatch(line)}


def _spelling(line: str) -> str:
    if line.startswith("set community "):
        return line.replace(" internet", " 0:0")  # FRR 8's name for it
    if " ::" not in line:
        return line
    text = _FREE_TEXT.match(line)
    end = text.end() if text else len(line)
    return _DOTTED_IPV6.sub(_in_hexadecimal, line[:end]) + line[end:]


def _in_hexadecimal(address: re.Match[str]) -> str:
    first, second, third, fourth = map(int, address.groups()[1:])
    return f"{address[1]}{first << 8 | second:x}:{third << 8 | fourth:x}"


def missing(wanted: Tree, present: Tree) -> Tree:
    """The lines of `wanted` that `present` lacks, within their sections."""
    found: Tree = {}
    for line, inner in wanted.items():
        lacking = missing(inner, present.get(line, {}))
        if lacking or line not in present:
            found[line] = lacking
    return found


def script(running: Tree, wanted: Tree) -> str:
    """The commands that turn one into the other. Lines that stay are not touched, so their sessions stay up."""
    # A VRF's BGP instance can only go after its VNI, and a filter should outlast its users.
    surplus = sorted(_removals(running, wanted).items(), key=lambda item: not item[0].startswith("vrf "))
    surplus.sort(key=lambda item: item[0].startswith(("no route-map ", "no ip", "no vrf ")))
    return "".join(f"{line}\n" for line in _rendered(dict(surplus), "")) + render(missing(wanted, running))


def _removals(running: Tree, wanted: Tree) -> Tree:
    found: Tree = {}
    for line, inner in running.items():
        if line in wanted or line.startswith(_GROUPS):
            # In reverse, so that a neighbour's settings go before the neighbour.
            within = _removals(dict(reversed(inner.items())), wanted.get(line, {}))
            if within:
                found[line] = within
        if line not in wanted and not line.startswith("address-family "):
            found[line[3:] if line.startswith("no ") else f"no {line}"] = {}
    return found


def differences(running: Tree, wanted: Tree) -> list[str]:
    """For people: one line each, without secrets."""
    return [
        redact(f"{sign} {path}")
        for sign, tree in (("-", missing(running, wanted)), ("+", missing(wanted, running)))
        for path in _paths(tree)
    ]


def _paths(tree: Tree) -> Iterator[str]:
    for line, inner in tree.items():
        yield from (f"{line} / {rest}" for rest in _paths(inner)) if inner else (line,)


def redacted_diff(before: str, after: str) -> dict[str, str]:
    """Ansible's diff, in which a new secret still shows as a changed line."""
    known = set(before.splitlines())
    shown = (redact(line) if line in known else SECRET.sub(r"\1 (hidden, new)", line) for line in after.splitlines())
    return {"before": redact(before), "after": "".join(f"{line}\n" for line in shown)}
