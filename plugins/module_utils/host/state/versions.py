"""The installed packages, with their holds."""

from __future__ import annotations

import re

from ...errors import listing
from ..machine import Machine
from ..packages import REMOVED, packages_of
from .aspect import Altered, Aspect, State, changed_since, each
from .files import CONTROL_PLANE


class Versions(Aspect):
    def __init__(self, machine: Machine, folder: str = "") -> None:
        super().__init__(machine)
        self._packages = packages_of(machine, folder)

    def read(self) -> State:
        if not self._packages:
            return {}
        held = self._packages.held()
        return {name: {"versions": it, "held": name in held} for name, it in self._packages.installed().items()}

    def put_back(self, altered: Altered) -> list[str]:
        if not (altered and (packages := self._packages)):
            return []
        now = self.read()
        # After an interrupted try, a package may be half removed.
        theirs = [name for name in changed_since(altered, now) if _versions(now.get(name)) != [REMOVED]]
        wanted = {name: it[0] for name, it in altered.items() if name not in theirs and now.get(name) != it[0]}
        add = {name: it for name in wanted for it in _versions(wanted[name]) if it not in _versions(now.get(name))}
        add = {name: version for name, version in add.items() if version != REMOVED}
        upgraded = [name for name in add if name in now and re.match(CONTROL_PLANE, name)]
        obtainable = packages.obtainable(add)
        lost = [f"{name} {version}" for name, version in add.items() if name not in obtainable]
        drop = {name: _versions(it) for name, it in wanted.items() if name in now and name not in add}
        drop = {name: kept for name, kept in drop.items() if kept != now[name]["versions"]}
        add = {name: version for name, version in add.items() if name in obtainable and name not in upgraded}

        def change(_what: str) -> None:
            if add or drop:
                packages.change(add, drop)
            packages.hold({name: it["held"] for name, it in wanted.items() if it})

        problems = [f"Someone has changed the package {listing(theirs)} since, which stays as it is."] * bool(theirs)
        problems += [f"The package {listing(upgraded)} stays: the control plane is never downgraded."] * bool(upgraded)
        problems += [f"No repository has {listing(lost)} any more."] * bool(lost)
        return problems + each(["The packages"], change)


def _versions(entry: State | None) -> list[str]:
    return entry["versions"] if entry else []
