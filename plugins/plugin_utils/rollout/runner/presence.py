"""Tell, from any process, whether ansible-playbook and its workers still live.

A process id would not do: a killed process that nobody has reaped still answers to it. File locks end with their
holder. A POSIX lock belongs to the main process alone, and a BSD lock is inherited by every forked worker.
"""

from __future__ import annotations

import fcntl
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

PLAYBOOK, WORKERS = "nodesmith-playbook", "nodesmith-workers"


@cache
def announce(folder: Path) -> int:
    """Call it in the main process, before any worker needs it. Returns a copy of the playbook's standard error."""
    fcntl.lockf(_open(folder / PLAYBOOK), fcntl.LOCK_EX)
    fcntl.flock(_open(folder / WORKERS), fcntl.LOCK_SH)
    return os.dup(2)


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
