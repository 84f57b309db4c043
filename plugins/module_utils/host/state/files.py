"""Files, folders and links, with their owners, modes and extended attributes."""

from __future__ import annotations

import hashlib
import io
import os
import re
import stat
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from ...errors import Failure, listing
from ...schema import Json
from .. import kubelet
from ..machine import Machine
from .aspect import Altered, Aspect, State, changed_since, each

USUAL = ("/etc", kubelet.CONFIG, kubelet.FLAGS, "/var/lib/kubelet/instance-config.yaml")
MOST_BYTES, MOST_FILES = 128 << 20, 30_000
FILE, FOLDER, LINK = "file", "folder", "link"
# An old copy of a credential may be revoked, and one of a database would lose what was written since.
NEVER = re.compile(
    r"/etc/kubernetes/(pki|ssl|tmp|[^/]*\.conf|[^/]*kubeconfig[^/]*)|/etc/(ssl/etcd|etcd/(ssl|pki)|etcd/[^/]*\.(key|crt|pem))"
    r"|/etc/rancher/(node|k3s/k3s\.yaml|rke2/rke2\.yaml)|/etc/cni/net\.d/.*kubeconfig"
    r"|/var/lib/(etcd|kubelet/(pki|pods|plugins|kubeconfig)|rancher/[^/]+/(server/(db|tls|cred|token)|agent/[^/]*\.(key|crt|kubeconfig)))"
    r"|/var/lib/nodesmith|/proc|/sys|/dev|/etc/systemd/.*/nodesmith-trial\.service"
    # What the system keeps up to date by itself.
    r"|/etc/(ld\.so\.cache|adjtime|\.pwd\.lock|\.updated|\.git|\.etckeeper|udev/hwdb\.bin|lvm/(archive|backup|cache))"
)
CONTROL_PLANE = r"(etcd|kube-apiserver|kube-controller-manager|kube-scheduler|k3s|rke2|k0s)"


