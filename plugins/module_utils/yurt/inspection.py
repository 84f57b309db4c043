"""What a plan needs to know of a host. Nothing here changes it."""

from __future__ import annotations

import platform
import re

from ..host.firewalld import Firewalld
from ..host.kubelet import AUTHORITY, FLAGS, Kubelet
from ..host.machine import Machine
from ..host.sockets import listening_ports
from ..host.system import room_problems, system_problems
from ..host.systemd import Unit, flag
from ..host.undo_record import ACTIVATED, Record, checksum_of
from ..schema import Json
from . import layout, node_requests, records, redirect
from .layout import DROP_IN, HUB_KUBECONFIG, PROGRAM, UNIT

STATIC_PODS = ("/etc/kubernetes/manifests/yurthub.yaml", "/etc/kubernetes/manifests/yurt-hub.yaml")


def inspect(machine: Machine, undo: Record | None, node: str, namespace: str) -> Json:
    state, unit, flags = records.read(machine), machine.text(UNIT), machine.text(FLAGS)
    given = [*re.findall(r"[^\s\"']+", flags), *Kubelet(machine).arguments()]  # it may be down
    hub = Unit(machine, layout.SERVICE)
    marked, uses_hub, active = redirect.is_marked(machine), redirect.uses_hub(machine), hub.active
    unfinished = undo.notes if undo and undo.phase == ACTIVATED else {}
    program = machine.read(PROGRAM)
    cut_off = node_requests.direct_trouble(machine, node)
    busy = [] if active else sorted(listening_ports(machine) & set(layout.PORTS))
    return {
        "state": state,
        "architecture": platform.machine(),
        "problems": [
            *system_problems(machine),
            *(redirect.layout_problems(machine) or filter(None, [cut_off])),
            *(f"another program listens on the hub's port {port}" for port in busy),
        ],
        "full": room_problems(machine, "/etc/systemd/system", "/var/lib/kubelet"),
        "static_pod": next((name for name in STATIC_PODS if machine.path(name).exists()), ""),
        "cut_off": cut_off,
        "server": "" if cut_off else redirect.api_server(machine),
        "authority": checksum_of(machine.read(AUTHORITY)) or "",
        "missing_rights": [] if cut_off else node_requests.missing_rights(machine, namespace),
        "node_ip": flag(given, "--node-ip").partition(",")[0],
        "streams_lists": Kubelet(machine).streams_lists(),
        "dummy_driver": _has_dummy_driver(machine),
        "firewalld": Firewalld(machine, layout.FIREWALL_PRIORITY).running,
        "foreign": not unit.startswith(layout.SIGNATURE) if unit else bool(marked or program) and not (state or undo),
        "traces": any(machine.path(name).exists() for name in (*records.FILES, HUB_KUBECONFIG, layout.DATA)),
        "has_data": machine.path(layout.DATA).exists(),
        "has_client_certificate": machine.path(layout.CLIENT_CERTIFICATE).exists(),
        "program": checksum_of(program) or "",
        "unit": unit,
        "drop_in": machine.text(DROP_IN),
        "serving": active and hub.enabled and not node_requests.hub_trouble(),
        "on_hub": marked or uses_hub,
        "wired": redirect.MARKER.decode() in flags and machine.path(HUB_KUBECONFIG).exists() and uses_hub,
        "interrupted": bool(unfinished),
        "pods_pending": bool(unfinished.get("pods")),
    }


def _has_dummy_driver(machine: Machine) -> bool:
    return machine.path("/sys/module/dummy").exists() or machine.succeeds(["modprobe", "--dry-run", "dummy"])
