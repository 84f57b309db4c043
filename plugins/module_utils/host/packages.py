"""The host's packages, through apt or dnf. Versions are as the package manager spells them."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from ..errors import Failure
from ..waiting import outlasting
from .machine import Machine
from .system import package_manager

Versions = dict[str, str]  # by package
Installed = dict[str, list[str]]  # only kernels of the RHEL family have several versions, of which the newest is last
REMOVED = "(configuration only)"
BUSY_SECONDS = 300


class Packages:
    def __init__(self, machine: Machine, folder: str = "") -> None:
        """`folder` is for downloads, which then outlast their removal from the repository."""
        self.machine, self.folder = machine, folder

    def installed(self) -> Installed:
        raise NotImplementedError

    def name(self, package: str) -> str:
        """Without its architecture."""
        raise NotImplementedError

    def held(self) -> set[str]:
        return set()

    def hold(self, wanted: Mapping[str, bool]) -> None:
        pass

    def mark_as_dependencies(self, packages: Collection[str]) -> None:
        """So that they go with what needs them."""
        raise NotImplementedError

    def refresh(self) -> None:
        raise NotImplementedError

    def updates(self, security: bool) -> Versions:
        raise NotImplementedError

    def simulate(self, wanted: Versions) -> Versions:
        """All that an installation of these would bring."""
        raise NotImplementedError

    def obtainable(self, wanted: Versions) -> Collection[str]:
        raise NotImplementedError

    def download(self, wanted: Versions, installed: bool = False) -> None:
        raise NotImplementedError

    def change(self, add: Versions, drop: Mapping[str, Sequence[str]]) -> None:
        """Install exactly `add`, also if that is a downgrade, and remove `drop`."""
        raise NotImplementedError

    def is_newer(self, one: str, other: str) -> bool:
        raise NotImplementedError

    def keep_only(self, wanted: Versions) -> None:
        """Of the downloads."""
        kept = {self._file(*one) for one in wanted.items()}
        for path in self.machine.path(self.folder).glob("*"):
            if f"{self.folder}/{path.name}" not in kept:
                self.machine.remove(f"{self.folder}/{path.name}")

    def _file(self, package: str, version: str) -> str:
        """Empty unless it is on the disk."""
        raise NotImplementedError

    def newest(self) -> Versions:
        return {package: found[-1] for package, found in self.installed().items() if found != [REMOVED]}


class Apt(Packages):
    CACHE = "/var/cache/apt/archives"
    QUIET = ("env", "DEBIAN_FRONTEND=noninteractive", "NEEDRESTART_SUSPEND=1", "APT_LISTCHANGES_FRONTEND=none")
    INSTALL = ("install", "--allow-downgrades", "--allow-change-held-packages")

    def installed(self) -> Installed:
        rows = self._rows("${db:Status-Status} ${Version}")
        return {row[0]: [REMOVED if row[1] == "config-files" else row[2]] for row in rows if row[1] != "not-installed"}

    def name(self, package: str) -> str:
        return package.partition(":")[0]

    def held(self) -> set[str]:
        return {package for package, want in self._rows("${db:Status-Want}") if want == "hold"}

    def hold(self, wanted: Mapping[str, bool]) -> None:
        now = self.held()
        for verb, state in (("hold", True), ("unhold", False)):
            if names := [name for name, held in wanted.items() if held == state != (name in now)]:
                self.machine.must(["apt-mark", verb, *names])

    def mark_as_dependencies(self, packages: Collection[str]) -> None:
        if packages:
            self.machine.must(["apt-mark", "auto", *sorted(packages)])

    def refresh(self) -> None:
        command = ["apt-get", "update", "--quiet=2", "--error-on=any"]
        # apt waits for dpkg's lock, but not for that of the lists.
        if said := self.machine.run(command)[1]:
            outlasting(
                BUSY_SECONDS * ("not get lock" in said), lambda: "not get lock" in self.machine.run(command)[1], 5
            )
            self.machine.must(command, "Correct or remove that source.")

    def updates(self, security: bool) -> Versions:
        listed = self.machine.must(["apt", "list", "--upgradable"])
        found = re.findall(r"^([^\s/]+)/\S* (\S+) (\S+) \[upgradable from: (\S+)\]", listed, re.MULTILINE)
        updates = {self._package(name, arch): version for name, version, arch, _old in found}
        if not security:
            return updates
        # The newest version may come from another source, while an older one has the fix.
        old = {self._package(name, arch): version for name, _version, arch, version in found}
        fixes = {one: it for one, it, source in reversed(self._offers(updates)) if re.search(r"[-/]security\b", source)}
        return {package: it for package, it in fixes.items() if self.is_newer(it, old[package])}

    def simulate(self, wanted: Versions) -> Versions:
        said = self._get(*self.INSTALL, "--simulate", "--no-remove", *self._sources(wanted))
        found = re.findall(r"^Inst (\S+) (?:\[\S+\] )?\((\S+) ", said, re.MULTILINE)
        return dict(found)

    def obtainable(self, wanted: Versions) -> Collection[str]:
        offered = {(package, version) for package, version, _source in self._offers(wanted)}
        return {package for package, it in wanted.items() if (package, it) in offered or self._file(package, it)}

    def download(self, wanted: Versions, installed: bool = False) -> None:
        self.machine.make_folder(self.folder)
        for package, version in wanted.items():
            if (file := self._file(package, version)) and not file.startswith(self.folder):
                self.machine.must(["cp", "--", file, self.folder])
        if lacking := [f"{package}={it}" for package, it in wanted.items() if not self._file(package, it)]:
            self.machine.must(["env", f"--chdir={self.folder}", "apt-get", "--quiet=2", "download", *lacking])
        self.machine.sync(self.folder)

    def change(self, add: Versions, drop: Mapping[str, Sequence[str]]) -> None:
        # After a power cut in the middle of an installation, apt refuses all work until then.
        self.machine.run([*self.QUIET, "dpkg", "--configure", "--pending", "--force-confold"])
        automatic, held = set(self.machine.must(["apt-mark", "showauto"]).split()), self.held()
        cache = [f"--option=Dir::Cache::Archives={self.folder}"] if self.folder else []
        self._get(*self.INSTALL, *cache, *self._sources(add), *(f"{package}-" for package in drop))
        # A package that is merely removed would not bring its configuration files again.
        if purged := [package for package, kept in drop.items() if REMOVED not in kept]:
            self.machine.must([*self.QUIET, "dpkg", "--purge", *purged])
        self.mark_as_dependencies(automatic & add.keys())
        self.hold(dict.fromkeys(held & add.keys(), True))

    def _get(self, *words: str) -> str:
        options = [f"DPkg::Lock::Timeout={BUSY_SECONDS}", "DPkg::Options::=--force-confold", "DPkg::Use-Pty=0"]
        command = [*self.QUIET, "apt-get", "--yes", "--quiet", *(f"--option={it}" for it in options), *words]
        code, said = self.machine.run(command)
        if code:
            raise Failure(f"apt failed: {' '.join(said.strip().splitlines()[-12:])}")
        return said

    def _rows(self, fields: str) -> list[list[str]]:
        said = self.machine.must(["dpkg-query", "--show", f"--showformat=${{Package}} ${{Architecture}} {fields}\n"])
        rows = [line.split(" ") for line in said.splitlines() if not line.startswith(("dpkg-query:", " "))]
        return [[self._package(*row[:2]), *row[2:]] for row in rows]

    def _package(self, name: str, architecture: str) -> str:
        """As apt calls it."""
        return name if architecture in ("all", "", self._native) else f"{name}:{architecture}"

    @cached_property
    def _native(self) -> str:
        return self.machine.must(["dpkg", "--print-architecture"]).strip()

    def _offers(self, packages: Collection[str]) -> list[tuple[str, str, str]]:
        """Each package's versions from the newest on, with their sources."""
        said = self.machine.must(["apt-cache", "madison", *packages]) if packages else ""
        return re.findall(r"^ *(\S+) \| +(\S+) \| (.* Packages)$", said, re.MULTILINE)

    def is_newer(self, one: str, other: str) -> bool:
        return self.machine.succeeds(["dpkg", "--compare-versions", one, "gt", other])

    def _sources(self, wanted: Versions) -> list[str]:
        return [self._file(package, version) or f"{package}={version}" for package, version in wanted.items()]

    def _file(self, package: str, version: str) -> str:
        name, _colon, foreign = package.partition(":")
        files = (
            f"{folder}/{name}_{version.replace(':', '%3a')}_{architecture}.deb"
            for folder in filter(None, [self.folder, self.CACHE])
            for architecture in ([foreign] if foreign else [self._native, "all"])
        )
        return next((file for file in files if self.machine.path(file).is_file()), "")