class Files(Aspect):
    def __init__(self, machine: Machine, paths: Sequence[str], copies: bytes = b"") -> None:
        """`copies` is what `copy` has made."""
        super().__init__(replace(machine, relabels=False))  # a label is an extended attribute like any other
        self._paths, self._copies = paths, zipfile.ZipFile(io.BytesIO(copies)) if copies else None
        self._wanted: State | None = None
        self._theirs: dict[str, bytes] = {}
        self._left: list[str] = []

    def size(self) -> int:
        total = 0
        for count, (name, found) in enumerate(self._walk(), 1):
            total += found.st_size
            if total > MOST_BYTES or count > MOST_FILES:
                raise Failure(
                    f"{listing(self._paths)} hold more than the {MOST_BYTES >> 20} MiB or {MOST_FILES} files that can "
                    f"be recorded; the limit was passed at {name}. Name fewer rollout_undo_paths."
                )
        return total

    def read(self) -> State:
        state: State = {}
        first_names: dict[tuple[int, int], str] = {}
        for name, found in self._walk():
            with suppress(FileNotFoundError):
                entry = state[name] = self._entry(name, found)
                if (
                    entry["kind"] == FILE
                    and (first := first_names.setdefault((found.st_dev, found.st_ino), name)) != name
                ):
                    entry["same_as"] = first
        return state

    def copy(self, entries: State) -> bytes:
        """An archive of their contents, from the earlier copies or else from the disk."""
        archive, done = io.BytesIO(), set[str]()
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as content:
            for name, entry in entries.items():
                if entry and entry["kind"] == FILE and entry["content"] not in done:
                    found = self._content(entry["content"])
                    if found is None:  # and it may just have been written
                        found = self.machine.read(name) or b""
                        entry["content"] = hashlib.sha256(found).hexdigest()
                    content.writestr(entry["content"], found)
                    done.add(entry["content"])
        return archive.getvalue()

    def decide(self, altered: Altered) -> None:
        """Before anything else goes back, since a package's scripts write files too."""
        now = self.read()
        theirs = changed_since(altered, now)
        upgraded = [name for name, (before, after) in altered.items() if _is_upgrade(name, before, after)]
        upgraded = [name for name in upgraded if now.get(name) != altered[name][0]]
        self._wanted = {name: now.get(name) if name in (*theirs, *upgraded) else it[0] for name, it in altered.items()}
        for name in (name for name in (*theirs, *upgraded) if now.get(name, {}).get("kind") == FILE):
            self._theirs[now[name]["content"]] = self.machine.read(name) or b""
        self._left = [f"Someone has changed {listing(theirs)} since, which stays as it is."] * bool(theirs)
        self._left += [f"{listing(upgraded)} stays: the control plane is never downgraded."] * bool(upgraded)

    def put_back(self, altered: Altered) -> list[str]:
        if self._wanted is None:
            self.decide(altered)
        wanted, now = self._wanted or {}, self.read()
        differing = [name for name in sorted(wanted) if wanted[name] != now.get(name)]
        in_the_way = [it for it in differing if it in now and now[it]["kind"] != (wanted[it] or {}).get("kind")]
        problems = each(reversed(in_the_way), lambda name: self._remove(name, now[name]))
        rewritten = {*differing, *(name for name in wanted if (wanted[name] or {}).get("same_as") in differing)}
        names = sorted((it for it in rewritten if wanted[it]), key=lambda name: ("same_as" in wanted[name], name))
        problems += each(names, lambda name: self._write(name, wanted[name]))
        if any(name.startswith("/etc/ld.so.conf") for name in differing):
            self.machine.run(["ldconfig"])
        return [*self._left, *problems]

    def _walk(self) -> Iterator[tuple[str, os.stat_result]]:
        root, seen = str(self.machine.root).rstrip("/"), set[str]()
        resolved = (str(self.machine.path(name).resolve())[len(root) :] for name in self._paths)
        waiting = sorted({*self._paths, *resolved}, reverse=True)
        while waiting:
            name = waiting.pop()
            if name in seen or is_never_recorded(name):
                continue
            seen.add(name)
            with suppress(FileNotFoundError, NotADirectoryError):
                found = os.lstat(root + name)
                if stat.S_ISDIR(found.st_mode):
                    waiting += (f"{name}/{inner}" for inner in sorted(os.listdir(root + name), reverse=True))
                if stat.S_ISDIR(found.st_mode) or stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode):
                    yield name, found

    def _entry(self, name: str, found: os.stat_result) -> Json:
        path = self.machine.path(name)
        entry: Json = {"mode": stat.S_IMODE(found.st_mode), "owner": [found.st_uid, found.st_gid]}
        if attributes := {key: os.getxattr(path, key, follow_symlinks=False).hex() for key in _attributes(path)}:
            entry["attributes"] = attributes
        if stat.S_ISLNK(found.st_mode):
            return {**entry, "kind": LINK, "to": os.readlink(path)}
        if stat.S_ISDIR(found.st_mode):
            return {**entry, "kind": FOLDER}
        digest = hashlib.sha256()
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
        if re.fullmatch(rf".*/manifests/{CONTROL_PLANE}\.ya?ml", name):
            entry["images"] = re.findall(r"""\bimage["']?: *["']?([^\s"',]+)""", self.machine.text(name))
        return {**entry, "kind": FILE, "content": digest.hexdigest()}

    def _content(self, digest: str) -> bytes | None:
        with suppress(KeyError):
            return self._copies.read(digest) if self._copies and digest not in self._theirs else self._theirs[digest]
        return None

    def _remove(self, name: str, entry: Json) -> None:
        """A folder stays while it holds what someone else has put there."""
        (self.machine.remove_if_empty if entry["kind"] == FOLDER else self.machine.remove)(name)

    def _write(self, name: str, entry: Json) -> None:
        machine, path = self.machine, self.machine.path(name)
        if entry["kind"] == LINK:
            machine.link(name, entry["to"])
        elif entry["kind"] == FOLDER:
            machine.make_folder(name, 0o700)
        elif "same_as" in entry:
            machine.remove(name)
            os.link(machine.path(entry["same_as"]), path)
        elif (content := self._content(entry["content"])) is None:
            raise Failure(f"The copy of {name} is lost.")
        else:
            machine.write_anyhow(name, content, entry["mode"] or stat.S_IRUSR, (entry["owner"][0], entry["owner"][1]))
        os.lchown(path, *entry["owner"])
        wanted = entry.get("attributes", {})
        for key in set(_attributes(path)) - {*wanted, "security.selinux"}:
            os.removexattr(path, key, follow_symlinks=False)
        if entry["kind"] == FILE:  # containerd, which watches the CNI's folder, ignores a file that is renamed into it
            os.truncate(path, path.stat().st_size)
        if entry["kind"] != LINK:
            path.chmod(entry["mode"])
        for key, value in wanted.items():
            os.setxattr(path, key, bytes.fromhex(value), follow_symlinks=False)


def is_never_recorded(name: str) -> bool:
    return any(NEVER.fullmatch(name[: slash.start()]) for slash in re.finditer("/|$", name))


def _attributes(path: os.PathLike[str]) -> Collection[str]:
    with suppress(OSError):  # the file system has none
        return os.listxattr(path, follow_symlinks=False)
    return ()


def _is_upgrade(name: str, before: Json | None, after: Json | None) -> bool:
    """Of a program of the control plane, or of its static pod. A broken manifest names no image."""
    if not (before and after):
        return False
    if re.fullmatch(rf".*/s?bin/{CONTROL_PLANE}", name):
        return any(before.get(key) != after.get(key) for key in ("content", "to"))
    return bool(before.get("images") and after.get("images") and before["images"] != after["images"])
