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

MAX_LOGS = 20  # Of further failed units only the names are reported.


class Health(Subject):
    name = "health"

    def __init__(self, machine: Machine) -> None:
        # Unlike the commands of other subjects, these have a time limit.
        super().__init__(replace(machine, run=run_here))

    def look(
        self, units: bool = False, handlers: bool = False, networks: tuple[str, ...] = (), etcd: bool = False
    ) -> Json:
        """Report the free share of kubelet's disk, and whatever else is asked for.

        `networks` are those on which to start a sandbox, `pod` or `host`. They are tried in turn until one starts.
        """
        require_root()
        kubelet = Kubelet(self.machine)
        disk = disk_of(self.machine, kubelet.flag("--root-dir") or "/var/lib/kubelet")
        seen: Json = {"free": disk.f_bavail / max(disk.f_blocks, 1), "etcd": {}}
        if etcd:
            seen["etcd"] = look_at_etcd(self.machine)
        if handlers or networks:
            seen.update(self._runtime(networks))
        if units:
            seen.update(self._units())
        return seen

    def undone(self) -> Json:
        return {"undone": trial.undo_report(self.machine)}

    def confirm(self) -> Json:
        return {"undone": trial.disarm(self.machine)}

    def _runtime(self, networks: tuple[str, ...]) -> Json:
        machine = self.machine
        kubelet = Kubelet(machine)
        try:
            socket = kubelet.runtime_socket() if kubelet.pid() else detect(machine).socket
            handlers = cri.handlers(socket)
            probes = {}
            for network in networks:
                probes[network] = sandbox.start_error(machine, socket, own_network=network == "pod")
                if not probes[network]:
                    break
            missing_plugins = sandbox.missing_plugins(machine, socket) if "host" in probes else []
            return {"handlers": handlers, "probes": probes, "missing_plugins": missing_plugins}
        except Failure as failure:
            log = ""
            with suppress(Failure):
                log = f" Its log says: {self._last_error(detect(machine).unit)}"
            return {"silent": f"{failure}{log}"}

    def _units(self) -> Json:
        command = ["systemctl", "list-units", "--type=service", "--plain", "--no-legend", "--full"]
        code, output = self.machine.run(command)
        if code:
            raise Failure(f"systemctl cannot list the services: {output.strip()}")
        running = []
        failed: dict[str, str] = {}
        for line in output.splitlines():
            name, _load_state, active_state, sub_state = line.split()[:4]
            if active_state == "active":
                running.append(name)
            # A unit that systemd restarts without end never reaches the state `failed`.
            if active_state == "failed" or sub_state.startswith("auto-restart"):
                failed[name] = self._last_error(name) if len(failed) < MAX_LOGS else ""
        return {"running": running, "failed": failed}

    def _last_error(self, unit: str) -> str:
        return redact(Unit(self.machine, unit).last_error())
