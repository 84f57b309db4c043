"""Where an undo puts whatever it would delete or overwrite. Nothing here is ever removed, except by a person."""

from __future__ import annotations

import itertools
import os
import posixpath
import stat
from collections.abc import Iterator
from contextlib import suppress

from ..machine import Machine, sync_folder
from ..system import HOME
from . import mounts
from .copies import MARGIN_FOR_CONFIGS, Copies, create, is_private, make_private, transfer
from .entries import FILE, LINK, Entry
from .listings import STORE
from .paths import reaching
from .reader import DRAFT, PRIVATE

ASIDE = f"{HOME}/set-aside"


class Aside:
    """A file lies under its own path, in a folder named after the change. A second version of it ends in .~2~."""

    def __init__(self, machine: Machine, copies: Copies, name: str) -> None:
        self._machine = machine
        self._copies = copies
        self._name = name
        self._kept: set[tuple[str, Entry]] = set()

    def keep(self, path: str, entry: Entry, *, stays: bool = False) -> None:
        """Set a path aside before it is removed or replaced. A file that `stays` may yet be written in place."""
        known = (path, Entry(kind=entry.kind, mode=entry.mode, uid=entry.uid, gid=entry.gid, content=entry.content))
        if known in self._kept:
            return
        has_room = self._copies.room.allows(entry.size, MARGIN_FOR_CONFIGS)
        is_at_home = self._copies.private_folder(path) == STORE
        is_copied = False
        with reaching(self._machine, path) as place:
            # Through a hard link, what is set aside would go on changing with the file's other names.
            if has_room and (stays or entry.names > 1 or not is_at_home):
                with suppress(OSError):
                    is_copied = self._copy(place, path, entry)
            if not is_copied:
                try:
                    self._link(place, ASIDE if is_at_home else self._beside(path), path)
                except OSError:  # as from one subvolume of btrfs to another, or across quotas of XFS
                    is_copied = has_room and self._copy(place, path, entry)
                    if not is_copied:
                        raise
        # What is written in place reaches a hard link too, so that is no reason to skip the path another time.
        if is_copied or not stays:
            self._kept.add(known)

    def keep_copy(self, path: str, entry: Entry) -> None:
        """Copy a file aside before it is written in place, where no hard link would do."""
        with reaching(self._machine, path) as place:
            self._copy(place, path, entry)

    def keep_text(self, name: str, text: str) -> None:
        with create(self._free_name(ASIDE, f"/{name}")) as file:
            file.write(text.encode(errors="replace"))

    def folders(self) -> list[str]:
        local = (point for point, mount in mounts.read(self._machine).items() if mount.kind in mounts.LOCAL)
        private = (posixpath.join(point, PRIVATE) for point in local)
        homes = [ASIDE, *(f"{it}/set-aside" for it in private if is_private(str(self._machine.path(it))))]
        return [f"{home}/{self._name}" for home in homes if any(self._names_in(f"{home}/{self._name}"))]

    def names(self) -> list[str]:
        return sorted(name for folder in self.folders() for name in self._names_in(folder))

    def _names_in(self, folder: str) -> Iterator[str]:
        top = str(self._machine.path(folder))
        for inner, folders, files in os.walk(top):
            links = (name for name in folders if os.path.islink(f"{inner}/{name}"))
            yield from (f"{inner[len(top) :]}/{name}" for name in (*files, *links))

    def _beside(self, path: str) -> str:
        private = self._copies.private_folder(path)
        make_private(str(self._machine.path(private)))
        return f"{private}/set-aside"

    def _link(self, place: str, home: str, path: str) -> None:
        target = self._free_name(home, path)
        os.link(place, target, follow_symlinks=False)
        sync_folder(os.path.dirname(target))

    def _copy(self, place: str, path: str, entry: Entry) -> bool:
        if entry.kind not in (FILE, LINK):
            return False
        target = self._free_name(ASIDE, path)
        if entry.kind == LINK:
            os.symlink(os.readlink(place), target)
        else:
            # An interrupted undo must not leave half a file under a name that a person would trust.
            draft = self._machine.path(f"{ASIDE}/{DRAFT}")
            draft.unlink(missing_ok=True)
            try:
                with create(str(draft)) as file:
                    transfer(place, file)
                    file.flush()
                    os.fchown(file.fileno(), entry.uid, entry.gid)
                    os.fchmod(file.fileno(), entry.mode & 0o777)
                    os.fsync(file.fileno())
                draft.rename(target)
            finally:
                draft.unlink(missing_ok=True)
            self._copies.room.take(entry.size)
        sync_folder(os.path.dirname(target))
        return True

    def _free_name(self, home: str, path: str) -> str:
        """Return an unused name under which to set this path aside, and make its folders.

        What was set aside before may be a link or a file where a folder is needed now.
        """
        reached = str(self._machine.path(home))
        make_private(reached)
        *folders, name = f"{self._name}{path}".split("/")
        for folder in folders:
            outer = reached
            reached = next(it for it in _versions(outer, folder) if not os.path.lexists(it) or _is_folder(it))
            if not os.path.lexists(reached):
                os.mkdir(reached, 0o700)
                sync_folder(outer)
        return next(it for it in _versions(reached, name) if not os.path.lexists(it))


def _versions(folder: str, name: str) -> Iterator[str]:
    yield f"{folder}/{name}"
    short = os.fsdecode(os.fsencode(name)[:240])
    yield from (f"{folder}/{short}.~{number}~" for number in itertools.count(2))


def _is_folder(place: str) -> bool:
    return stat.S_ISDIR(os.lstat(place).st_mode)
