"""Read the undo record of format 2 that a recorded role or a patch has left: notes, and a zip archive of copies."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterable
from dataclasses import replace

from ..schema import Json
from . import change_record
from .change_record import ChangeRecord
from .files import mounts, scope
from .files.entries import FILE, FOLDER, Entry, Pair, is_same
from .files.listings import STORE
from .files.paths import is_within, parents, resolve, resolve_parent
from .files.recording import FileChange, Recorder
from .machine import Machine
from .state.units import Units
from .system import boot_id

# That format knows nothing of these, so they must not be taken for new.
_NOT_RECORDED = re.compile(
    r"/etc/kubernetes/(pki|ssl|tmp|[^/]*\.conf|[^/]*kubeconfig[^/]*)"
    r"|/etc/(ssl/etcd|etcd/(ssl|pki)|etcd/[^/]*\.(key|crt|pem))"
    r"|/etc/rancher/(node|k3s/k3s\.yaml|rke2/rke2\.yaml)|/etc/cni/net\.d/.*kubeconfig"
    r"|/var/lib/(kubelet/kubeconfig|rancher/[^/]+/(server/(db|tls)|agent/[^/]*\.(key|crt|kubeconfig)))"
    r"|/etc/(ld\.so\.cache|udev/hwdb\.bin)"
)


def convert(machine: Machine, subject: str, change: str, notes: Json, copies: bytes) -> ChangeRecord:
    """The record lacks the later state of the aspects other than files, if the change was never sealed."""
    recorder, sizes = Recorder(machine), {}
    machine.make_folder(STORE, 0o700)
    with zipfile.ZipFile(io.BytesIO(copies)) as archive:
        for member in archive.infolist():
            recorder.copies.add(archive.read(member))
            sizes[member.filename] = member.file_size

    before = notes.get("before")
    files = recorder.begin_at(_scope(machine, notes["paths"], (before or notes["altered"])["files"]))
    if before:
        files.altered = _unsealed(recorder, files, before["files"], notes["paths"], sizes)
    else:
        files.altered = _sealed(machine, notes["altered"]["files"], sizes)
    _distrust_mounts(files, notes["paths"])
    recorder.listings.save()

    name = change_record.new_name(machine, subject)
    record = ChangeRecord(name, subject, change, files, notes["began"], notes["boot"], notes.get("caller", []))
    record.reloaded, record.rebooted = notes.get("reloaded", []), notes.get("rebooted", False)
    if before:
        record.before = {aspect: state for aspect, state in before.items() if aspect != "files"}
        record.reloaded = sorted({*record.reloaded, *Units(machine).reloaded(record.began)})
        record.rebooted |= record.boot != boot_id(machine)
        return record
    for aspect, altered in notes["altered"].items():
        if aspect != "files":
            unchanged = dict.fromkeys(set(notes["ran"]) - altered.keys(), "") if aspect == "units" else {}
            for side, states in enumerate((record.before, record.after)):
                states[aspect] = {**unchanged, **{key: it[side] for key, it in altered.items() if it[side] is not None}}
    return record


def _scope(machine: Machine, paths: list[str], names: Iterable[str]) -> scope.Scope:
    """Only what that format has recorded. Elsewhere, an old package's files would be taken for the undo's damage."""
    today = scope.choose(machine, paths)
    known = {*names, *(resolve(machine, path, today.excluded)[0] for path in paths)}
    known |= {resolve_parent(machine, path, today.excluded) for path in paths}
    outermost = (path for path in known if not any(parent in known for parent in parents(path)))
    return replace(today, roots=sorted(filter(today.covers, outermost)))


def _sealed(machine: Machine, altered: Json, sizes: dict[str, int]) -> dict[str, Pair]:
    names = _one_spelling(machine, altered)
    before, after = (_entries({name: altered[name][side] for name in names}, machine, sizes) for side in (0, 1))
    # The name to which a restored one is to be linked has not changed.
    return {
        name: (before.get(name), after.get(name) if name in altered else before[name]) for name in {*names, *before}
    }


def _unsealed(
    recorder: Recorder, files: FileChange, state: Json, paths: list[str], sizes: dict[str, int]
) -> dict[str, Pair]:
    machine = recorder.machine
    before = _entries({name: state[name] for name in _one_spelling(machine, state)}, machine, sizes)
    roots = {*paths, *(name for name in before if not any(parent in before for parent in parents(name)))}
    now = {
        path: entry
        for path, entry in recorder.listings.walk(files.after)
        if is_within(path, roots) and not any(map(_NOT_RECORDED.fullmatch, (path, *parents(path))))
    }
    pairs = {path: (before.get(path), recorder.listings.find(files.after, path)) for path in {*before, *now}}
    altered = {path: (old, new) for path, (old, new) in pairs.items() if not (new and new.excluded)}
    return {
        path: (old, new) for path, (old, new) in altered.items() if not is_same(old, new) or (old and old.names > 1)
    }


def _one_spelling(machine: Machine, names: Iterable[str]) -> list[str]:
    """A path that was named through a linked folder was recorded twice: as it was named, and as it physically is."""
    known, kept = set(names), []
    for name in known:
        physical = resolve_parent(machine, name)
        # Where a recorded folder is a link now, that is the change's doing.
        is_altered_folder = any(parent in known and machine.path(parent).is_symlink() for parent in parents(name))
        if physical == name or physical not in known or is_altered_folder:
            kept.append(name)
    return kept


def _entries(state: Json, machine: Machine, sizes: dict[str, int]) -> dict[str, Entry]:
    entries = {}
    for name, found in state.items():
        if found:
            content = "" if found["kind"] == FOLDER else found.get("content", found.get("to"))
            uid, gid = found["owner"]
            entries[name] = Entry(kind=found["kind"], mode=found["mode"], uid=uid, gid=gid, content=content)._replace(
                size=sizes.get(content, 0) if found["kind"] == FILE else 0, attributes=found.get("attributes")
            )
    # Hard links were noted by their first name. A made-up inode joins them here.
    inodes: dict[str, int] = {}
    for name, found in state.items():
        if (first := found and found.get("same_as")) and resolve_parent(machine, first) != resolve_parent(
            machine, name
        ):
            inode = inodes.setdefault(first, -len(inodes) - 1)
            entries[name] = entries[name]._replace(inode=inode, names=2)
            entries[first] = entries.get(first, entries[name])._replace(inode=inode, names=2)
    return entries


def _distrust_mounts(files: FileChange, paths: list[str]) -> None:
    """That format has no list of mounts, so any below a recorded folder may be the change's own."""
    for point in {mounts.point_of(files.mounts, path) for path in files.altered}:
        if point != "/" and any(parent in paths for parent in parents(point)):
            del files.mounts[point]
