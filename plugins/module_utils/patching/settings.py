"""The patch_* variables."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Annotated, Any

from ..errors import Failure
from ..schema import boolean, one_of, text


def _packages(value: Any, where: str) -> tuple[str, ...]:
    items = value if isinstance(value, list) else re.split(r"[,\s]+", text(value, where).strip().strip("[]"))
    names = tuple(filter(None, (text(item, where).strip(" '\"") for item in items)))
    for name in names:
        if not re.fullmatch(r"[A-Za-z0-9][\w.+-]*(=[0-9][\w.+:~^-]*)?", name):
            raise Failure(f"{where} has {name!r}. Give a package's whole name, or NAME=VERSION; there are no patterns.")
    return names


@dataclass(frozen=True)
class Settings:
    updates: Annotated[str, one_of("all", "security")] = "all"
    packages: Annotated[tuple[str, ...], _packages] = ()
    trial_boot: Annotated[bool, boolean] = True
    refresh: Annotated[bool, boolean] = False

    @property
    def named(self) -> dict[str, str]:
        """The version is empty for the newest."""
        return dict(name.partition("=")[::2] for name in self.packages)

    @property
    def request(self) -> list[str]:
        return [self.updates, *sorted(self.packages)]
