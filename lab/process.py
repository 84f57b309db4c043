"""Running programs, and waiting for what they bring about."""

from __future__ import annotations

import fcntl
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

DIE_WITH_PARENT = ["setpriv", "--pdeathsig=KILL"]
COMMAND_SECONDS = 300
DOWNLOAD_SECONDS = 1800


class LabError(Exception):
    """The lab cannot do what it was asked. The message is meant for the user."""


def run(
    *command: str | Path,
    stdin: str | None = None,
    check: bool = True,
    env: Mapping[str, str] | None = None,
    seconds: float = COMMAND_SECONDS,
) -> str:
    """Return what a command prints; if it fails, raise with everything it said. An overrun raises in any case."""
    words, pipe = [str(word) for word in command], subprocess.PIPE
    with subprocess.Popen(
        words, stdin=pipe, stdout=pipe, stderr=pipe, text=True, errors="replace", env=env, start_new_session=True
    ) as process:
        try:
            output, errors = process.communicate(stdin, timeout=seconds)
        except BaseException as error:  # also Ctrl-C, which does not reach another session
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            if not isinstance(error, subprocess.TimeoutExpired):
                raise
            said = ((error.stdout or b"") + (error.stderr or b"")).decode(errors="replace")
            raise LabError(f"{shlex.join(words)} did not end within {seconds:g} s:\n{said}") from None
    if check and process.returncode:
        raise LabError(f"{shlex.join(words)} exited with {process.returncode}:\n{output}{errors}")
    return output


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
