"""Names for the inventory's hosts and groups. Two things never get one name silently."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

from ..errors import Failure
from ..schema import Json


def group_name(spelling: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", spelling)


def group_names(spellings: Iterable[str], prefix: str, renamed: Mapping[str, str]) -> dict[str, str]:
    """A valid group name for each spelling. Only names that the user chose may coincide."""
    if not re.fullmatch(r"([A-Za-z_][A-Za-z0-9_]*)?", prefix):
        raise Failure(f"group_prefix {prefix!r} must have only letters, digits and '_', and not begin with a digit.")
    names: dict[str, str] = {}
    taken: dict[str, str] = {}
    for spelling in dict.fromkeys(spellings):
        name = names[spelling] = prefix + group_name(renamed.get(spelling, spelling))
        other = taken.setdefault(name, spelling)
        if other != spelling and not (other in renamed and spelling in renamed):
            raise Failure(
                f"{other!r} and {spelling!r} would both become the group {name}. "
                f"Give one another name, such as: group_names: {{{spelling!r}: {group_name(spelling)}_2}}"
            )
    return names


def address_of(record: Json, address_types: Sequence[str]) -> str | None:
    matches = (entry["address"] for kind in address_types for entry in record["addresses"] if entry["type"] == kind)
    return next(matches, None)
