"""What a host shows of its ability to run pods. The rollout's checks compare that with its past."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from ..errors import Failure
from ..schema import Json
from ..text import redact
from . import cri, sandbox, trial
from .etcd import look as look_at_etcd
from .kubelet import Kubelet
from .machine import Machine, run_here
from .runtime import detect
from .subject import Subject
from .system import disk_of, require_root
from .systemd import Unit

MOST_LOGS = 20


class Health(Subject):
    name = "health"

    def __init__(self, machine: Machine) -> None:
        super().__init__(replace(machine, run=run_here))  # with a time limit

    def look(
        self, units: bool = False, handlers: bool = False, networks: tuple[str, ...] = (), etcd: bool = False
    ) -> Json:
        """`networks` are those to probe, `pod` or `host`, until a sandbox starts."""
        require_root()
        kubelet = Kubelet(self.machine)
        disk = disk_of(self.machine, kubelet.flag("--root-dir") or "/var/lib/kubelet")
        seen = {"free": disk.f_bavail / max(disk.f_blocks, 1), "etcd": look_at_etcd(self.machine) if etcd else {}}
        return {**seen, **(self._runtime(networks) if handlers or networks else {}), **(self._units() if units else {})}

    def undone(self) -> Json:
        return {"undone": trial.undone(self.machine)}

    def confirm(self) -> Json:
        return {"undone": trial.disarm(self.machine)}

    def _runtime(self, networks: tuple[str, ...]) -> Json:
        machine, kubelet, probes = self.machine, Kubelet(self.machine), dict[str, str]()
        try:
            socket = kubelet.runtime_socket() if kubelet.pid() else detect(machine).socket
            seen: Json = {"handlers": cri.handlers(socket), "probes": probes}
            for network in networks:
                probes[network] = sandbox.trouble(machine, socket, own_network=network == "pod")
                if not probes[network]:
                    break
            return {**seen, "missing_plugins": sandbox.missing_plugins(machine, socket) if "host" in probes else []}
        except Failure as failure:
            log = ""
            with suppress(Failure):
                log = f" Its log says: {self._last_words(detect(machine).unit)}"
            return {"silent": f"{failure}{log}"}

    def _units(self) -> Json:
        listed = self.machine.run(["systemctl", "list-units", "--type=service", "--plain", "--no-legend", "--full"])
        rows = [] if listed[0] else [line.split() for line in listed[1].splitlines()]
        # One that systemd restarts without end never gets to be failed.
        failed = [row[0] for row in rows if row[2] == "failed" or row[3].startswith("auto-restart")]
        return {
            "running": [row[0] for row in rows if row[2] == "active"],
            "failed": {name: self._last_words(name) if index < MOST_LOGS else "" for index, name in enumerate(failed)},
        }

    def _last_words(self, unit: str) -> str:
        return redact(Unit(self.machine, unit).last_words())
