"""Archives: their names, the download, unpacking, and the releases on a host."""

import base64
import hashlib
import http.server
import io
import os
import shutil
import subprocess
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lab import kata_standin
from plugins.module_utils.errors import Failure
from plugins.module_utils.host.downloads import fetch
from plugins.module_utils.host.machine import Machine
from plugins.module_utils.kata import store
from plugins.module_utils.kata.archives import for_hosts
from plugins.module_utils.kata.releases import Shim, archive_location, archive_names, version_key
from plugins.module_utils.kata.unpack import unpack


@pytest.mark.parametrize(
    ("version", "shims", "names"),
    [
        ("3.20.0", ["qemu"], ["kata-static-3.20.0-arm64.tar.xz"]),
        ("3.21.0", ["qemu", "dragonball"], ["kata-static-3.21.0-arm64.tar.zst"]),
        ("4.1.0", ["qemu"], ["kata-go-static-4.1.0-arm64.tar.zst"]),
        ("4.1.0", ["qemu-runtime-rs"], ["kata-static-4.1.0-arm64.tar.zst"]),
        ("4.1.0", ["fc", "dragonball"], ["kata-go-static-4.1.0-arm64.tar.zst", "kata-static-4.1.0-arm64.tar.zst"]),
    ],
)
def test_archive_names(version, shims, names):
    assert archive_names(version, "arm64", map(Shim, shims)) == names


@pytest.mark.parametrize(
    ("source", "location"),
    [
        ("https://mirror/kata/", "https://mirror/kata/a.tar.xz"),
        ("https://mirror/{version}/{file}?token=1", "https://mirror/3.2.0/a.tar.xz?token=1"),
        ("/srv/{version}", "/srv/3.2.0/a.tar.xz"),
        ("/srv/mine.tar.xz", "/srv/mine.tar.xz"),
    ],
)
def test_a_source_is_a_folder_a_pattern_or_a_file(source, location):
    assert archive_location(source, "3.2.0", "a.tar.xz") == location


def test_versions_are_ordered_by_number():
    ordered = ["3.9.0", "3.21.0-rc0", "3.21.0", "4.0.0"]
    assert sorted(["4.0.0", "3.21.0", "3.9.0", "3.21.0-rc0"], key=version_key) == ordered


@pytest.fixture
def mirror():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.seen.append(self.headers["Authorization"])
            self.send_response(404 if "missing" in self.path else 200)
            self.end_headers()
            self.wfile.write(b"archive")

        def log_message(self, *_args):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = [], f"http://me:s%40cret@127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_many_hosts_cause_one_download(mirror, tmp_path):
    digits = hashlib.sha256(b"archive").hexdigest()
    with ThreadPoolExecutor(6) as pool:
        paths = set(pool.map(lambda _host: fetch(f"{mirror.url}/a", digits, tmp_path), range(6)))
    assert [path.read_bytes() for path in paths] == [b"archive"]
    assert mirror.seen == ["Basic " + base64.b64encode(b"me:s@cret").decode()]


@pytest.mark.parametrize(("path", "cause"), [("a?token=hush", "has the SHA-256 checksum"), ("missing", "404")])
def test_a_bad_download_is_not_kept_and_its_secrets_are_not_shown(mirror, tmp_path, path, cause):
    with pytest.raises(Failure, match=cause) as failure:
        fetch(f"{mirror.url}/{path}", "0" * 64, tmp_path)
    assert "cret" not in str(failure.value)
    assert "hush" not in str(failure.value)
    assert [path.suffix for path in tmp_path.iterdir()] == [".lock"]


def tar_of(folder, *members):
    with tarfile.open(folder / "archive", "w:gz") as tar:
        for name, kind, target in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname, member.mode = kind, target, 0o6777
            tar.addfile(member, io.BytesIO())
    (folder / "release").mkdir()
    return folder / "archive"


FILE, FOLDER, LINK, HARD = tarfile.REGTYPE, tarfile.DIRTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE


@pytest.mark.parametrize(
    "members",
    [
        [("./opt/kata/../../outside/new", FILE, "")],
        [("{outside}/new", FILE, "")],
        [("./etc/new", FILE, "")],
        [("./opt/kata/out", LINK, "{outside}"), ("./opt/kata/out/new", FILE, "")],
        [("./opt/kata/out", LINK, "../outside"), ("./opt/kata/out/deeper/new", FOLDER, "")],
        [("./opt/kata/out", LINK, "../outside"), ("./opt/kata/hard", HARD, "./opt/kata/out/kept")],
        [("./opt/kata/hard", HARD, "{outside}/kept")],
        [("./opt/kata/pipe", tarfile.FIFOTYPE, "")],
    ],
)
def test_nothing_is_unpacked_outside_the_folder(tmp_path, members):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "kept").write_text("mine")
    archive = tar_of(tmp_path, *[(n.format(outside=outside), k, t.format(outside=outside)) for n, k, t in members])
    with pytest.raises(Failure, match="Cannot unpack a"):
        unpack(archive, "gz", "a", tmp_path / "release")
    assert [(path.name, path.stat().st_nlink) for path in outside.iterdir()] == [("kept", 1)]


