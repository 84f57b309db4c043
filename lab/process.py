"""Running programs, and waiting for what they bring about."""

from __future__ import annotations

import fcntl
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

DIE_WITH_PARENT = ["setpriv", "--pdeathsig=KILL"]


class LabError(Exception):
    """The lab cannot do what it was asked. The message is meant for the user."""


def run(
    *command: str | Path, stdin: str | None = None, check: bool = True, env: Mapping[str, str] | None = None
) -> str:
    """Return what a command prints; if it fails, raise with everything it said."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words, input=stdin or "", capture_output=True, text=True, errors="replace", env=env, check=False
    )
    if check and done.returncode:
        raise LabError(f"{shlex.join(words)} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def spawn(*command: str | Path, log: Path, env: Mapping[str, str] | None = None) -> subprocess.Popen[bytes]:
    """Start a daemon that the kernel kills when the calling thread ends, however that happens."""
    with log.open("ab") as output:
        return subprocess.Popen(
            [*DIE_WITH_PARENT, *map(str, command)],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=env,
            start_new_session=True,
        )


def python_module(name: str) -> list[str]:
    """The command that runs one of the lab's modules."""
    return ["env", f"--chdir={Path(__file__).resolve().parent.parent}", sys.executable, "-m", f"lab.{name}"]


def is_locked(path: Path) -> bool:
    """Whether a process holds this file's lock: unlike a process id, that cannot go stale."""
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def wait_until(
    condition: Callable[[], object], what: str, seconds: float = 180, log: Path | None = None, interval: float = 0.2
) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise LabError(f"Waited {seconds:g} s in vain for {what}." + (f"\n{tail(log)}" if log else ""))
        time.sleep(interval)


def tail(log: Path) -> str:
    return "\n".join(log.read_text(errors="replace").splitlines()[-20:])
