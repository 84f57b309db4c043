"""The commands and files of the host that a module or the agent runs on. Every write outlasts a power cut."""

from __future__ import annotations

import errno
import fcntl
import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Union

from ..errors import Failure

Name = Union[str, Path]  # an absolute path on the host
Owner = tuple[Union[str, int], Union[str, int]]  # a user and a group

COMMAND_SECONDS = 150  # systemd gives frr.service two minutes to start
FULL = (errno.ENOSPC, errno.EDQUOT)


class DiskFull(Failure):
    """A write has failed for lack of space or quota."""


def run_here(command: list[str], seconds: float | None = COMMAND_SECONDS) -> tuple[int, str]:
    """Return a command's exit code and output. One that is missing, or too slow, fails as it would in a shell."""
    # sudo on the RHEL family leaves out the folder in which kubeadm's manual puts the programs.
    path = f"{os.environ.get('PATH', os.defpath)}:/usr/local/bin:/usr/sbin"
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, "LC_ALL": "C", "PATH": path},
            encoding="utf-8",
            errors="replace",
            timeout=seconds,
            check=False,
        )
    except OSError as error:
        return 127, str(error)
    except subprocess.TimeoutExpired:
        return 124, f"It did not end within {seconds:g} s."
    return done.returncode, done.stdout


@dataclass(frozen=True)
class Machine:
    """The host. Tests give it another way to run commands, and a folder as its root."""

    run: Callable[[list[str]], tuple[int, str]] = run_here  # the exit code, and both outputs
    root: Path = Path("/")
    relabels: bool = True  # if not, a written file has the SELinux label that its folder gives it

    def succeeds(self, command: list[str]) -> bool:
        return self.run(command)[0] == 0

    def must(self, command: list[str], remedy: str = "") -> str:
        """Return the command's output, or raise a Failure that ends with `remedy`."""
        code, output = self.run(command)
        if code:
            shown = " ".join(command)[:300]
            raise Failure(f"'{shown}' failed with exit code {code}: {output.strip()} {remedy}".strip())
        return output

    @property
    def selinux(self) -> bool:
        return self.path("/sys/fs/selinux/enforce").exists()

    def path(self, name: Name) -> Path:
        return self.root / str(name).lstrip("/")

    def read(self, name: Name) -> bytes | None:
        try:
            return self.path(name).read_bytes()
        except FileNotFoundError:
            return None

    def text(self, name: Name) -> str:
        """Return a file's text, which is empty if it is missing. Bytes that are not UTF-8 survive a later `write`."""
        return (self.read(name) or b"").decode(errors="surrogateescape")

    def write(
        self, name: Name, content: bytes | str | None, mode: int | None = None, owner: Owner | None = None
    ) -> None:
        """Replace a file in one step, keeping a link to it, and its mode and owner unless given. None removes it.

        With `owner`, a link is replaced: that user may write to the folder, and could point root anywhere.
        """
        if content is None:
            self.remove(name)
            return
        path = self.path(name) if owner else self.path(name).resolve()
        old = path.lstat() if path.is_file() and not path.is_symlink() else None
        if not mode:
            mode = stat.S_IMODE(old.st_mode) if old else 0o644
        if old and not owner:
            owner = (old.st_uid, old.st_gid)
        # Kata and CRI-O read every file in a drop-in folder, even one left by a crash.
        scratch = path.parent.parent if path.parent.name.endswith(".d") else path.parent
        with self._changing(path):
            descriptor, draft = tempfile.mkstemp(dir=scratch, prefix=".nodesmith-")
            try:
                with open(descriptor, "wb") as file:
                    file.write(content.encode(errors="surrogateescape") if isinstance(content, str) else content)
                    file.flush()
                    # The mode comes first, since the agent's sandbox may not change that of another user's file.
                    os.fchmod(descriptor, mode)
                    if owner:
                        shutil.chown(f"/proc/self/fd/{descriptor}", *owner)
                    os.fsync(descriptor)
                os.replace(draft, path)
            finally:
                Path(draft).unlink(missing_ok=True)
        if self.relabels and self.selinux:
            self.must(["restorecon", str(path)])

    def write_even_if_full(
        self, name: Name, content: bytes | None, mode: int | None = None, owner: Owner | None = None
    ) -> None:
        """Write a file for an undo. A full disk has no room for a second copy, so there it is overwritten in place."""
        try:
            self.write(name, content, mode, owner)
        except DiskFull:
            path = self.path(name)
            if content is None or not path.is_file() or (owner and path.is_symlink()):
                raise
            with self._changing(path), path.open("r+b") as file:
                file.write(content)
                file.truncate()
                os.fsync(file.fileno())

    def link(self, name: Name, target: str) -> None:
        path = self.path(name)
        draft = path.with_name(f".nodesmith-{path.name}")
        with self._changing(path):
            draft.unlink(missing_ok=True)
            draft.symlink_to(target)
            draft.replace(path)

    def move(self, name: Name, to: Name) -> None:
        with self._changing(self.path(name)), self._changing(self.path(to)):
            self.path(name).rename(self.path(to))

    def remove(self, name: Name) -> None:
        """Remove a file, a link, or a folder with all that it holds."""
        path = self.path(name)
        if not os.path.lexists(path):
            return
        with self._changing(path):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                os.unlink(path)

    def remove_if_empty(self, *folders: Name) -> None:
        for folder in folders:
            with suppress(OSError):
                self.path(folder).rmdir()

    def make_folder(self, name: Name, mode: int = 0o755) -> None:
        with self._changing(self.path(name)):
            self.path(name).mkdir(mode, exist_ok=True)

    def sync(self, folder: Name) -> None:
        """Bring to the disk what something else has written into this folder."""
        for path in (self.path(folder), *self.path(folder).rglob("*")):
            if not path.is_symlink():
                sync_folder(path)

    @contextmanager
    def locked(self, name: Name) -> Iterator[None]:
        """Take turns with the other processes that lock this file."""
        with self.path(name).open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    @contextmanager
    def _changing(self, path: Path) -> Iterator[None]:
        """Make the folders above `path` before the block, sync them after it, and turn an OSError into a Failure.

        A name is on the disk only once its folder is, and so on up to a folder that was there before.
        """
        new_folders = [folder for folder in path.parents if not folder.exists()]
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            yield
            for entry in (path, *new_folders):
                sync_folder(entry.parent)
        except OSError as error:
            message = f"{path} cannot be changed: {error.strerror or error}. Correct that, and run again."
            if error.errno in FULL:
                raise DiskFull(message) from None
            raise Failure(message) from None


def sync_folder(path: Name) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
