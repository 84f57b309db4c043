"""Repositories for apt and dnf that are made in a moment, and served over HTTP on the loopback interface."""

import functools
import hashlib
import http.server
import io
import shutil
import subprocess
import tarfile
import threading
from collections import defaultdict
from dataclasses import dataclass, field

from lab import host
from tests.support.packages import Handler

PLUGINS = "/usr/lib/python3/dist-packages/dnf-plugins"


@functools.cache
def require_dnf():
    host.install(["dnf", "dnf-plugins-core", "rpm", "createrepo-c"])


@dataclass
class Package:
    """A relation is NAME, or NAME OPERATOR VERSION with >=, = or <."""

    name: str
    version: str
    depends: list = field(default_factory=list)
    recommends: list = field(default_factory=list)
    conflicts: list = field(default_factory=list)
    obsoletes: list = field(default_factory=list)
    provides: list = field(default_factory=list)
    files: dict = field(default_factory=dict)  # those in /etc are configuration files
    scripts: dict = field(default_factory=dict)  # by dpkg's or rpm's name for them
    phase: int | None = None
    security: bool = False
    native: bool = False  # if not, it is for all architectures


class Repository:
    def __init__(self, folder):
        self.folder, self.files = folder, {}
        folder.mkdir(parents=True)
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder))
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *_details):
        self._server.shutdown()
        self._server.server_close()

    def publish(self, *packages):
        self._build(packages)
        self._index()

    def withdraw(self, *builds):
        """Each is a name and a version."""
        for build in builds:
            self.files.pop(build)[1].unlink()
        self._index()


class DebRepository(Repository):
    SUITES = ("updates", "security")

    def _build(self, packages):
        for package in packages:
            path = self.folder / self.SUITES[package.security] / f"{package.name}_{len(self.files)}_{id(package)}.deb"
            path.parent.mkdir(exist_ok=True)
            control = {"control": _control(package)}
            control["conffiles"] = "".join(f"{name}\n" for name in package.files if name.startswith("/etc/"))
            control.update({name: f"#!/bin/sh\n{text}\n" for name, text in package.scripts.items()})
            members = {"debian-binary": b"2.0\n", "control.tar": _tar(control), "data.tar": _tar(package.files)}
            # A tar archive's length is even, as that of a member of an ar archive must be.
            entries = [
                f"{name:<16}{0:<12}{0:<6}{0:<6}{644:<8}{len(it):<10}`\n".encode() + it for name, it in members.items()
            ]
            path.write_bytes(b"!<arch>\n" + b"".join(entries))
            self.files[package.name, package.version] = package, path

    def _index(self):
        for suite in self.SUITES:
            index = ""
            for package, path in self.files.values():
                if path.parent.name == suite:
                    content = path.read_bytes()
                    index += f"{_control(package)}Filename: ./{path.name}\nSize: {len(content)}\n"
                    if package.phase is not None:
                        index += f"Phased-Update-Percentage: {package.phase}\n"
                    index += f"SHA256: {hashlib.sha256(content).hexdigest()}\n\n"
            (self.folder / suite).mkdir(exist_ok=True)
            (self.folder / suite / "Packages").write_text(index)
            digest = hashlib.sha256(index.encode()).hexdigest()
            release = f"Date: Thu, 01 Jan 2015 00:00:00 UTC\nSHA256:\n {digest} {len(index)} Packages\n"
            (self.folder / suite / "Release").write_text(release)


@functools.cache
def _architecture():
    return subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()


def _control(package):
    fields = {"Package": package.name, "Version": package.version, "Maintainer": "Test <test@example.invalid>"}
    fields["Architecture"] = _architecture() if package.native else "all"
    relations = {
        "Depends": package.depends,
        "Recommends": package.recommends,
        "Conflicts": package.conflicts + package.obsoletes,
        "Replaces": package.obsoletes,
        "Provides": package.provides,
    }
    for name, related in relations.items():
        if related:
            fields[name] = ", ".join(map(_relation, related))
    return "".join(f"{name}: {value}\n" for name, value in {**fields, "Description": "For a test"}.items())


