"""A reading that several processes have prepared equals one that a single process has made."""

import os
import random
import shutil
import time

import pytest

from plugins.module_utils.host.files import reader
from plugins.module_utils.host.files.listings import Listings
from plugins.module_utils.host.files.reader import Reader
from plugins.module_utils.host.files.scope import Scope
from plugins.module_utils.host.machine import Machine

FOLDERS = [f"/usr/share/doc/{number}" for number in range(reader.FEWEST_SHARED + 20)]


def write_unseen(folder):
    file = folder / "inner/file"
    times = file.stat()
    file.write_text("new")
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))


def replace_with_link(folder):
    shutil.rmtree(folder)
    folder.symlink_to("../..")


CHANGES = [
    write_unseen,
    replace_with_link,
    shutil.rmtree,
    lambda folder: folder.chmod(0o700),
    lambda folder: (folder / "inner/file").chmod(0o600),
    lambda folder: (folder / "inner/file").unlink(),
    lambda folder: (folder / "inner/new").touch(),
    lambda folder: (folder / "inner").rename(folder / "other"),
    lambda folder: (folder / "ibdata1").touch(),
]


def settle():
    time.sleep(reader.TICK / reader.SECOND * 2)


@pytest.mark.parametrize("seed", range(3))
def test_several_processes_miss_no_change(tmp_path, monkeypatch, seed):
    machine, scope = Machine(root=tmp_path.resolve()), Scope(["/usr"], {})
    machine.path("/var/lib/nodesmith").mkdir(parents=True)
    for folder in FOLDERS:
        machine.path(f"{folder}/inner").mkdir(parents=True)
        machine.path(f"{folder}/inner/file").write_text("old")
    settle()
    listings = Listings(machine)
    first = Reader(machine, listings, scope).read("")
    listings.save()

    excluded, above_excluded, *changed = chosen = random.Random(seed).sample(FOLDERS, len(CHANGES) + 2)
    scope = scope.excluding({excluded: "a reason", f"{above_excluded}/inner": "a reason"})
    for folder, change in zip(changed, CHANGES, strict=True):
        change(machine.path(folder))
    settle()

    monkeypatch.setattr(os, "sched_getaffinity", lambda _process: {0})
    alone = Reader(machine, listings, scope).read(first)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _process: {0, 1, 2})
    opened, listdir = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda folder: opened.append(folder) or listdir(folder))
    assert Reader(machine, listings, scope).read(first) == alone
    assert len(opened) < 3 * len(chosen)
    assert {"/".join(path.split("/")[:5]) for path, _old, _new in listings.compare(first, alone)} == set(chosen)
