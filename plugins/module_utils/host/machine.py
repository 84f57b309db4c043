"""The files and commands of the host that a module runs on."""

from __future__ import annotations

import os
import re
import stat
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import Failure


@dataclass(frozen=True)
class Machine:
    run: Callable[[list[str]], tuple[int, str]]  # the exit code, and both outputs
    root: Path = Path("/")

    @classmethod
    def of_module(cls, module: Any, environment: dict[str, str] | None = None) -> Machine:
        """The host of an AnsibleModule. A program that is missing fails as it would in a shell."""

        def run(command: list[str]) -> tuple[int, str]:
            try:
                code, output, errors = module.run_command(
                    command, environ_update=environment, handle_exceptions=False, expand_user_and_vars=False
                )
            except OSError as error:
                return 127, str(error)
            return code, output + errors

        return cls(run)

    def path(self, name: str) -> Path:
        return self.root / name.lstrip("/")

    def read(self, name: str) -> bytes | None:
        try:
            return self.path(name).read_bytes()
        except FileNotFoundError:
            return None

    def text(self, name: str) -> str:
        return (self.read(name) or b"").decode(errors="replace")

    def write(self, name: str, content: bytes | None, mode: int = 0o644) -> None:
        """Replace a file in one step, keeping its owner, its mode and any link to it. None removes it."""
        if content is None:
            self.path(name).unlink(missing_ok=True)
            return
        path = self.path(name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        # Kata and CRI-O read every file in a drop-in folder, even one left by a crash.
        scratch = path.parent.parent if path.parent.name.endswith(".d") else path.parent
        descriptor, temporary = tempfile.mkstemp(dir=scratch, prefix=".nodesmith-")
        try:
            with os.fdopen(descriptor, "wb") as output:
                output.write(content)
                if path.exists():
                    old = path.stat()
                    os.fchown(descriptor, old.st_uid, old.st_gid)
                    mode = stat.S_IMODE(old.st_mode)
                os.fchmod(descriptor, mode)
                output.flush()
                os.fsync(descriptor)
            os.replace(temporary, path)
        finally:
            Path(temporary).unlink(missing_ok=True)
        if self.selinux:
            self.must(["restorecon", str(path)])

    def must(self, command: list[str]) -> str:
        code, output = self.run(command)
        if code:
            raise Failure(f"'{' '.join(command)}' failed with exit code {code}: {output.strip()}")
        return output

    @property
    def selinux(self) -> bool:
        return self.path("/sys/fs/selinux/enforce").exists()


def system_problems(machine: Machine) -> list[str]:
    release = dict(re.findall(r"""^(\w+)=["']?(.*?)["']?$""", machine.text("/etc/os-release"), re.MULTILINE))
    family = {release.get("ID"), *release.get("ID_LIKE", "").split()}
    major = release.get("VERSION_ID", "").partition(".")[0]
    if family & {"debian", "ubuntu"} or (family & {"rhel", "ol"} and major == "9"):
        return []
    return [f"{release.get('PRETTY_NAME', 'this system')} is not Debian, Ubuntu or of the RHEL 9 family"]
