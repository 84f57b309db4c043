"""Starting, entering and stopping the lab, from outside it."""

from __future__ import annotations

import fcntl
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from . import access, cgroups, host, image
from .layout import FOLDER, LOG, READY, Settings
from .process import DIE_WITH_PARENT, LabError, is_locked, python_module, wait_until

LOCK = FOLDER / "lock"
KEEPER_PID = FOLDER / "keeper.pid"
UNSHARE_PID = FOLDER / "unshare.pid"
STOP_SECONDS = 900  # A lab that has been through hours of rollouts may take more than three minutes.


def is_up() -> bool:
    return is_locked(LOCK)


def prepare(release: int) -> None:
    host.install(host.PACKAGES)
    image.layers(release)


@contextmanager
def started(settings: Settings, *, keep: bool = False) -> Iterator[None]:
    """Start a lab. It stops when the block or this process ends, unless the block succeeds and `keep` is set."""
    prepare(settings.debian)
    if settings.control_planes:
        image.control_plane_images()
    began = time.monotonic()
    with _claim() as lock, LOG.open("ab") as output:
        settings.save()
        progress = LOG.open()
        keeper = subprocess.Popen(
            python_module("keeper"),
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=[lock],
            start_new_session=True,
        )
    assert keeper.stdin
    kept = False
    try:
        with progress:
            while not READY.exists():
                failed = keeper.poll() is not None
                print(progress.read(), end="", file=sys.stderr, flush=True)
                if failed:
                    raise LabError("The lab did not start.")
                time.sleep(0.1)
        print(f"lab: up after {time.monotonic() - began:.0f} s", file=sys.stderr, flush=True)
        yield
        if keep:
            keeper.stdin.write(b"\n")
            kept = True
    finally:
        keeper.stdin.close()
        if not kept:
            wait_until(lambda: keeper.poll() is not None, "the lab to stop", STOP_SECONDS, interval=0.05)


def stop() -> None:
    if is_up():
        with suppress(FileNotFoundError, ProcessLookupError):  # it is stopping already
            os.kill(int(KEEPER_PID.read_text()), signal.SIGTERM)
        wait_until(lambda: not is_up(), "the lab to stop", STOP_SECONDS)
    if FOLDER.exists():  # the keeper was killed, or the machine restarted
        with _claim():
            clean_up()


def enter(command: Sequence[str]) -> int:
    """Run a command in the lab's namespaces and environment, and return its exit code."""
    if "NODESMITH_LAB" not in os.environ:
        wait_until(lambda: READY.exists() or not is_up(), "the lab to start", 600)
        supervisor = supervisor_pid() if is_up() else None
        if not supervisor:
            raise LabError("The lab is not up. Start it with: python -m lab up")
        # nsenter stays as the command's parent: it must sit out a Ctrl-C, and pass on our death.
        outer = [*DIE_WITH_PARENT, "env", "--ignore-signal=INT"]
        inner = [*DIE_WITH_PARENT, "env", "--default-signal=INT", f"--chdir={Path.cwd()}", "--"]
        command = [*outer, "nsenter", f"--target={supervisor}", "--mount", "--net", "--pid", *inner, *command]
    # Ctrl-C reaches the command through the terminal; it decides what that means.
    interrupted = threading.Event()
    previous = signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    try:
        code = subprocess.call(command, env=access.environment())
    finally:
        signal.signal(signal.SIGINT, previous)
    if interrupted.is_set() and code == 1:  # nsenter cannot die of the signal that it ignores, and reports this
        code = -signal.SIGINT
    return code if code >= 0 else 128 - code


def supervisor_pid() -> int | None:
    parent = f"\nPPid:\t{UNSHARE_PID.read_text()}\n"
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it ended meanwhile
            if parent in (process / "status").read_text():
                return int(process.name)
    return None


def clean_up() -> None:
    """Remove what outlives the namespaces. The lock goes last, so that no new lab starts among the remains."""
    READY.unlink(missing_ok=True)
    cgroups.remove()
    _empty_folder()
    LOCK.unlink()
    with suppress(OSError):  # the next lab has moved in already
        FOLDER.rmdir()


@contextmanager
def _claim() -> Iterator[int]:
    """Lock the lab's folder, and clear what a killed lab left in it."""
    FOLDER.mkdir(exist_ok=True)
    with LOCK.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LabError("Another lab has just started on this machine. Use it, or: python -m lab down") from None
        FOLDER.chmod(0o700)
        cgroups.remove()
        _empty_folder()
        yield lock.fileno()


def _empty_folder() -> None:
    for path in FOLDER.iterdir():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif path != LOCK:
            path.unlink()
