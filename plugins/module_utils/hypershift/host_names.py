"""Host names of Agents. A host reports its own, so it may be anything, and the same as another's."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence

from ..api.labels import DNS_SUBDOMAIN
from ..schema import Json

RULE = (
    "at most 63 lower-case letters, digits, '-' or '.', begin and end with a letter or digit, "
    "and be neither localhost nor an IP address"
)


def is_valid(name: str) -> bool:
    reserved = re.fullmatch(r"localhost[46]?(\.localdomain[46]?)?|[0-9]+(\.[0-9]+){3}", name)
    return len(name) <= 63 and bool(re.fullmatch(DNS_SUBDOMAIN, name)) and not reserved


def usable(agents: Sequence[Json], existing: Collection[str], groups: Collection[str]) -> list[str]:
    """Each Agent's host name, or else its own name. Only an approved Agent may share a name with a host that exists."""
    reserved = {*groups, *(agent["name"] for agent in agents)}  # Ansible would take a group's name for the group
    reported = (agent["hostname"] or "" for agent in agents)
    candidates = [name if is_valid(name.lower()) and name not in reserved else "" for name in reported]
    all_counts = Counter(candidates)
    approved = Counter(name for name, agent in zip(candidates, agents) if agent["approved"])

    def keeps(name: str, agent: Json) -> bool:
        return approved[name] == 1 if agent["approved"] else all_counts[name] == 1 and name not in existing

    return [name if name and keeps(name, agent) else agent["name"] for name, agent in zip(candidates, agents)]
