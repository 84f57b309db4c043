"""The paths that no undo can be asked to restore. It must name them, and restore all the others."""

from tests.judges.files.listing import Coverage, is_within, parents


class Excuses:
    def __init__(self, *listings):
        """The listings are all that the case has made, from the one before the change to the one before the undo."""
        self.reasons, self.cover_all = set(), False
        self.parted = set()  # files that must come back, though perhaps no longer as hard links of each other
        self._listings, self._paths, self._trees = listings, set(), set()

    def __contains__(self, path):
        return self.cover_all or path in self._paths or is_within(path, self._trees)

    def add_all(self, reason):
        self.reasons.add(reason)
        self.cover_all = True

    def add(self, reason, paths, with_contents=False):
        """With each go its other names, and any folder above it that the change has made or replaced."""
        if not paths:
            return
        self.reasons.add(reason)
        named = [(path, entry) for listing in self._listings for path, entry in listing.paths.items()]
        places = {listing.place_of(path) for path in paths for listing in self._listings}
        if with_contents:
            self._trees.update(paths, (path for path, entry in named if entry.place in places))
            paths = {*paths, *(path for path, _entry in named if is_within(path, self._trees))}
        paths = {*paths, *(path for path, entry in named if entry.place in places)}
        first, began = self._listings[0], self._listings[-1]
        for folder in {folder for path in paths for folder in parents(path)}:
            if _kind(first, folder) != "folder" or _kind(began, folder) != "folder":
                paths.add(folder)
        inodes = {entry.inode for path, entry in named if path in paths and entry.kind == "file"}
        self._paths.update(paths, (path for path, entry in named if entry.inode in inodes))

    def add_edits(self, reason, earlier, later, folder="/"):
        """All that differs between two listings. Nothing can go back into a folder that is no longer one."""
        paths = [path for path in {*earlier.paths, *later.paths} if is_within(path, [folder])]
        edited = [path for path in paths if _state(earlier, path) != _state(later, path)]
        self.add(reason, edited)
        self.add(reason, [path for path in edited if _kind(later, path) != "folder"], with_contents=True)

    def add_mounts(self):
        first, began = self._listings[0], self._listings[-1]
        covered = Coverage(first, further=True)
        ways_there = {folder for path in covered.roots for folder in parents(path) if folder not in covered}
        before, after = first.mounts(), began.mounts()
        changed = [path for path in {*before, *after} if _inode(before, path) != _inode(after, path)]
        inside = [path for path in changed if path in covered or path in ways_there]
        self.add("a mount is removed or hidden", [path for path in inside if path in before], with_contents=True)
        parted = [path for path in before if path not in changed and before[path].place != after[path].place]
        earlier, later = first.every_mount(), began.every_mount()
        hidden = [it for it in earlier.keys() & later.keys() if later[it][0] in before and later[it][0] in changed]
        sources = {after[path].place for path in parted} | {later[it][1] for it in hidden if earlier[it] != later[it]}
        parted += [path for path in began.paths if _place_below_mounts(began, path) in sources]
        self.add("the source of a mount is moved or deleted", parted, with_contents=True)
        busy = {_place_below_mounts(first, path) for path in before}
        files = [path for path, entry in first.paths.items() if entry.kind == "file" and entry.place in busy]
        edited = [path for path in files if path not in before and _state(first, path) != _state(began, path)]
        self.add("a file is a mount point under another name", edited)
        gone = [it for it in ways_there if it in first.paths and _kind(began, it) not in ("folder", None)]
        self.add("an uncovered folder above a covered path is replaced", gone, with_contents=True)

        vanished = {before[path].inode for path in changed if path in before}
        staying = {
            "a mount is moved": [path for path in inside if path in after and after[path].inode in vanished],
            "a new mount has the only copy of a file": [it for it in _in_memory(first, began) if is_within(it, inside)],
            "a mount point has an uncovered name": [it for it in changed if it in after and it not in inside],
        }
        for reason, paths in staying.items():
            # Such a mount keeps those above it busy, and its mount point under every name.
            points = {point for path in paths for point in (path, *parents(path)) if point in (path, *inside)}
            places = {_place_below_mounts(began, point) for point in points}
            points.update(path for path, entry in began.paths.items() if entry.place in places)
            self.add(reason, [path for path in points if path in covered or path in ways_there], with_contents=True)

    def add_databases(self):
        """Those that the change has made or touched. A folder cannot come back where one of them stays."""
        first, began = self._listings[0], self._listings[-1]
        paths = {path for listing in self._listings for path, entry in listing.paths.items() if entry.is_database}
        self.add("a database", [it for it in paths if _state(first, it) != _state(began, it)], with_contents=True)
        touched = [place for place, it in began.places.items() if it.is_database and it != first.places.get(place)]
        for point in began.mounts().keys() - first.mounts().keys():
            below = _place_below_mounts(began, point)
            hidden = [point + place.removeprefix(below) for place in touched if is_within(place, [below])]
            self.add("a database", hidden, with_contents=True)

    def add_links_across_mounts(self):
        """No hard link can be made from one mount to another, even of the same file system."""
        first, began = self._listings[0], self._listings[-1]
        names, points = {}, first.mounts()
        for path, entry in first.paths.items():
            if entry.kind == "file":
                names.setdefault(entry.inode, []).append(path)
        for paths in names.values():
            mounts = {next((it for it in (path, *parents(path)[::-1]) if it in points), "/") for path in paths}
            places = {first.paths[path].place for path in paths}
            if len(mounts) > 1 and len(places) > 1 and any(_state(first, it) != _state(began, it) for it in paths):
                self.reasons.add("hard links lie on two mounts")
                self.parted.update(paths)


def _in_memory(first, began):
    """The mounts with files that lie on a new tmpfs, or that have been deleted at their source."""
    old_devices = {place.partition("/")[0] for place in first.places}
    for path, place in began.every_mount().values():
        holds_files = _kind(began, path) == "file" or any(name.startswith(f"{place}/") for name in began.places)
        if holds_files and (place.partition("/")[0] not in old_devices or place not in began.places):
            yield path


def _place_below_mounts(listing, path):
    folder, _slash, name = path.rpartition("/")
    return f"{listing.place_of(folder)}/{name}"


def _kind(listing, path):
    return listing.paths[path].kind if path in listing.paths else None


def _inode(entries, path):
    return entries[path].inode if path in entries else None


def _state(listing, path):
    return listing.paths.get(path), _inode(listing.paths, path)
