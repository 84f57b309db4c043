"""A plain listing of the whole host, and which part of it the undo covers.

A path is a name without links, as a process sees it. A place is where that lies: the device's number, followed by
the path on that file system. Bind mounts give one place several paths, and can hide a place altogether.
"""

import hashlib
import os
import re
import stat
from dataclasses import dataclass, field, replace

FOLDERS = ("/etc", "/usr", "/opt")
KUBELET_CONFIG = "/var/lib/kubelet/config.yaml"
NEVER = ("/run", "/proc", "/sys", "/var/lib/kubelet/pods", "/opt/local-path-provisioner")
_OWN_DATA = re.compile(r"^\d*(/var/lib/nodesmith(/|\Z)|/run/nodesmith)|/\.nodesmith(/|\Z)")
KINDS = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link", stat.S_IFIFO: "fifo"}


@dataclass(frozen=True)
class Entry:
    kind: str
    content: str  # a file's digest, or a link's target; empty for an empty file
    mode: str
    owner: tuple
    attributes: tuple
    mounted: bool = False
    inode: tuple = field(default=(), compare=False, repr=False)
    place: str = field(default="", compare=False, repr=False)


def is_own_data(path_or_place):
    return bool(_OWN_DATA.search(path_or_place))


def is_within(path, folders):
    return any(path == folder or path.startswith(folder.rstrip("/") + "/") for folder in folders)


def parents(path):
    return [path[:index] for index, letter in enumerate(path) if letter == "/" and index]


def mount_table():
    """The path and the place of each mount, by its id."""
    with open("/proc/self/mountinfo", "rb") as file:
        rows = [line.split(b" ") for line in file]
    table = {}
    for number, _parent, device, *names in rows:
        root, path = (os.fsdecode(re.sub(rb"\\(\d{3})", lambda it: bytes([int(it[1], 8)]), it)) for it in names[:2])
        table[int(number)] = (path, f"{os.makedev(*map(int, device.split(b':')))}{root.rstrip('/')}")
    return table


class Listing:
    def __init__(self, disks):
        self.paths, self.places, self._entries = {}, {}, {}
        self._mounts = mount_table()
        self._mount_points = {path for path, _place in self._mounts.values()}
        self._list_paths("", str(os.stat("/").st_dev))
        in_use = {place.partition("/")[0] for _path, place in self._mounts.values()}
        for device, handle in disks.handles.items():
            if str(device) in in_use:  # what a tmpfs holds is gone with its last mount
                self._list_places(f"/proc/self/fd/{handle}/.", str(device))

    def mounts(self):
        return {path: entry for path, entry in self.paths.items() if entry.mounted}

    def contents(self, own_data=False):
        """The name of a file for each content, also of a deleted file that a mount still shows."""
        named = (*self.places.items(), *self.paths.items())
        files = ((name, entry.content) for name, entry in named if entry.kind == "file" and entry.content)
        return {content: name for name, content in files if is_own_data(name) == own_data}

    def resolve(self, path):
        """The path without links, or None if it leads nowhere; and the links on the way. Its end need not exist."""
        here, waiting, links = "", path.split("/")[::-1], []
        while waiting:
            name = waiting.pop()
            if here and getattr(self.paths.get(here), "kind", "") != "folder":
                return None, links
            if name == "..":
                here = here.rpartition("/")[0]
            elif name not in ("", "."):
                entry = self.paths.get(f"{here}/{name}")
                if entry and entry.kind == "link":
                    links.append(f"{here}/{name}")
                    if len(links) > 40:
                        return None, links
                    waiting += entry.content.split("/")[::-1]
                    here = "" if entry.content.startswith("/") else here
                else:
                    here = f"{here}/{name}"
        return here or "/", links

    def place_of(self, path):
        """Also of one that does not exist."""
        if path in self.paths:
            return self.paths[path].place
        folder, _slash, name = path.rpartition("/")
        return f"{self.place_of(folder)}/{name}".rstrip("/") if path else str(os.stat("/").st_dev)

    def _list_paths(self, folder, folder_place):
        for name in sorted(os.listdir(folder or "/")):
            path = f"{folder}/{name}"
            if path != "/proc":
                mounted = self._mounted_on(path)
                place = mounted or f"{folder_place}/{name}"
                entry = self.paths[path] = replace(self._entry(path), mounted=bool(mounted), place=place)
                if entry.kind == "folder":
                    self._list_paths(path, place)

    def _list_places(self, path, place):
        entry = self.places[place] = self._entry(path)
        if entry.kind == "folder":
            for name in sorted(os.listdir(path)):
                self._list_places(f"{path}/{name}", f"{place}/{name}")

    def _mounted_on(self, path):
        """The table also has mounts that others hide, so the kernel is asked which one this path is on."""
        if path not in self._mount_points:
            return None
        handle = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        with open(f"/proc/self/fdinfo/{handle}") as file:
            mount_point, place = self._mounts[int(re.search(r"mnt_id:\s*(\d+)", file.read())[1])]
        os.close(handle)
        return place if mount_point == path else None

    def _entry(self, path):
        found = os.lstat(path)
        inode = (found.st_dev, found.st_ino)
        if inode not in self._entries:
            kind, content = KINDS.get(stat.S_IFMT(found.st_mode), "other"), ""
            if kind == "link":
                content = os.readlink(path)
            elif kind == "file" and found.st_size:
                with open(path, "rb", buffering=0) as file:
                    content = hashlib.sha1(file.read()).hexdigest()[:16]
            keys = sorted(os.listxattr(path, follow_symlinks=False))
            attributes = tuple((key, os.getxattr(path, key, follow_symlinks=False)) for key in keys)
            mode, owner = f"{stat.S_IMODE(found.st_mode):o}", (found.st_uid, found.st_gid)
            self._entries[inode] = Entry(kind, content, mode, owner, attributes, inode=inode)
        return self._entries[inode]


class Coverage:
    """What the manual promises for a host. `further` also follows the links that lie behind the links in /etc."""

    def __init__(self, listing, further=False):
        self.never = [listing.resolve(path)[0] or path for path in NEVER]
        self.roots = set()
        for path in (*FOLDERS, KUBELET_CONFIG):
            self._follow(listing, path)
        links = [path for path, entry in listing.paths.items() if entry.kind == "link" and not is_own_data(path)]
        searched = [listing.resolve("/etc")[0]]
        while waiting := [link for link in links if is_within(link, searched)]:
            links = [link for link in links if link not in waiting]
            behind = [self._follow(listing, link) for link in waiting]
            searched = [path for path in behind if path and further]

    def __contains__(self, path):
        return is_within(path, self.roots) and not is_within(path, self.never) and not is_own_data(path)

    def _follow(self, listing, path):
        end, links = listing.resolve(path)
        self.roots.update(links)
        if end in (None, "/", "/var", "/var/lib") or is_within(end, self.never):  # no undo copies the whole host
            return None
        self.roots.add(end)
        return end
