"""What the undo promises, judged from three listings: before the change, when the undo began, and at its end."""

from dataclasses import replace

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
    # A folder's name stands for what it holds only if that is out of reach: it is gone, or another is mounted there.
    trees = [path for path in left if not _is_one_folder(first, last, path)]
    named_places = {listing.place_of(path) for path in left for listing in (first, last)}
    tree_places = {listing.place_of(path) for path in trees for listing in (first, last)}

    def is_named(path):
        place = last.place_of(path)
        return path in left or place in named_places or is_within(path, trees) or is_within(place, tree_places)

    for path, difference in differences(first, last).items():
        if not is_named(path):
            yield UNNAMED, f"{path!r} {difference}"
    for path, names in changed_names(first, last).items():
        if not any(map(is_named, [path, *names])):
            yield UNNAMED, f"{path!r} has been joined to, or parted from, {names}."


def changed_names(first, last):
    """The covered files that are as before but for their hard links, each with the names that it gained or lost."""
    covered = Coverage(first)
    files = [path for path, entry in first.paths.items() if entry.kind == "file" and entry == last.paths.get(path)]
    files = [path for path in files if path in covered]
    before, after = _names_of_one_inode(first, files), _names_of_one_inode(last, files)
    return {path: sorted({*before[path]} ^ {*after[path]}) for path in files if before[path] != after[path]}


def not_restored(first, began, last, report, excuses):
    """An undo cannot pass by naming everything: each path that it leaves needs an excuse."""
    if excuses.cover_all:
        return
    for path, difference in differences(first, last).items():
        if path not in excuses:
            yield NOT_RESTORED, f"{path!r} {difference}. The report says: {report.left.get(path)}"
    for path, names in changed_names(first, last).items():
        if path not in excuses and path not in excuses.parted and not all(name in excuses for name in names):
            yield NOT_RESTORED, f"{path!r} has been joined to, or parted from, {names}."
    covered = Coverage(first)
    for path, reason in report.left.items():
        if path in excuses or path in excuses.parted:
            continue
        if path in covered and not _may_lose_outer_names(first, began, path, covered):
            yield NOT_RESTORED, f"{path!r} is reported as left: {reason}"
    if report.failure and not excuses.reasons:
        yield NOT_RESTORED, f"Nothing was hard, and the undo failed: {report.failure!r}"


def losses(began, last, set_aside):
    """Each content is still on the host, or in a folder that the report names and that only root can enter."""
    folders = [last.resolve(folder)[0] or folder for folder in set_aside]
    kept = {entry.content for path, entry in last.paths.items() if entry.kind == "file" and is_within(path, folders)}
    in_use = last.contents()
    for content, name in began.contents().items():
        if content not in in_use and content not in kept:
            yield LOST, f"The content of {name!r} is neither on the host, nor where the report says."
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
    covered_inodes = {it.inode: replace(it, mounted=False) for path, it in first.paths.items() if path in covered}
    for place in sorted({*began.places, *last.places}):
        before, after = began.places.get(place), last.places.get(place)
        if before == after or is_own_data(place) or (is_within(place, allowed) and not is_within(place, never)):
            continue
        if is_within(place, map(first.place_of, covered.system_in_never)):
            continue
        if after is None and "/" not in place:
            continue  # the top of a tmpfs that is unmounted; what it held is judged by itself
        if before is None and (after == first.places.get(place) or (place in ways_there and after.kind == "folder")):
            continue  # a file has been moved back, or a covered path needs its folder
        if place in ways_there and after and after == first.places.get(place):
            continue  # a covered path also needs the owner and mode that its folders had
        if before and after and after == covered_inodes.get(before.inode):
            continue  # it is another name of a covered file
        covered_file = covered_inodes.get(before.inode) if before else None
        if covered_file and before.is_database and after == replace(covered_file, content=before.content):
            continue  # the same for a database, of which only the owner, the mode and the attributes go back
        yield TRESPASS, f"{place!r} was {before} when the undo began, and is {after}"
    for path, entry in began.mounts().items():
        if path not in covered and not is_own_data(path) and path not in last.mounts():
            still_hidden = any(folder in began.mounts() and folder in covered for folder in parents(path))
            if not still_hidden and not any(is_within(root, [path]) for root in covered.roots):
                yield TRESPASS, f"{entry.place!r} was unmounted from {path!r}."


def _may_lose_outer_names(first, began, path, covered):
    """A file that the change has touched comes back as a copy, to which no uncovered name can be linked."""
    if path not in first.paths:
        return False
    inner = {entry.place for name, entry in first.paths.items() if name in covered and not entry.mounted}
    before, after = (
        {place: entry for place, entry in listing.places.items() if entry.inode == first.paths[path].inode}
        for listing in (first, began)
    )
    return bool(before.keys() - inner) and before != after


def _is_one_folder(first, last, path):
    before, after = first.paths.get(path), last.paths.get(path)
    if not (before and after and before.kind == after.kind == "folder"):
        return False
    return (before.place, before.mounted) == (after.place, after.mounted)


def _names_of_one_inode(listing, paths):
    names = {}
    for path in paths:
        names.setdefault(listing.paths[path].inode, []).append(path)
    return {path: names[listing.paths[path].inode] for path in paths}
