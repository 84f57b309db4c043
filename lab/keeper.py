"""Stays outside the lab's namespaces to clean up after it, even if the command that started it was killed.

It inherits the lab's lock. Its standard input comes from that command: the end of input stops the lab, unless a
line came first. SIGTERM stops it in any case.
"""

from __future__ import annotations

import os
import shlex
import signal
import sys
import threading
import time

from . import cgroups
from .layout import HOST_NETWORK, LOG
from .lifecycle import KEEPER_PID, UNSHARE_PID, clean_up, supervisor_pid
from .process import LabError, python_module, spawn


def main() -> None:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    KEEPER_PID.write_text(str(os.getpid()))
    threading.Thread(target=_stop_if_abandoned, args=[stop], daemon=True).start()
    try:
        cgroups.create_trees()
        HOST_NETWORK.touch()
        script = [
            # Slave first, then shared: mounts travel from here to the machines, but never to the host.
            "mount --make-rshared /",
            f"mount --bind /proc/self/ns/net {HOST_NETWORK}",  # for downloads
            f"exec unshare --net {shlex.join(python_module('supervisor'))}",
        ]
        isolate = ["unshare", "--pid", "--kill-child", "--mount-proc", "--propagation=slave"]
        lab = spawn(*isolate, "sh", "-ec", "\n".join(script), log=LOG)
        UNSHARE_PID.write_text(str(lab.pid))
        while lab.poll() is None:
            # Kill the supervisor rather than unshare, which then returns only once every process is gone.
            if stop.is_set() and (supervisor := supervisor_pid()):
                os.kill(supervisor, signal.SIGKILL)
                lab.wait()
            time.sleep(0.1)
    except LabError as error:
        sys.exit(f"lab: {error}")
    finally:
        clean_up()


def _stop_if_abandoned(stop: threading.Event) -> None:
    if not os.read(sys.stdin.fileno(), 1):
        stop.set()


if __name__ == "__main__":
    main()
