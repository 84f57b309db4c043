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
SYSTEM = (*FOLDERS, "/lib", KUBELET_CONFIG)
NEVER = ("/run", "/proc", "/sys", "/var/lib/kubelet/pods", "/opt/local-path-provisioner")
TOO_WIDE = ("/", "/var", "/var/lib", "/home")  # a link to one of these does not make an undo copy it
DATABASE = b"SQLite format 3\0"  # how one begins; no undo copies it
_OWN_DATA = re.compile(r"/\.?nodesmith(/|\Z)|/run/nodesmith")  # no random name is like these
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
    is_database: bool = field(default=False, compare=False, repr=False)
    place: str = field(default="", compare=False, repr=False)

    def __repr__(self):
        words = [self.kind, self.content, self.mode, "{}:{}".format(*self.owner), *dict(self.attributes)]
        return f"<{' '.join(filter(None, words))}{', mounted' if self.mounted else ''}>"


def is_own_data(path_or_place):
    return bool(_OWN_DATA.search(path_or_place))


def is_within(path, folders):
    return f"{path}/".startswith(tuple([folder.rstrip("/") + "/" for folder in folders]))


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
    def __init__(self, disks, own_folders=()):
        """Of the product's own data it has only `own_folders`."""
        self.paths, self.places, self._entries = {}, {}, {}
        self._own = [f"{os.path.realpath(folder)}/" for folder in own_folders]
        self._mounts = mount_table()
        self._mount_points = {path for path, _place in self._mounts.values()}
        self._list_paths("", str(os.stat("/").st_dev))
        in_use = {place.partition("/")[0] for _path, place in self._mounts.values()}
        for device, handle in disks.handles.items():
            if str(device) in in_use:  # what a tmpfs holds is gone with its last mount
                self._list_places(f"/proc/self/fd/{handle}/.", str(device))

    def mounts(self):
        return {path: entry for path, entry in self.paths.items() if entry.mounted}

    def every_mount(self):
        """The path and the place of each by its id, also of those that others hide."""
        return self._mounts

    def contents(self):
        """The name of a file for each content, also of a deleted file that a mount still shows."""
        named = (*self.places.items(), *self.paths.items())
        files = ((name, entry.content) for name, entry in named if entry.kind == "file" and entry.content)
        return {content: name for name, content in files if not is_own_data(name)}

    def resolve(self, path):
        """The path without links, or None if it leads nowhere; and the links on the way. Its end need not exist.

        What is neither a link nor a folder ends the way, and is the last of its links.
        """
        here, waiting, links = "", path.split("/")[::-1], []
        while waiting:
            name = waiting.pop()
            if here and getattr(self.paths.get(here), "kind", "") != "folder":
                return None, [*links, here] if here in self.paths else links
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
            if path != "/proc" and not self._is_skipped(path):
                mounted = self._mounted_on(path)
                place = mounted or f"{folder_place}/{name}"
                entry = self.paths[path] = replace(self._entry(path), mounted=bool(mounted), place=place)
                if entry.kind == "folder":
                    self._list_paths(path, place)

    def _list_places(self, path, place):
        entry = self.places[place] = self._entry(path)
        if entry.kind == "folder":
            for name in sorted(os.listdir(path)):
                if not self._is_skipped(f"{place}/{name}"):
                    self._list_places(f"{path}/{name}", f"{place}/{name}")

    def _is_skipped(self, name):
        return is_own_data(name) and not any(f"{name}/".startswith(it) or it.startswith(f"{name}/") for it in self._own)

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
            kind, content, data = KINDS.get(stat.S_IFMT(found.st_mode), "other"), "", b""
            if kind == "link":
                content = os.readlink(path)
            elif kind == "file" and found.st_size:
                with open(path, "rb", buffering=0) as file:
                    data = file.read()
                content = hashlib.sha1(data).hexdigest()[:16]
            keys = sorted(os.listxattr(path, follow_symlinks=False))
            attributes = tuple((key, os.getxattr(path, key, follow_symlinks=False)) for key in keys)
            mode, owner = f"{stat.S_IMODE(found.st_mode):o}", (found.st_uid, found.st_gid)
            facts = {"inode": inode, "is_database": data.startswith(DATABASE)}
            self._entries[inode] = Entry(kind, content, mode, owner, attributes, **facts)
        return self._entries[inode]


class Coverage:
    """What the manual promises for a host. `further` also follows the links that lie behind the links in /etc."""

    def __init__(self, listing, further=False):
        self.never = [listing.resolve(path)[0] or path for path in NEVER]
        # Nor are these covered where a bind mount shows them, unless the system itself has been put there.
        places = tuple(f"{listing.place_of(path)}/" for path in self.never)
        system = [listing.resolve(path)[0] for path in SYSTEM]
        shown = [path for path, entry in listing.paths.items() if f"{entry.place}/".startswith(places)]
        shown = [path for path in shown if not is_within(path, self.never)]
        self.system_in_never = [path for path in shown if path in system]
        self.never += [path for path in shown if not is_within(path, self.system_in_never)]
        self.roots = set()
        for path in SYSTEM:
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
        if closed := [index for index, link in enumerate(links) if is_within(link, self.never)]:
            end, links = None, links[: closed[0]]  # a link that a pod can repoint does not widen what is covered
        self.roots.update(links)
        if not end or end in TOO_WIDE or is_within(end, self.never):
            return None
        self.roots.add(end)
        return end
