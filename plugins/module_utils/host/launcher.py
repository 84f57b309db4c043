"""Call the collection's code where a host keeps it, so that a step need not send and compile that code again.

The control host pipes this file into the host's Python, followed by a call of `main`. So it imports nothing of ours.
"""

from __future__ import annotations

import importlib
import json
import os
import stat
import sys
from typing import Any

# /run is emptied at each boot, and only root can create a folder in it.
HOME = "/run/nodesmith-code"
PACKAGE = "nodesmith"
# A login may print other lines, so the answer is the one that begins with this.
ANSWER = "nodesmith answers: "
# These two answers mean that the step has not begun.
MISSING = "missing"
UNUSABLE = "unusable"


def main(request: str) -> None:
    answer = call(**json.loads(request))
    sys.stdout.write(f"\n{ANSWER}{json.dumps(answer)}\n")


def call(home: str, digest: str, subject: str, step: str, work: dict[str, Any], archive: str = "") -> Any:
    """Take a step of `subject`, such as `kata.host:Kata`. `archive` is the code, for a host that said it is missing."""
    folder = os.path.join(home, digest)
    module_name, class_name = subject.split(":")
    try:
        _require_private(home)
        if not os.path.isdir(folder):
            if not archive:
                return MISSING
            _unpack(archive, folder)
        sys.path.insert(0, folder)
        take_step = importlib.import_module(f"{PACKAGE}.host.step").take_step
        subject_class = getattr(importlib.import_module(f"{PACKAGE}.{module_name}"), class_name)
    except (OSError, ImportError):
        # For example we are not root, /run is full, or a security policy forbids code there.
        return UNUSABLE
    # The login's home may be on a share that root cannot enter.
    os.chdir("/")
    return take_step(subject_class, step, work)


def _require_private(home: str) -> None:
    """Whoever could write into this folder could have root run their code."""
    os.makedirs(home, mode=0o700, exist_ok=True)
    found = os.lstat(home)
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise PermissionError(home)


def _unpack(archive: str, folder: str) -> None:
    """The folder appears whole or not at all, so that its name vouches for its content."""
    # These are imported here, since every other call would start later for them.
    import base64
    import tempfile
    import zlib

    sources = json.loads(zlib.decompress(base64.b64decode(archive)))
    with tempfile.TemporaryDirectory(dir=os.path.dirname(folder)) as scratch:
        draft = os.path.join(scratch, "code")
        for name, text in sources.items():
            path = os.path.join(draft, name)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "w", encoding="utf-8") as file:
                file.write(text)
        try:
            os.rename(draft, folder)
        except OSError:
            # Another call may have unpacked the same code meanwhile.
            if not os.path.isdir(folder):
                raise
