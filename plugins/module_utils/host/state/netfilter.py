"""What iptables and nftables have in common: how their programs are run, and whose rule is whose."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher

from ...errors import Failure
from ...text import one_line
from ..machine import Machine

BUILT_IN_CHAINS = ("PREROUTING", "INPUT", "FORWARD", "OUTPUT", "POSTROUTING")
_CLUSTER_NAME = re.compile(
    r"(?i)(kube|cni|cali|cilium|old_cilium|flannel|flanneld|weave|antrea|ovn|docker|multi|aws-"
    r"|crio|istio|ip-masq|kind-masq|kindnet)(-|_|:|\b)|kubernetes|calico"
)
# Exit code 127 is also that of a program that exists and cannot start.
_CANNOT_START = re.compile(r"\[Errno (?!2\])|error while loading shared libraries")
_NOT_IN_THE_KERNEL = re.compile(r"Protocol not supported|Address family not supported by protocol")
# They go to standard error, and so can arrive in the middle of a rule.
_WARNING = re.compile(
    r"# Warning: (table \S+ \S+ is managed by iptables-nft|ip6?tables-legacy tables present).*\n"
    r"|(# )?(Warning: )?XT (match|target) \S+ not found\n"
)


def is_cluster_name(name: str) -> bool:
    """Whether kube-proxy, the CNI or a container runtime keeps the table, chain or set of this name."""
    return bool(_CLUSTER_NAME.match(name))


def list_rules(machine: Machine, command: list[str]) -> str | None:
    """What the command prints, or None if its program is not installed."""
    code, output = machine.run(command)
    if code == 0:
        return _WARNING.sub("", output)
    if code == 127 and not _CANNOT_START.search(output):
        return None
    if _NOT_IN_THE_KERNEL.search(output):
        return ""
    cause = output.strip().rpartition("\n")[2][:300]
    raise Failure(
        f"The firewall's rules cannot be read: '{' '.join(command)}' failed with exit code {code}: {cause} "
        "Make that command work on the host, and run again."
    )


def load_rules(machine: Machine, command: list[str], lines: Sequence[str]) -> None:
    """Both programs apply a file as one transaction."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=machine.path("/run")) as file:
        file.write("".join(f"{line}\n" for line in lines))
        file.flush()
        code, output = machine.run([*command, file.name])
    if code:
        cause = _WARNING.sub("", output).replace(file.name, "line").strip().splitlines()
        raise Failure(f"{command[0]} said: {one_line(' '.join(cause[:2]))[:300]}")


def merge_rules(
    now: Sequence[str], wanted: Sequence[str], is_cluster_rule: Callable[[str], bool]
) -> Iterator[tuple[int | None, str]]:
    """The wanted rules of a chain, with the cluster's rules still between the same neighbours.

    Each comes with its index in `now`, or with None if it must be added.
    """
    own: list[int] = []
    following: dict[int, list[tuple[int, str]]] = {}  # the cluster's rules, by the count of other rules before them
    for index, rule in enumerate(now):
        if is_cluster_rule(rule):
            following.setdefault(len(own), []).append((index, rule))
        else:
            own.append(index)
    yield from following.get(0, ())
    matcher = SequenceMatcher(None, [now[index] for index in own], wanted, autojunk=False)
    for operation, start, end, wanted_start, wanted_end in matcher.get_opcodes():
        if operation != "equal":
            yield from ((None, rule) for rule in wanted[wanted_start:wanted_end])
        for position in range(start, end):
            if operation == "equal":
                yield own[position], now[own[position]]
            yield from following.get(position + 1, ())
