"""Wait for something that cannot be watched."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

Trouble = TypeVar("Trouble")

FIRST_PAUSE = 0.1


def outlasting(seconds: float, trouble: Callable[[], Trouble], longest_pause: float = 0.4) -> Trouble:
    """Ask until there is no trouble. Returns what is left of it when the time is up."""
    deadline, pause = time.monotonic() + seconds, FIRST_PAUSE
    while (found := trouble()) and (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        pause = min(2 * pause, longest_pause)
    return found
