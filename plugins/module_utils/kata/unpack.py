"""Unpack a release archive as a stream, and never outside its folder."""

from __future__ import annotations

import gzip
import lzma
import os
import shutil
import subprocess
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from ..errors import Failure
from ..host.downloads import CHUNK
from .releases import ACTIVE


def unpack(archive: Path, compression: str, name: str, folder: Path) -> None:
    """Put the archive's opt/kata into `folder`. `name` is for messages."""
    folder = folder.resolve()
    try:
        with (
            _decompressed(archive, compression) as stream,
            tarfile.open(fileobj=stream, mode="r|", bufsize=CHUNK) as tar,
        ):
            for member in tar:
                if not (member.isdir() and PurePosixPath(member.name).parts in ((), ("opt",), ("opt", "kata"))):
                    _extract(tar, member, folder)
    except (tarfile.TarError, lzma.LZMAError, zlib.error, EOFError, OSError, Failure) as error:
        raise Failure(f"Cannot unpack {name}: {error}. Check the archive and the free space.") from None


@contextmanager
def _decompressed(archive: Path, compression: str) -> Iterator[Any]:
    if compression != "zst":
        with lzma.open(archive) if compression == "xz" else gzip.open(archive) as stream:
            yield stream
        return
    with subprocess.Popen(["zstd", "-dcq", "--long=31", str(archive)], stdout=subprocess.PIPE) as zstd:
        yield zstd.stdout
        zstd.communicate()
    if zstd.returncode:
        raise Failure(f"zstd ended with exit code {zstd.returncode}")


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    path = _inside(folder, member.name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if member.isdir() and path.is_dir():
        return
    path.unlink(missing_ok=True)  # so nothing is written through an earlier link
    if member.isdir():
        path.mkdir()
    elif member.issym():
        path.symlink_to(_link_target(member, path, folder))
    elif member.islnk():
        os.link(_inside(folder, member.linkname), path, follow_symlinks=False)
    elif member.isfile() and (content := tar.extractfile(member)):
        with path.open("wb") as output:
            shutil.copyfileobj(content, output, CHUNK)
            output.flush()
            os.fsync(output.fileno())
        path.chmod(member.mode & 0o755)
    else:
        raise Failure(f"{member.name} is a device or a pipe")


def _link_target(member: tarfile.TarInfo, path: Path, folder: Path) -> str:
    """A link to /opt/kata/... would lead into whichever release is active."""
    if member.linkname.startswith(ACTIVE + "/"):
        return os.path.relpath(folder / member.linkname[len(ACTIVE) + 1 :], path.parent)
    return member.linkname


def _inside(folder: Path, name: str) -> Path:
    parts = PurePosixPath(name).parts
    if parts[:2] == ("opt", "kata") and parts[2:] and ".." not in parts:
        path = folder.joinpath(*parts[2:])
        if Path(os.path.realpath(path.parent)).is_relative_to(folder):
            return path
    raise Failure(f"{name} lies outside opt/kata")