def test_links_stay_within_their_release_and_nothing_is_written_through_one(tmp_path):
    (tmp_path / "kept").write_text("mine")
    archive = tar_of(
        tmp_path,
        ("./", FOLDER, ""),
        ("./opt/kata/bin/a", LINK, "../../kept"),
        ("./opt/kata/bin/a", FILE, ""),
        ("./opt/kata/share/absolute", LINK, "/opt/kata/bin/a"),
        ("./opt/kata/bin/hard", HARD, "./opt/kata/bin/a"),
    )
    release = tmp_path / "release"
    unpack(archive, "gz", "a", release)
    assert (tmp_path / "kept").read_text() == "mine"
    assert (release / "share/absolute").samefile(release / "bin/hard")
    assert (release / "bin/a").stat().st_mode & 0o7777 == 0o755


@pytest.fixture
def machine(tmp_path):
    def run(command):
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return done.returncode, done.stdout + done.stderr

    return Machine(run, tmp_path / "root")


def stage(machine, version, shims=("qemu",), extra=None, built=None):
    folder = machine.root.parent / "archives"
    runnable = dict.fromkeys([Shim(name).program for name in shims], b"#!/bin/sh\n")
    checksums = kata_standin.build(folder, built or version, {**runnable, **(extra or {})})
    archives = []
    for name in archive_names(built or version, "amd64", map(Shim, shims)):
        described = {"name": name, "source": str(folder / name), "sha256": checksums[name]}
        path, compression = for_hosts({**described, "compression": name.rpartition(".")[2]}, folder / "cache")
        archives.append({"name": name, "path": str(path), "compression": compression})
    store.add(machine, version, version, list(shims), archives)


@pytest.mark.parametrize("version", ["3.20.0", "3.21.0", "4.1.0"])
def test_each_generation_of_archive_gives_both_shims(machine, version):
    stage(machine, version, ["qemu", "dragonball"])
    machine.link("/opt/kata", store.link_to(version))
    for shim in (Shim("qemu"), Shim("dragonball")):
        assert version in machine.text(f"/opt/kata/{shim.config}")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"shims": ["fc"]}, "lacks the shim fc; it has .*clh"),
        ({"built": "3.20.0"}, "holds Kata 3.20.0, not 3.21.0"),
        ({"extra": {"bin/containerd-shim-kata-v2": b"#!/bin/sh\necho wrong CPU; exit 1"}}, "does not run.*wrong CPU"),
    ],
)
def test_an_unfit_archive_is_refused_and_leaves_nothing(machine, options, cause):
    with pytest.raises(Failure, match=cause):
        stage(machine, "3.21.0", **options)
    assert list(machine.path("/opt").iterdir()) == []


def test_a_cut_off_archive_is_refused(tmp_path):
    (name,) = kata_standin.build(tmp_path, "3.20.0")
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:900])
    with pytest.raises(Failure, match="Cannot unpack"):
        unpack(tmp_path / name, "xz", name, tmp_path / "release")


def test_only_the_new_releases_files_are_active_and_a_running_one_is_not_pruned(machine, monkeypatch):
    monkeypatch.setattr(store, "OWN_NAMES", r"[0-9.]+")
    stage(machine, "3.20.0", extra={"bin/moved": Path(shutil.which("sleep")).read_bytes()})
    machine.link("/opt/kata", store.link_to("3.20.0"))
    machine.path("/proc").symlink_to("/proc")
    with subprocess.Popen(["sleep", "60"], executable=machine.path("/opt/kata/bin/moved")) as running:
        stage(machine, "3.21.0", extra={"libexec/moved": b""})
        machine.link("/opt/kata", store.link_to("3.21.0"))
        assert [path.parent.name for path in machine.path("/opt/kata").glob("*/moved")] == ["libexec"]
        assert not store.prune(machine, {"3.21.0"})
        assert running.poll() is None
        running.terminate()
    assert store.prune(machine, {"3.21.0"})
    assert os.listdir(machine.path("/opt/kata-releases")) == ["3.21.0"]
