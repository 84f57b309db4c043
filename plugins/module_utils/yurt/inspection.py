"""What a plan needs to know of a host. Nothing here changes it."""

from __future__ import annotations

import platform
import re

from ..host.machine import Machine
from ..host.system import system_problems
from ..schema import Json
from . import kubelet, layout, node_requests, records, service
from .layout import DROP_IN, HUB_KUBECONFIG, PROGRAM, STATE, UNIT
from .records import UNDO

STATIC_PODS = ("/etc/kubernetes/manifests/yurthub.yaml", "/etc/kubernetes/manifests/yurt-hub.yaml")


def inspect(machine: Machine, node: str, namespace: str) -> Json:
    state, unit, flags = records.read(machine, STATE), machine.text(UNIT), machine.read(kubelet.FLAGS) or b""
    undo = records.read(machine, UNDO)
    given = [*re.findall(r"[^\s\"']+", flags.decode(errors="replace")), *kubelet.arguments(machine)]  # it may be down
    marked, active = kubelet.direct(flags) != flags, service.is_active(machine)
    program = machine.read(PROGRAM)
    cut_off = node_requests.direct_trouble(machine, node)
    busy = [] if active else sorted(kubelet.listening_ports(machine) & set(layout.PORTS))
    return {
        "state": state,
        "architecture": platform.machine(),
        "problems": [
            *system_problems(machine),
            *(kubelet.layout_problems(machine) or filter(None, [cut_off])),
            *(f"another program listens on the hub's port {port}" for port in busy),
        ],
        "static_pod": next((name for name in STATIC_PODS if machine.path(name).exists()), ""),
        "cut_off": cut_off,
        "server": "" if cut_off else kubelet.api_server(machine),
        "authority": records.checksum(machine.read(kubelet.AUTHORITY)),
        "missing_rights": [] if cut_off else node_requests.missing_rights(machine, namespace),
        "node_ip": layout.flag(given, "node-ip").partition(",")[0],
        "dummy_driver": _has_dummy_driver(machine),
        "firewalld": service.firewalld(machine).running,
        "foreign": not unit.startswith(layout.SIGNATURE) if unit else bool(marked or program) and not (state or undo),
        "traces": any(machine.path(name).exists() for name in (*records.FILES, HUB_KUBECONFIG, layout.DATA)),
        "has_data": machine.path(layout.DATA).exists(),
        "has_client_certificate": machine.path(layout.CLIENT_CERTIFICATE).exists(),
        "program": records.checksum(program),
        "unit": unit,
        "drop_in": machine.text(DROP_IN),
        "serving": active and service.is_enabled(machine) and not node_requests.hub_trouble(),
        "on_hub": marked or kubelet.uses_hub(machine),
        "wired": kubelet.MARKER in flags and machine.path(HUB_KUBECONFIG).exists() and kubelet.uses_hub(machine),
        "interrupted": bool(undo.get("open")),
        "pods_pending": bool(undo.get("open") and undo["pods"]),
    }


def _has_dummy_driver(machine: Machine) -> bool:
    return machine.path("/sys/module/dummy").exists() or machine.run(["modprobe", "--dry-run", "dummy"])[0] == 0
