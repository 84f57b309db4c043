"""While a rollout lives, it tells each host on trial so, however long its other tasks take."""

from __future__ import annotations

import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from ....module_utils.waiting import retry_while
from .folder import RunFolder
from .presence import Watch, run_detached

KIND, HEARD, RENEWED = "on trial", "heard", "renewed"
LOOK_SECONDS, SIGNS = 0.5, 4  # of life, in the time of a trial
WITHHOLDER = "withholder"


def hold(folder: RunFolder, host: str, seconds: float, extend: Callable[[], bool]) -> None:
    """From a process of its own, which has this worker's connection and outlasts its task.

    `extend` says whether the host has given up already.
    """
    if folder.get(KIND, host):
        return
    folder.put(KIND, seconds, host)
    watch = Watch(folder.path.parent)
    every = seconds / SIGNS

    def send_signs() -> None:
        due = time.monotonic() + every
        while folder.is_open and folder.get(KIND, host) and not watch.playbook_gone():
            time.sleep(LOOK_SECONDS)
            if time.monotonic() > due:
                with suppress(Exception):  # A host that is cut off is meant to hear nothing.
                    folder.put(HEARD, (time.monotonic(), extend()), host)
                due = time.monotonic() + every

    run_detached(send_signs)


def renew(folder: RunFolder, host: str) -> None:
    """The host's trial has just begun."""
    folder.put(RENEWED, time.monotonic(), host)


def has_lapsed(folder: RunFolder, host: str) -> bool:
    """A task that hangs while its host is cut off ends well once that has gone back. So after a silence, it asks."""
    retry_while(folder.get(KIND, host) or 0, partial(_is_silent, folder, host))
    return _latest(folder, host)[1]


def withhold(folder: RunFolder, host: str) -> None:
    """End the ssh of this worker's task while its host is silent.

    Otherwise the task would get through once the host has gone back, and make a change that nobody records.
    """

    def watch() -> None:
        while True:
            time.sleep(LOOK_SECONDS / 2)
            if _is_silent(folder, host):
                # Ansible makes each worker the leader of a process group, which the programs that it starts share.
                os.killpg(os.getpid(), signal.SIGUSR1)

    if any(thread.name == WITHHOLDER for thread in threading.enumerate()):
        return  # Each item of a loop asks again.
    # The signal ends those programs. The worker itself lives on, to report that its task has failed.
    signal.signal(signal.SIGUSR1, lambda _number, _frame: None)
    threading.Thread(target=watch, name=WITHHOLDER, daemon=True).start()


def _is_silent(folder: RunFolder, host: str) -> bool:
    """Whether the host has not answered for so long that it is about to go back."""
    seconds = folder.get(KIND, host)
    heard, _given_up = _latest(folder, host)
    return bool(seconds and heard) and time.monotonic() - heard > seconds * 0.9


def _latest(folder: RunFolder, host: str) -> tuple[float, bool]:
    """Return when the host last answered during its trial, and whether it had given up by then."""
    began = folder.get(RENEWED, host)
    if not began or not is_held(folder, host):
        return 0, False
    heard, given_up = folder.get(HEARD, host) or (0, False)
    if heard < began:
        return began, False
    return heard, given_up


def is_held(folder: RunFolder, host: str) -> bool:
    return bool(folder.get(KIND, host))


def release(folder: RunFolder, host: str) -> None:
    folder.drop(KIND, host)
