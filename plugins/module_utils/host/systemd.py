"""A service of the host."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from ..errors import Failure
from .machine import Machine

# From the least telling to the most. Kubernetes' programs start an error with E or F, and the date.
_TELLING = (r"", r"(?i)error|fail", r"^E\d{4} ", r"^(F\d{4} |panic: |Fatal: )|level=fatal")


@dataclass(frozen=True)
class Unit:
    machine: Machine
    name: str

    @property
    def active(self) -> bool:
        return self.attempt("is-active")

    @property
    def enabled(self) -> bool:
        return self.attempt("is-enabled")

    def show(self, *properties: str) -> dict[str, str]:
        return show(self.machine, [self.name], *properties)[self.name]

    def values(self, name: str) -> list[str]:
        """Of a property that can have several. None if systemd cannot be asked."""
        said = self.machine.run(["systemctl", "show", f"--property={name}", self.name])[1]
        return re.findall(rf"^{name}=(.*)", said, re.MULTILINE)

    def definition(self) -> str:
        """Its unit file and its drop-ins."""
        return self.machine.run(["systemctl", "cat", self.name])[1]

    def pid(self) -> int:
        """0 if it does not run."""
        return int(next(iter(self.values("MainPID")), 0))

    def arguments(self) -> list[str]:
        with suppress(OSError):  # it has just ended
            return self.machine.text(f"/proc/{self.pid()}/cmdline").split("\0")
        return []

    def flag(self, name: str) -> str:
        """Of the process that runs."""
        return flag(self.arguments(), name)

    def attempt(self, verb: str) -> bool:
        return self.machine.succeeds(["systemctl", verb, self.name])

    def must(self, verb: str) -> None:
        code, said = self.machine.run(["systemctl", verb, self.name])
        if code:
            cause = said.strip().partition("\n")[0]
            raise Failure(f"{self.name} did not {verb}: {cause} Its log says: {self.last_words()}")

    def restart(self) -> None:
        self.attempt("reset-failed")  # after a bad config it may have reached its start limit
        self.must("restart")

    def stop(self) -> None:
        """Also one that is not installed."""
        self.attempt("stop")
        if self.active:
            raise Failure(f"{self.name} does not stop. Look at: systemctl status {self.name}")
        self.attempt("reset-failed")

    def last_words(self) -> str:
        """The last of the most telling lines of its log."""
        log = self.machine.run(["journalctl", f"--unit={self.name}", "--lines=200", "--output=cat", "--no-pager"])[1]
        # systemd's own lines, which follow a crash, say only that there was one.
        own = [line for line in log.splitlines() if not re.match(r"\S+\.service: |Failed to start ", line)]
        lines = [line for telling in _TELLING for line in own if line and re.search(telling, line)]
        return (lines or log.splitlines() or ["nothing"])[-1][:500]


def show(machine: Machine, units: list[str], *properties: str) -> dict[str, dict[str, str]]:
    """The properties of several units, in one call."""
    blocks = machine.must(["systemctl", "show", f"--property={','.join(properties)}", *units]).strip().split("\n\n")
    return {unit: dict(line.partition("=")[::2] for line in block.splitlines()) for unit, block in zip(units, blocks)}


def flag(arguments: Sequence[str], *spellings: str) -> str:
    """The last one counts."""
    return ["", *flag_values(arguments, *spellings)][-1]


def flag_values(arguments: Sequence[str], *spellings: str) -> list[str]:
    """Of each --name=value and --name value."""
    parts = ((*argument.partition("="), following) for argument, following in zip(arguments, [*arguments[1:], ""]))
    return [value if equals else following for name, equals, value, following in parts if name in spellings]


def daemon_reload(machine: Machine) -> None:
    machine.must(["systemctl", "daemon-reload"])
