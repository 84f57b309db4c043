"""Which of systemd's units run, and which the change has restarted or reloaded."""

from __future__ import annotations

import json
import re
from collections.abc import Collection

from ..systemd import Unit, show
from .aspect import Altered, Aspect, State, each

# Sessions come and go, and to restart the bus or the trial would end the undoing itself.
_NOT_OURS = re.compile(
    r"(user|user-runtime-dir|(serial-|container-)?getty|sshd?)@.*|(dbus|nodesmith-trial|run-)[^.]*\..*"
)
_RELOADED = "MESSAGE_ID=7b05ebc668384222baa8881179cfda54"


class Units(Aspect):
    def read(self) -> State:
        """Each start of a unit has an id."""
        names = [row[0] for row in self._rows() if row[2] in ("active", "reloading")]
        shown = show(self.machine, names, "InvocationID") if names else {}
        return {name: found.get("InvocationID", "") for name, found in shown.items()}

    def reloaded(self, since: float) -> list[str]:
        said = self.machine.run(["journalctl", "--boot", f"--since=@{since:.6f}", "--output=json", _RELOADED])[1]
        names = (json.loads(line).get("UNIT") for line in said.splitlines() if line.startswith("{"))
        return sorted({name for name in names if name and not _NOT_OURS.fullmatch(name)})

    def stop_new(self, altered: Altered) -> list[str]:
        """While their files are still there."""
        new = [name for name, (before, _after) in altered.items() if before is None]
        return each(new, lambda name: Unit(self.machine, name).stop())

    def revive(
        self, altered: Altered, ran: Collection[str], reloaded: Collection[str], also: Collection[str] = ()
    ) -> list[str]:
        broken = {row[0] for row in self._rows() if row[2] == "failed" or row[3].startswith("auto-restart")}
        names = {name for name, (before, _after) in altered.items() if before is not None} | ({*broken, *also} & {*ran})
        # The runtime comes before kubelet, and a socket before its service.
        ordered = sorted(names, key=lambda name: (name.endswith(".service"), name))
        problems = each(ordered, self._restart)
        rest = sorted({*reloaded} & {*ran} - names)
        return problems + each(rest, lambda name: Unit(self.machine, name).must("reload-or-restart"))

    def _restart(self, name: str) -> None:
        unit = Unit(self.machine, name)
        if unit.show("RefuseManualStop").get("RefuseManualStop") != "yes" or not unit.active:
            unit.restart()

    def _rows(self) -> list[list[str]]:
        kinds = "--type=service,socket,timer,path"
        said = self.machine.must(["systemctl", "list-units", kinds, "--plain", "--no-legend", "--full"])
        return [row for row in map(str.split, said.splitlines()) if row and not _NOT_OURS.fullmatch(row[0])]
