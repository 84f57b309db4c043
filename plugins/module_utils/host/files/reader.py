"""Read a host's files. Only those that have changed since an earlier reading are opened."""

from __future__ import annotations

import errno
import hashlib
import mmap
import multiprocessing
import os
import posixpath
import stat
import time
from collections.abc import Iterator
from contextlib import suppress

from ...errors import Failure
from ...text import grouped
from ..machine import Machine
from ..trial import SERVICE
from . import exclusions
from .entries import FILE, FOLDER, LINK, SOCKET, SPECIAL, Entry
from .listings import Listings, Rows
from .paths import FOLDER_FLAGS, reaching
from .scope import Scope

PRIVATE, DRAFT = ".nodesmith", ".nodesmith-draft"
OURS = frozenset((PRIVATE, DRAFT, SERVICE))
FILE_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK  # a pipe may have taken its place
BLOCK_BYTES = 1 << 20
SECOND, TICK = 10**9, 2 * 10**7  # in nanoseconds; the kernel's clock for files moves at least once in a tick
# Several processes share the folders of this depth, such as /usr/share/doc/bash, unless there are too few of them.
SHARED_DEPTH, FEWEST_SHARED, MOST_PROCESSES = 4, 100, 4


class Reader:
    def __init__(self, machine: Machine, listings: Listings, scope: Scope) -> None:
        self._machine = machine
        self._listings = listings
        self._scope = scope
        excluded = ((posixpath.split(path), why) for path, why in scope.excluded.items())
        by_folder = grouped((folder, (name, why)) for (folder, name), why in excluded)
        self._excluded = {folder: dict(names) for folder, names in by_folder.items()}
        self.errors: dict[str, str] = {}  # by path
        self._unchanged: set[str] = set()  # folders, with all that is below them

    def read(self, earlier: str) -> str:
        self._unchanged = self._unchanged_folders(earlier)
        descriptor = os.open(self._machine.root, FOLDER_FLAGS)
        try:
            with self._listings.many_reads():
                return self._listing(descriptor, "/", self._on_the_way("/", os.listdir(descriptor)), earlier)
        finally:
            os.close(descriptor)

    def look(self, path: str, earlier: Entry | None = None) -> Entry | None:
        """Read a single path. If it is a folder, what it holds is not read."""
        try:
            with reaching(self._machine, path) as place:
                found = os.lstat(place)
                if earlier and earlier[:4] == _stamp(found):
                    return earlier
                return self._entry(place, path, found)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def _unchanged_folders(self, earlier: str) -> set[str]:
        """Nearly all of a reading's time goes into finding that nothing has changed, so several cores do that."""
        with self._listings.many_reads():
            folders = list(self._shared_folders(earlier, "", SHARED_DEPTH))
        count = min(len(os.sched_getaffinity(0)), MOST_PROCESSES)
        if count == 1 or len(folders) < FEWEST_SHARED:
            return set()

        def check(first: int) -> None:
            checker = _Checker(self._machine, Listings(self._machine), self._scope)
            for index in range(first, len(folders), count):
                is_unchanged[index] = checker.is_unchanged(*folders[index])

        # A pool's workers would outlive a killed parent, and hold its locks. These end by themselves.
        context = multiprocessing.get_context("fork")
        started = []
        with mmap.mmap(-1, len(folders)) as is_unchanged:
            with suppress(OSError):  # what no process has checked is simply read
                for first in range(count):
                    process = context.Process(target=check, args=(first,))
                    process.start()
                    started.append(process)
            for process in started:
                process.join()
            return {path for index, (path, _listing) in enumerate(folders) if is_unchanged[index]}

    def _shared_folders(self, listing: str, folder: str, depth: int) -> Iterator[tuple[str, str]]:
        """Yield the folders that the processes share among themselves, each with its earlier listing."""
        for name, row in self._listings.rows(listing).items():
            path = f"{folder}/{name}"
            inner = Entry._make(row).listing
            if inner and depth > 1:
                yield from self._shared_folders(inner, path, depth - 1)
            elif inner and self._scope.covers(path):
                yield path, inner

    def _listing(self, descriptor: int, folder: str, names: list[str], earlier: str) -> str:
        """This loop runs for every file of the host while its node is cordoned, so it does as little as it can."""
        known = self._listings.rows(earlier)
        excluded = self._excluded.get(folder, {})
        rows: Rows = {}
        for name in names:
            if name in OURS:
                continue
            if name in excluded:
                rows[name] = list(Entry(excluded=excluded[name]))
                continue
            row = known.get(name)
            try:
                found = os.lstat(name, dir_fd=descriptor)
                # A row has the fields of an Entry in their order: inode, size, modified, changed, kind.
                if not (
                    row
                    and row[3] == found.st_ctime_ns
                    and row[0] == found.st_ino
                    and row[1] == found.st_size
                    and row[2] == found.st_mtime_ns
                    and row[4] != FOLDER
                ):
                    row = list(self._changed(descriptor, posixpath.join(folder, name), found, row))
                rows[name] = row
            except (FileNotFoundError, NotADirectoryError):
                pass  # it has just gone
            except OSError as error:
                self.errors[posixpath.join(folder, name)] = error.strerror or str(error)
                rows[name] = list(Entry(excluded=exclusions.UNREADABLE))
        return earlier if rows == known else self._listings.add(rows)

    def _changed(self, outer: int, path: str, found: os.stat_result, row: list[object] | None) -> Entry:
        name = posixpath.basename(path)
        earlier = Entry._make(row) if row else Entry()
        if not stat.S_ISDIR(found.st_mode):
            return self._entry(f"/proc/self/fd/{outer}/{name}", path, found)
        if earlier[:4] != _stamp(found):
            entry = self._entry(f"/proc/self/fd/{outer}/{name}", path, found)
        elif path in self._unchanged:
            return earlier
        else:
            entry = earlier
        descriptor = os.open(name, FOLDER_FLAGS, dir_fd=outer)
        try:
            names = os.listdir(descriptor)
            if names == [SERVICE]:
                raise FileNotFoundError  # This folder comes and goes with the trial, so it counts as absent.
            if path in self._scope.on_the_way:
                names = self._on_the_way(path, names)
            elif why := exclusions.of_folder(name, names):
                return entry._replace(content="", excluded=why)
            return entry._replace(content=self._listing(descriptor, path, names, earlier.listing), excluded="")
        finally:
            os.close(descriptor)

    def _on_the_way(self, folder: str, names: list[str]) -> list[str]:
        return [name for name in names if name in self._scope.on_the_way.get(folder, ())]

    def _entry(self, place: str, path: str, found: os.stat_result) -> Entry:
        inode, size, modified, changed = _stamp(found)
        # A time without a fraction suggests a file system that keeps only whole seconds.
        resolution = TICK if changed % SECOND else 2 * SECOND
        if 0 <= time.time_ns() - changed < resolution:
            changed = 0
        kind, content, excluded = FOLDER, "", ""
        if not stat.S_ISDIR(found.st_mode):
            kind, content, excluded = self._content(place, path, found)
        access = stat.S_IMODE(found.st_mode), found.st_uid, found.st_gid
        return Entry(
            inode, size, modified, changed, kind, *access, found.st_nlink, content, attributes(place), excluded
        )

    def _content(self, place: str, path: str, found: os.stat_result) -> tuple[str, str, str]:
        """The kind, the content, and why there is none."""
        if why := exclusions.of_name(path):
            return FILE, "", why
        if stat.S_ISLNK(found.st_mode):
            return LINK, os.readlink(place), ""
        if stat.S_ISSOCK(found.st_mode):
            return SOCKET, "", ""
        if not stat.S_ISREG(found.st_mode):
            return SPECIAL, f"{stat.S_IFMT(found.st_mode)} {found.st_rdev}", ""
        with open(os.open(place, FILE_FLAGS), "rb", buffering=0) as file:
            head = file.read(exclusions.HEAD_BYTES)
            if why := exclusions.of_content(path, head, self._scope.cluster_folders):
                return FILE, "", why
            digest = hashlib.sha256(head)
            while block := file.read(BLOCK_BYTES):
                digest.update(block)
        return FILE, digest.hexdigest(), ""


class _Changed(Exception):
    pass


class _Checker(Reader):
    """It gives a folder up at the first thing that would have to be read."""

    def is_unchanged(self, folder: str, listing: str) -> bool:
        try:
            with reaching(self._machine, folder) as place, self._listings.many_reads():
                descriptor = os.open(place, FOLDER_FLAGS)
                try:
                    return self._listing(descriptor, folder, os.listdir(descriptor), listing) == listing
                finally:
                    os.close(descriptor)
        except (_Changed, OSError, Failure):
            return False

    def _entry(self, place: str, path: str, found: os.stat_result) -> Entry:
        raise _Changed


def attributes(place: str) -> dict[str, str] | None:
    """Return the extended attributes, which also hold ACLs, capabilities and SELinux's label."""
    try:
        names = os.listxattr(place, follow_symlinks=False)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return None
    # The kernel itself computes these two.
    names = [name for name in names if name not in ("security.evm", "security.ima")]
    return {name: os.getxattr(place, name, follow_symlinks=False).hex() for name in names} or None


def _stamp(found: os.stat_result) -> tuple[int, int, int, int]:
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
