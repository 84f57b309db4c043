"""While a rollout lives, it tells each host on trial so, however long its other tasks take."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import suppress

from ....module_utils.waiting import outlasting
from .folder import RunFolder
from .presence import Watch

KIND, HEARD, RENEWED = "on trial", "heard", "renewed"
LOOK_SECONDS, SIGNS = 0.5, 4  # of life, in the time of a trial


def hold(folder: RunFolder, host: str, seconds: float, extend: Callable[[], bool]) -> None:
    """From a process of its own, which has this worker's connection and outlasts its task.

    `extend` says whether the host has given up already.
    """
    if folder.get(KIND, host):
        return
    folder.put(KIND, seconds, host)
    watch, every = Watch(folder.path.parent), seconds / SIGNS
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
                        folder.put(HEARD, (time.monotonic(), extend()), host)
                    due = time.monotonic() + every
    finally:
        os._exit(0)


def renew(folder: RunFolder, host: str) -> None:
    """The host's trial has just begun."""
    folder.put(RENEWED, time.monotonic(), host)


def has_lapsed(folder: RunFolder, host: str) -> bool:
    """A task that hangs while its host is cut off ends well once that has gone back. So after a silence, it asks."""
    seconds, began = folder.get(KIND, host), folder.get(RENEWED, host)

    def latest() -> tuple[float, bool]:
        return max(folder.get(HEARD, host) or (0, False), (began, False))

    if not (seconds and began):
        return False
    outlasting(seconds, lambda: time.monotonic() - latest()[0] > seconds * 0.9)
    return latest()[1]


def is_held(folder: RunFolder, host: str) -> bool:
    return bool(folder.get(KIND, host))


def release(folder: RunFolder, host: str) -> None:
    folder.drop(KIND, host)
