"""While a rollout lives, it tells each host on trial so, however long its other tasks take."""

from __future__ import annotations

import gc
import os
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from ....module_utils.waiting import retry_while
from .folder import RunFolder
from .presence import Watch

KIND, HEARD, RENEWED = "on trial", "heard", "renewed"
LOOK_SECONDS, SIGNS = 0.5, 4  # of life, in the time of a trial
SSH_PROGRAMS, WITHHOLDER = ("ssh", "sftp", "scp", "sshpass"), "withholder"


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
    retry_while(folder.get(KIND, host) or 0, partial(_is_silent, folder, host))
    return _latest(folder, host)[1]


def withhold(folder: RunFolder, host: str) -> None:
    """In the worker of a task: end its ssh while the host is silent. It would get through once that has gone back."""

    def watch() -> None:
        while True:
            time.sleep(LOOK_SECONDS / 2)
            if _is_silent(folder, host):
                # The connection plugin keeps its process in a local variable.
                for process in (one for one in gc.get_objects() if issubclass(type(one), subprocess.Popen)):
                    if (
                        isinstance(process.args, list)
                        and os.path.basename(os.fsdecode(process.args[0])) in SSH_PROGRAMS
                    ):
                        process.kill()

    if all(thread.name != WITHHOLDER for thread in threading.enumerate()):  # each item of a loop asks
        threading.Thread(target=watch, name=WITHHOLDER, daemon=True).start()


def _is_silent(folder: RunFolder, host: str) -> bool:
    """For so long that it is about to go back."""
    seconds, (heard, _given_up) = folder.get(KIND, host), _latest(folder, host)
    return bool(seconds and heard) and time.monotonic() - heard > seconds * 0.9


def _latest(folder: RunFolder, host: str) -> tuple[float, bool]:
    began = folder.get(RENEWED, host)
    return max(folder.get(HEARD, host) or (0, False), (began, False)) if began and is_held(folder, host) else (0, False)


def is_held(folder: RunFolder, host: str) -> bool:
    return bool(folder.get(KIND, host))


def release(folder: RunFolder, host: str) -> None:
    folder.drop(KIND, host)
