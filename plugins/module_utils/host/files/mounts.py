"""What is mounted where, and how that differs from an earlier time."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...text import grouped
from ..machine import Machine
from .paths import is_within, parents

IN_MEMORY = ("tmpfs", "ramfs")
# Any other kind may be a share, to which other machines write too.
LOCAL = (*IN_MEMORY, "ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "jfs", "overlay", "rootfs")
DELETED = "//deleted"


class Mount(NamedTuple):
    kind: str
    source: str
    device: str
    root: str  # the folder of its file system that it shows
    layer: int = 0  # how many other mounts it hides at the same place
    inode: int = 0  # of that folder
    file_system: int = 0  # an id, which most kinds keep when their device gets another name

    def is_same(self, other: Mount, rebooted: bool) -> bool:
        if rebooted:
            same_file_system = self.file_system != 0 and self.file_system == other.file_system
            same_disk = self.source == other.source or same_file_system
            return same_disk and (self.kind, self.root) == (other.kind, other.root)
        # The folder that it shows may have been renamed or deleted.
        same_inode = self.inode != 0 and self.inode == other.inode
        return self.device == other.device and (self.root == other.root or same_inode)


Mounts = dict[str, Mount]  # by mount point


class _Row(NamedTuple):
    id: str
    parent: str
    point: str
    mount: Mount


def read(machine: Machine) -> Mounts:
    """Return the host's mounts, without those that another mount hides."""
    # The kernel escapes a newline in a name, but not a carriage return, at which splitlines would also split.
    rows = [_row(line) for line in Path("/proc/self/mountinfo").read_bytes().split(b"\n") if line]
    ids = {row.id for row in rows}
    children = grouped((row.parent if row.parent in ids and row.parent != row.id else "", row) for row in rows)
    root = str(machine.root).rstrip("/")
    mounts = {"/": Mount("rootfs", "", "", "/")}
    for row, layer in _visible(children, "", "", 0):
        if f"{row.point}/".startswith(f"{root}/"):
            mounts[row.point[len(root) :] or "/"] = row.mount._replace(layer=layer)
    return mounts


def identified(machine: Machine, mounts: Mounts, points: Collection[str]) -> Mounts:
    """Return the mounts at these points, with the inode and the file system's id that tell them apart."""
    found = {point: mounts[point] for point in points if point in mounts}
    for point, mount in found.items():
        if mount.kind in LOCAL:
            with suppress(OSError):
                path = machine.path(point)
                found[point] = mount._replace(inode=path.stat().st_ino, file_system=os.statvfs(path).f_fsid)
    return found


def changed(before: Mounts, now: Mounts, rebooted: bool) -> list[str]:
    """The places at which something else is mounted now, or nothing."""
    both = before.keys() & now.keys()
    same = {point for point in both if before[point].is_same(now[point], rebooted)}
    return sorted({*before, *now} - same - {"/"})


def point_of(mounts: Mounts, path: str) -> str:
    """Where the file system is mounted that holds this path."""
    return next(place for place in (path, *parents(path)) if place in mounts)


def origin(mounts: Mounts, path: str) -> tuple[str, str]:
    """The device, and the path within it. These are the same for all names that bind mounts give a file."""
    point = point_of(mounts, path)
    return mounts[point].device, _moved(path, point, mounts[point].root)


def other_names(mounts: Mounts, paths: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each path with the places at which a bind mount shows it, or a part of it."""
    by_device = grouped((mount.device, point) for point, mount in mounts.items())
    for path in paths:
        device, inner = origin(mounts, path)
        for point in by_device[device]:
            if is_within(mounts[point].root, [inner]):
                yield path, point
            elif is_within(inner, [mounts[point].root]):
                yield path, _moved(inner, mounts[point].root, point)


def holds_the_only_copy(machine: Machine, mounts: Mounts, point: str) -> bool:
    """Whether files would vanish with this mount."""
    mount, path = mounts[point], machine.path(point)
    if mount.root.endswith(DELETED):
        return not path.is_dir()
    if mount.kind not in IN_MEMORY or (path.is_dir() and not os.listdir(path)):
        return False
    others = (other for place, other in mounts.items() if place != point and other.device == mount.device)
    return not any(is_within(mount.root, [other.root]) for other in others)


def _moved(path: str, source: str, target: str) -> str:
    return posixpath.normpath(posixpath.join(target, path[len(source) :].lstrip("/")))


def _row(line: bytes) -> _Row:
    words = os.fsdecode(line).split(" ")
    if b"\\" in line:
        words = [re.sub(r"\\([0-7]{3})", lambda found: chr(int(found[1], 8)), word) for word in words]
    kind, source = words[words.index("-", 6) + 1 :][:2]
    # A namespace's mount has a root such as net:[4026531840].
    root = words[3] if words[3].startswith("/") else "/"
    return _Row(words[0], words[1], words[4], Mount(kind, source, words[2], root))


def _visible(children: Mapping[str, list[_Row]], parent: str, point: str, layer: int) -> Iterator[tuple[_Row, int]]:
    covered: set[str] = set()
    for row in sorted(children.get(parent, ()), key=lambda row: len(row.point)):
        if not is_within(row.point, covered):
            covered.add(row.point)
            own_layer = layer + 1 if row.point == point else 0
            yield row, own_layer
            yield from _visible(children, row.id, row.point, own_layer)
