"""While a rollout lives, it tells each host on trial so, however long its other tasks take."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import suppress

from .folder import RunFolder
from .presence import Watch

KIND = "on trial"
LOOK_SECONDS = 0.5


def hold(folder: RunFolder, host: str, every: float, extend: Callable[[], object]) -> None:
    """From a process of its own, which has this worker's connection and outlasts its task."""
    if folder.get(KIND, host):
        return
    folder.put(KIND, True, host)
    watch = Watch(folder.path.parent)
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        if not os.fork():  # the worker would otherwise be waited for
            os.setsid()
            for descriptor in range(3):
                os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            due = time.monotonic() + every
            while folder.is_open and folder.get(KIND, host) and not watch.playbook_gone():
                time.sleep(LOOK_SECONDS)
                if time.monotonic() > due:
                    with suppress(Exception):  # a host that is cut off is meant to hear nothing
                        extend()
                    due = time.monotonic() + every
    finally:
        os._exit(0)


def is_held(folder: RunFolder, host: str) -> bool:
    return bool(folder.get(KIND, host))


def release(folder: RunFolder, host: str) -> None:
    folder.drop(KIND, host)