def _relation(text):
    name, _space, bound = text.partition(" ")
    return f"{name} ({bound.replace('< ', '<< ')})" if bound else name


def _tar(files):
    content, folders = io.BytesIO(), set()
    with tarfile.open(fileobj=content, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for name, text in files.items():
            parts = name.strip("/").split("/")
            for depth in range(1, len(parts) + 1):
                member = tarfile.TarInfo("/".join([".", *parts[:depth]]))
                member.mode = 0o755
                if depth == len(parts):
                    member.size = len(text.encode())
                    archive.addfile(member, io.BytesIO(text.encode()))
                elif member.name not in folders:
                    member.type = tarfile.DIRTYPE
                    folders.add(member.name)
                    archive.addfile(member)
    return content.getvalue()


class RpmRepository(Repository):
    def _build(self, packages):
        """One run of rpmbuild makes many packages, but only one of each name."""
        require_dnf()
        by_name = defaultdict(list)
        for package in packages:
            by_name[package.name].append(package)
        while batch := [versions.pop() for versions in by_name.values() if versions]:
            work = self.folder.with_name(f"{self.folder.name}-build")
            (work / "root").mkdir(parents=True)
            head = "Name: all\nVersion: 0\nRelease: 0\nSummary: x\nLicense: MIT\n%description\n"
            sections = [_spec(package, work / "root") for package in batch]
            (work / "spec").write_text(head + "".join(sections))
            settings = {"_topdir": work, "_rpmdir": work, "_dbpath": work / "database", "_binary_payload": "w0.ufdio"}
            settings["_rpmfilename"] = "%%{NAME}.rpm"
            options = [f"--define={name} {value}" for name, value in settings.items()]
            _quietly("rpmbuild", "-bb", "--nodeps", f"--buildroot={work}/root", *options, work / "spec")
            for package in batch:
                path = next(work.glob(f"{package.name}.rpm"))
                arch = "x86_64" if package.native else "noarch"
                target = self.folder / f"{package.name}-{package.version.rpartition(':')[2]}-1.{arch}.rpm"
                self.files[package.name, package.version] = package, path.rename(target)
            shutil.rmtree(work)

    def _index(self):
        _quietly("createrepo_c", "--no-database", "--workers=1", self.folder)
        if fixes := [(package, path) for package, path in self.files.values() if package.security]:
            advisories = self.folder / "updateinfo.xml"
            advisories.write_text(f"<updates>{''.join(_advisory(*fix) for fix in fixes)}</updates>")
            _quietly("modifyrepo_c", advisories, self.folder / "repodata")


def _spec(package, root):
    epoch, _colon, version = package.version.rpartition(":")
    lines = [f"%package -n {package.name}", f"Version: {version}", "Release: 1", "Summary: x", "AutoReqProv: no"]
    if epoch:
        lines.append(f"Epoch: {epoch}")
    if not package.native:
        lines.append("BuildArch: noarch")
    relations = {
        "Requires": package.depends,
        "Recommends": package.recommends,
        "Conflicts": package.conflicts,
        "Obsoletes": package.obsoletes,
        "Provides": package.provides,
    }
    lines += [f"{name}: {one}" for name, related in relations.items() for one in related]
    lines += [f"%description -n {package.name}", f"%files -n {package.name}"]
    for name, text in package.files.items():
        (root / name[1:]).parent.mkdir(parents=True, exist_ok=True)
        (root / name[1:]).write_text(text)
        lines.append(f"%config(noreplace) {name}" if name.startswith("/etc/") else name)
    # A script in rpm's own Lua needs no package that provides a shell.
    lines += [f"%{name} -n {package.name} -p <lua>\n{text}" for name, text in package.scripts.items()]
    return "\n".join([*lines, ""])


def _advisory(package, path):
    epoch, _colon, version = package.version.rpartition(":")
    arch = path.suffixes[-2][1:]
    build = f'<package name="{package.name}" epoch="{epoch or 0}" version="{version}" release="1" arch="{arch}"/>'
    return f'<update type="security"><id>{path.stem}</id><pkglist><collection>{build}</collection></pkglist></update>'


def _quietly(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
