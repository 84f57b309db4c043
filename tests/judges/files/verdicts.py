"""What the undo promises, judged from three listings: before the change, when the undo began, and at its end."""

from tests.judges.files.listing import Coverage, is_own_data, is_within, parents

UNNAMED, NOT_RESTORED, LOST, EXPOSED, TRESPASS, CRASH = (
    "unnamed",
    "not restored",
    "lost",
    "exposed",
    "trespass",
    "crash",
)


def differences(first, last):
    """In the covered part, by path."""
    covered = Coverage(first)
    paths = sorted(path for path in {*first.paths, *last.paths} if path in covered)
    return {
        path: f"was {first.paths.get(path)}, is {last.paths.get(path)}"
        for path in paths
        if first.paths.get(path) != last.paths.get(path)
    }


def unnamed(first, last, left):
    """Every difference is named. Of the paths that bind mounts give one place, any will do."""
    named_places = [listing.place_of(path) for path in left for listing in (first, last)]

    def is_named(path):
        return is_within(path, left) or is_within(last.place_of(path), named_places)

    for path, difference in differences(first, last).items():
        if not is_named(path):
            yield UNNAMED, f"{path!r} {difference}"
    covered = Coverage(first)
    files = [path for path, entry in first.paths.items() if entry.kind == "file" and entry == last.paths.get(path)]
    files = [path for path in files if path in covered and not is_named(path)]
    before, after = _names_of_one_inode(first, files), _names_of_one_inode(last, files)
    for path in files:
        if before[path] != after[path]:
            yield UNNAMED, f"{path!r} had the names {before[path]}, and has {after[path]}"


def not_restored(report):
    """For a case with nothing hard in it, so that an undo cannot pass by naming everything."""
    if report.failure or report.left:
        yield NOT_RESTORED, f"Nothing was hard, and it left {report.left}. {report.failure!r}"


def losses(began, last, set_aside):
    """Each content is still on the host, or in a folder that the report names and that only root can enter."""
    folders = [last.resolve(folder)[0] or folder for folder in set_aside]
    kept = {entry.content for path, entry in last.paths.items() if entry.kind == "file" and is_within(path, folders)}
    in_use, unreported = last.contents(), last.contents(own_data=True)
    for content, name in began.contents().items():
        if content not in in_use and content not in kept:
            where = f"only in {unreported[content]!r}, which is not reported" if content in unreported else "gone"
            yield LOST, f"The content of {name!r} is {where}."
    for folder in folders:
        way = [last.paths.get(path) for path in (*parents(folder), folder)]
        if None in way:
            yield LOST, f"The report names {folder!r}, which does not exist."
        elif not any(entry.owner[0] == 0 and int(entry.mode, 8) & 0o011 == 0 for entry in way):
            yield EXPOSED, f"Others than root can enter {folder!r}."


def trespasses(first, began, last):
    """Only places that were covered before the change are altered, wherever links and mounts lead by now."""
    covered = Coverage(first, further=True)
    mounts = [entry for path, entry in first.mounts().items() if path in covered]
    allowed = [first.place_of(path) for path in covered.roots] + [entry.place for entry in mounts]
    # The source of a bind mount may have been renamed.
    allowed += [place for place, entry in began.places.items() if entry.inode in {it.inode for it in mounts}]
    never = [first.place_of(path) for path in covered.never]
    ways_there = {first.place_of(folder) for path in covered.roots for folder in parents(path)}
    covered_inodes = {entry.inode for path, entry in first.paths.items() if path in covered}
    for place in sorted({*began.places, *last.places}):
        before, after = began.places.get(place), last.places.get(place)
        if before == after or is_own_data(place) or (is_within(place, allowed) and not is_within(place, never)):
            continue
        if before is None and (after == first.places.get(place) or (place in ways_there and after.kind == "folder")):
            continue  # a file has been moved back, or a covered path needs its folder
        earlier = first.places.get(place)
        if earlier and earlier.inode in covered_inodes and after == earlier:
            continue  # it is another name of a covered file
        yield TRESPASS, f"{place!r} was {before} when the undo began, and is {after}"
    for path, entry in began.mounts().items():
        if path not in covered and not is_own_data(path) and path not in last.mounts():
            still_hidden = any(folder in began.mounts() and folder in covered for folder in parents(path))
            if not still_hidden and not any(is_within(root, [path]) for root in covered.roots):
                yield TRESPASS, f"{entry.place!r} was unmounted from {path!r}."


def difficulties(first, began):
    """What a change has done that no undo can be asked to reverse."""
    covered = Coverage(first)
    ways_there = {folder for path in covered.roots for folder in parents(path) if folder not in covered}
    before, after = first.mounts(), began.mounts()
    for path, entry in before.items():
        if (path in covered or path in ways_there) and (path not in after or after[path].inode != entry.inode):
            yield "a mount is removed or hidden"
    old_inodes = {entry.inode for entry in first.places.values()}
    old_devices = {device for device, _number in old_inodes}
    for path, entry in after.items():
        if path in covered and (path not in before or before[path].inode != entry.inode):
            holds_files = any(name.startswith(f"{path}/") for name in began.paths) or entry.kind == "file"
            if holds_files and (entry.inode[0] not in old_devices or entry.place not in began.places):
                yield "a new mount has the only copy of a file"
    for folder in ways_there:
        if folder not in began.paths or began.paths[folder].inode != first.paths[folder].inode:
            yield "an uncovered folder above a covered path is gone"


def _names_of_one_inode(listing, paths):
    names = {}
    for path in paths:
        names.setdefault(listing.paths[path].inode, []).append(path)
    return {path: names[listing.paths[path].inode] for path in paths}
