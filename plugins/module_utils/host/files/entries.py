"""One file, folder or link, as a reading has found it."""

from __future__ import annotations

from typing import NamedTuple, Optional

FILE, FOLDER, LINK = "file", "folder", "link"
SPECIAL = "special"  # a pipe or a device
SOCKET = "socket"
UNSEEN = "unseen"  # it exists, but is excluded by its path
SELINUX = "security.selinux"


class Entry(NamedTuple):
    # While these four stay, the file has not changed, and is not read again.
    inode: int = 0
    size: int = 0
    modified: int = 0
    changed: int = 0  # 0 if the file was so new that another write might have got the same time

    kind: str = UNSEEN
    mode: int = 0
    uid: int = 0
    gid: int = 0
    names: int = 1  # its hard links
    content: str = ""  # a file's SHA-256, a link's target, the id of a folder's listing, or a device's type and number
    attributes: Optional[dict[str, str]] = None  # noqa: UP045 - a NamedTuple's types are evaluated
    excluded: str = ""  # why it has no content

    @property
    def is_recorded_file(self) -> bool:
        return self.kind == FILE and not self.excluded

    @property
    def listing(self) -> str:
        return self.content if self.kind == FOLDER else ""


Pair = tuple[Optional[Entry], Optional[Entry]]  # before and after; None where it does not exist


def is_same(one: Entry | None, other: Entry | None) -> bool:
    """Times do not count, except of a file whose content is not known. Nor does what a folder holds."""
    if not (one and other):
        return one is other
    if (one.kind, one.excluded) != (other.kind, other.excluded) or not has_same_access(one, other):
        return False
    if one.kind == FOLDER:
        return True
    if one.excluded:
        return (one.size, one.modified) == (other.size, other.modified)
    return one.content == other.content


def has_same_access(one: Entry, other: Entry) -> bool:
    ours, theirs = dict(one.attributes or {}), dict(other.attributes or {})
    if SELINUX not in ours or SELINUX not in theirs:  # a label cannot be taken away
        ours.pop(SELINUX, None)
        theirs.pop(SELINUX, None)
    return (one.mode, one.uid, one.gid, ours) == (other.mode, other.uid, other.gid, theirs)


def is_altered(before: Entry | None, after: Entry | None) -> bool:
    """Whether they differ, or the file may have gained or lost a hard link. All of its names go back together."""
    if not is_same(before, after):
        return True
    if before and after and before.is_recorded_file and max(before.names, after.names) > 1:
        return (before.inode, before.changed) != (after.inode, after.changed) or not before.changed
    return False
