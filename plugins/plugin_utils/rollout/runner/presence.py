"""Tell, from any process, whether ansible-playbook and its workers still live.

A process id would not do: a killed process that nobody has reaped still answers to it. File locks end with their
holder. A POSIX lock belongs to the main process alone, and a BSD lock is inherited by every forked worker.
"""

from __future__ import annotations

import atexit
import fcntl
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FrameType
from typing import NamedTuple

PLAYBOOK, WORKERS = "nodesmith-playbook", "nodesmith-workers"
RUN, GAVE_UP = "nodesmith-run", "gave-up"


class Descriptors(NamedTuple):
    workers: int  # whoever has it open counts as a worker
    output: int  # a copy of the playbook's standard error


@cache
def announce(folder: Path) -> Descriptors:
    """Call it in the main process, before any worker needs it. A forked process then gets the same answer."""
    fcntl.lockf(_open(folder / PLAYBOOK), fcntl.LOCK_EX)
    workers = _open(folder / WORKERS)
    fcntl.flock(workers, fcntl.LOCK_SH)
    _note_own_end(folder / RUN / GAVE_UP)
    return Descriptors(workers, os.dup(2))


def stop_counting_as_worker(folder: Path) -> None:
    os.close(announce(folder).workers)


def run_detached(work: Callable[[], None]) -> None:
    """Fork a process that outlasts this worker's task, and that no signal to the playbook or the worker reaches."""
    child = os.fork()
    if child:
        os.waitpid(child, 0)
        return
    try:
        if not os.fork():  # Ansible would wait for a direct child of its worker.
            os.setsid()
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.SIG_DFL)
            for descriptor in range(3):
                os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            work()
    finally:
        os._exit(0)


def _note_own_end(file: Path) -> None:
    """Ansible gives up by itself when it has lost a whole batch. A kill or Ctrl-C leaves no such note."""
    ansibles = signal.getsignal(signal.SIGINT)

    def note() -> None:
        with suppress(FileNotFoundError):  # the run has ended
            file.touch()

    def interrupted(number: int, frame: FrameType | None) -> None:
        atexit.unregister(note)
        (ansibles if callable(ansibles) else signal.default_int_handler)(number, frame)

    atexit.register(note)
    if ansibles != signal.SIG_IGN:
        signal.signal(signal.SIGINT, interrupted)


class Watch:
    """Never make one in the main process: closing the file there would drop its lock."""

    def __init__(self, folder: Path) -> None:
        self._playbook, self._workers = _open(folder / PLAYBOOK), _open(folder / WORKERS)

    def playbook_gone(self) -> bool:
        return _is_free(fcntl.lockf, self._playbook, fcntl.LOCK_SH)

    def workers_gone(self) -> bool:
        return _is_free(fcntl.flock, self._workers, fcntl.LOCK_EX)


def _open(path: Path) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)


def _is_free(lock: Callable[[int, int], object], descriptor: int, kind: int) -> bool:
    try:
        lock(descriptor, kind | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
