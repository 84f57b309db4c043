"""The process that keeps one machine running. SIGTERM cuts the power."""

from __future__ import annotations

import os
import signal
import sys

from .cluster import Lab

if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    print(os.getpid(), flush=True)
    Lab().machine(sys.argv[1]).power()
