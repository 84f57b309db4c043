"""The control host's half of host/launcher.py: it sends the code once, and after that only names it by its digest."""

from __future__ import annotations

import base64
import inspect
import json
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path

from ..module_utils.host import launcher
from ..module_utils.schema import Json
from ..module_utils.stored import digest

MODULE_UTILS = Path(launcher.__file__).parent.parent


def call(run_python: Callable[[bytes], Json], subject: str, step: str, work: Json) -> Json | None:
    """Return the answer of host/step.py, or None if this host cannot keep the code, and so has done nothing.

    `run_python` pipes a program into the host's Python, and returns rc, stdout and stderr.
    """
    request = {"home": launcher.HOME, "digest": _digest(), "subject": subject, "step": step, "work": work}
    answer = _ask(run_python, request)
    if answer == launcher.MISSING:
        archive = base64.b64encode(zlib.compress(json.dumps(_sources()).encode(), level=1)).decode()
        answer = _ask(run_python, {**request, "archive": archive})
    if isinstance(answer, dict):
        return answer
    return None


def _ask(run_python: Callable[[bytes], Json], request: Json) -> Json | str:
    # The request is part of the piped program, so that its secrets are on no command line and in no file.
    program = f"{inspect.getsource(launcher)}\nmain({json.dumps(request)!r})\n"
    ran = run_python(program.encode())
    for line in ran["stdout"].splitlines():
        if line.startswith(launcher.ANSWER):
            try:
                return json.loads(line.removeprefix(launcher.ANSWER))
            except ValueError:
                break  # The process was killed while it wrote the answer.
    # The step may have begun, so it must not be tried again as a module.
    message = f"The host's Python ended with exit code {ran['rc']}, and without an answer."
    return {"failed": True, "msg": message, "module_stderr": ran["stderr"]}


@cache
def _sources() -> dict[str, str]:
    """Return all of module_utils by its paths on the host. Python compiles only what a step imports."""
    sources: dict[str, str] = {}
    for file in sorted(MODULE_UTILS.rglob("*.py")):
        path = launcher.PACKAGE / file.relative_to(MODULE_UTILS)
        sources.setdefault(str(path.with_name("__init__.py")), "")
        sources[str(path)] = file.read_text(encoding="utf-8")
    return sources


@cache
def _digest() -> str:
    return digest(_sources())


# This reads the files once, in Ansible's main process, and not in each worker that it forks.
_digest()