class Dnf(Packages):
    """A package is NAME.ARCHITECTURE."""

    def installed(self) -> Installed:
        said = self.machine.must(["rpm", "--query", "--all", "--queryformat=%{INSTALLTIME} %{NAME}.%{ARCH} %{EVR}\n"])
        found: Installed = {}
        for _time, package, version in sorted(re.findall(r"^(\d+) (\S+) (?:0:)?(\S+)$", said, re.MULTILINE)):
            found.setdefault(package, []).append(version)
        return {package: versions for package, versions in found.items() if not package.startswith("gpg-pubkey.")}

    def name(self, package: str) -> str:
        return package.rpartition(".")[0]

    def mark_as_dependencies(self, packages: Collection[str]) -> None:
        if packages:
            self._dnf("mark", "remove", *sorted(packages))

    def refresh(self) -> None:
        self._dnf("makecache", "--refresh")

    def updates(self, security: bool) -> Versions:
        installed, found = self.installed(), self._query("--upgrades", "--latest-limit=1", *["--security"] * security)
        return {package: version for package, version in found if package in installed}

    def simulate(self, wanted: Versions) -> Versions:
        said = self.machine.run(["dnf", "--assumeno", "--color=never", "install", *self._sources(wanted)])[1]
        if "Transaction Summary" not in said and "Nothing to do" not in said:
            raise Failure(f"dnf failed: {' '.join(said.strip().splitlines()[-12:])}")
        # A row is broken where a column is too narrow.
        sections = re.findall(r"^(?:Installing|Upgrading|Downgrading).*:\n((?: .*\n)+)", said, re.MULTILINE)
        rows = re.findall(r"^ (\S+)\s+(\S+)\s+(\S+)\s+\S+\s+[\d.]+ ?[kMG ]? *$", "".join(sections), re.MULTILINE)
        return {f"{name}.{architecture}": version for name, architecture, version in rows}

    def obtainable(self, wanted: Versions) -> Collection[str]:
        offered = self._query("--available", *(self._spec(*one) for one in wanted.items())) if wanted else []
        return {package for package, it in wanted.items() if (package, it) in offered or self._file(package, it)}

    def download(self, wanted: Versions, installed: bool = False) -> None:
        self.machine.make_folder(self.folder)
        if not all(self._file(*one) for one in wanted.items()):
            verb = "reinstall" if installed else "install"  # either checks the signatures of what it downloads
            self._dnf(verb, "--downloadonly", f"--destdir={self.folder}", *self._sources(wanted))
        self.machine.sync(self.folder)

    def change(self, add: Versions, drop: Mapping[str, Sequence[str]]) -> None:
        if add:
            self._dnf("install", *self._sources(add))
        now = self.installed()
        surplus = [(package, it) for package, kept in drop.items() for it in now.get(package, ()) if it not in kept]
        if surplus:
            self._dnf("remove", "--noautoremove", *(self._spec(*one) for one in surplus))

    def is_newer(self, one: str, other: str) -> bool:
        return self.machine.must(["rpm", "--eval", f'%[v"{one}" > v"{other}"]']).strip() == "1"

    def _dnf(self, *words: str) -> str:
        return self.machine.must(["dnf", "--assumeyes", "--quiet", *words])

    def _query(self, *words: str) -> list[tuple[str, str]]:
        said = self._dnf("repoquery", "--queryformat=package %{name}.%{arch} %{evr}", *words)
        return re.findall(r"^package (\S+) (?:0:)?(\S+)$", said, re.MULTILINE)

    def _spec(self, package: str, version: str) -> str:
        name, _dot, architecture = package.rpartition(".")
        return f"{name}-{version}.{architecture}"

    def _sources(self, wanted: Versions) -> list[str]:
        return [self._file(*one) or self._spec(*one) for one in wanted.items()]

    def _file(self, package: str, version: str) -> str:
        file = f"{self.folder}/{self._spec(package, version.rpartition(':')[2])}.rpm"
        return file if self.folder and self.machine.path(file).is_file() else ""


def packages_of(machine: Machine, folder: str = "") -> Packages | None:
    kind = {"apt": Apt, "dnf": Dnf}.get(package_manager(machine))
    return kind(machine, folder) if kind else None
