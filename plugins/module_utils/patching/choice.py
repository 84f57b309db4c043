"""Have the host's package manager choose the updates. It changes nothing."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress

from ..errors import Failure, listing
from ..host.files.judging import CONTROL_PLANE
from ..host.packages.base import Packages, Refused, Transaction, Versions

KUBERNETES = re.compile(rf"kubelet|kubeadm|kubectl|kubernetes(-.*)?|cri-tools|{CONTROL_PLANE}(-.*)?")


class Choice:
    def __init__(self, packages: Packages, named: Mapping[str, str]) -> None:
        """`named` is patch_packages: each name with its version, which is empty for the newest."""
        self._packages, self._only_named = packages, bool(named)
        entries, self.installed = packages.read(), packages.installed()
        self.named = {it: named[packages.name(it)] for it in self.installed if packages.name(it) in named}
        unnamed = self.installed.keys() - self.named.keys()
        self.kubernetes = {package for package in unnamed if KUBERNETES.fullmatch(packages.name(package))}
        self.keep = self.kubernetes | {package for package in unnamed if entries[package]["held"]}

    def candidates(self, security: bool) -> Versions:
        """The updates that are asked for, also those that will be kept back."""
        found = self._packages.candidates(security)
        if not self._only_named:
            return found
        asked = {package: version or found.get(package, "") for package, version in self.named.items()}
        return {package: it for package, it in asked.items() if it and it not in self.installed[package]}

    def own(self, candidates: Versions, security: bool) -> Transaction:
        """What this host would install if it were alone."""
        if self._only_named:
            self._require({package: it for package, it in candidates.items() if self.named[package]})
            return self._most_of(candidates, {})
        found = self._upgrade(candidates, security)
        if found is None:
            return self._most_of(candidates, {})
        if self._changes_kept(found):  # no exclusion keeps dnf from replacing an obsolete package
            return self._most_of({it: found.versions[it] for it in found.versions.keys() - found.dependencies}, {})
        return found

    def following(self, agreed: Versions, unsure: Mapping[str, str], fixed: Versions) -> Transaction:
        """What it installs of the versions that other hosts or an earlier run have fixed.

        `agreed` are those that it would choose itself. For each in `unsure` it would choose the version given there,
        or none. It takes a fixed version that is older than its own choice, but never goes beyond that.
        """
        packages, overtaken, withdrawn = self._packages, {}, {}
        for package, own in unsure.items():
            version = fixed[package]
            if not all(packages.is_newer(version, it) for it in self._versions_of(package)):
                continue
            if own and packages.is_newer(own, version):
                overtaken[package] = version
            elif packages.file((package, version)) and not packages.offered([(package, version)]):
                withdrawn[package] = version
        self._require(overtaken)
        return self._most_of({**agreed, **overtaken, **withdrawn}, fixed)

    def _versions_of(self, package: str) -> list[str]:
        """The installed ones, which may be of another architecture than their update."""
        name = self._packages.name
        namesakes = (
            [package] if package in self.installed else [it for it in self.installed if name(it) == name(package)]
        )
        return [version for it in namesakes for version in self.installed[it]]

    def _upgrade(self, candidates: Versions, security: bool) -> Transaction | None:
        """apt may give up the whole upgrade for the sake of one update. It is then asked again, with that one held."""

        def attempt(chosen: set[str]) -> Transaction | None:
            return self._packages.upgrade(self.keep | (candidates.keys() - chosen), security)

        try:
            return attempt(set(candidates))
        except Refused:  # if it refuses even with all held, the host itself is broken, and that is the error
            return attempt(self._packages.most_of(candidates.keys() - self.keep, attempt))

    def _require(self, versions: Versions) -> None:
        if gone := sorted(versions.items() - self._packages.obtainable(versions.items())):
            names = listing(map(" ".join, gone))
            raise Failure(f"No repository has {names}. Correct that, or begin anew with patch_refresh=true.")

    def _most_of(self, wanted: Versions, fixed: Versions) -> Transaction:
        """An update that cannot be installed holds up no other."""
        found: dict[frozenset[str], Transaction] = {}

        def attempt(chosen: set[str]) -> None:
            found[frozenset(chosen)] = self._simulate({package: wanted[package] for package in sorted(chosen)}, fixed)

        accepted = self._packages.most_of(wanted.keys() - self.keep, attempt)
        return found[frozenset(accepted)] if accepted else Transaction()

    def _simulate(self, wanted: Versions, fixed: Versions) -> Transaction:
        """What the wanted packages bring with them gets its fixed version too."""
        packages, asked = self._packages, dict(wanted)
        found = self._within(asked, fixed)
        dependencies = set(found.dependencies)
        while other := {it: fixed[it] for it, version in found.versions.items() if fixed.get(it, version) != version}:
            if other.keys() & asked or any(packages.is_newer(fixed[it], found.versions[it]) for it in other):
                raise Refused(f"This host cannot have the fixed version of {listing(other, len(other))}")
            asked.update(other)
            found = self._within(asked, fixed)
            dependencies.update(found.dependencies)
        if self._changes_kept(found):
            raise Refused("That would change a package that is held.")
        found.dependencies = sorted(dependencies & found.versions.keys())
        return found

    def _within(self, asked: Versions, fixed: Versions) -> Transaction:
        """Simulate the installation, without the new packages that are only recommended and not in `fixed`."""
        found = self._packages.simulate(asked, self.keep, self.named)
        if fixed:
            unfixed = set(found.dependencies) - fixed.keys()
            if unfixed:
                with suppress(Refused):
                    return self._packages.simulate(asked, self.keep | unfixed, self.named)
        return found

    def _changes_kept(self, found: Transaction) -> bool:
        return not self.keep.isdisjoint([*found.versions, *found.replaced, *found.removed])
