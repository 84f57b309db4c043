"""The agent's files on a host. Its program is a zip of the very files that the calling module runs from."""

from __future__ import annotations

import hashlib
import inspect
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import errors, schema, stored, waiting
from .. import text as plain_text
from ..errors import Failure
from ..frr import base, parts, tree, vtysh
from ..host import machine as host_machine
from ..host import systemd, values
from ..host.machine import Machine
from ..host.trial import zipped
from ..network import maps, model, validate
from . import client, config, devices, health, kernel, protocol, reconciler, routing, server, state, transactions
from .firewall import Firewall
from .protocol import UNIT

ARGUMENTS: dict[str, Any] = {
    "settings": {"type": "dict", "default": {}},
    "listen_tcp": {"type": "bool", "default": False},
    "check_interfaces": {"type": "list", "elements": "str", "default": []},
}
PROGRAM = Path("/usr/local/lib/nodesmith-agent.pyz")
PYTHON = "/usr/bin/python3"
_UPSTREAM_STATE = (Path("/opt/network-operator/current-config.yaml"), Path("/opt/network-operator/nodeConfig.yaml"))
_SHIPPED = {
    "": (errors, schema, stored, plain_text, waiting),
    "host/": (host_machine, systemd, values),
    "frr/": (base, parts, tree, vtysh),
    "network/": (maps, model, validate),
    "host_agent/": (config, devices, health, kernel, protocol, reconciler, routing, server, state, transactions),
}
_MAIN = "from nodesmith.host_agent.server import main\n\nraise SystemExit(main())\n"
# Not -I or -s: with either, the RHEL family's Python leaves out /usr/local, where pip installs.
_UNIT = f"""\
# Written by the role nodesmith.kube.host_agent.
[Unit]
Description=nodesmith.kube host agent
After=network.target frr.service
Before=kubelet.service
# An agent that is not running keeps no deadline.
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={PYTHON} -E {PROGRAM}
Environment=GRPC_ENABLE_FORK_SUPPORT=0 {server.DIGEST_VARIABLE}={{digest}}
SyslogIdentifier=nodesmith-agent
Restart=always
RestartSec=1
TimeoutSec=140
WatchdogSec=60
OOMScoreAdjust=-900
UMask=0077
RuntimeDirectory={protocol.SOCKET.parent.name}
RuntimeDirectoryMode=0700
StateDirectory={state.FOLDER.relative_to("/var/lib")}
StateDirectoryMode=0700

# Netlink, and FRR's files and sockets, which belong to the user frr.
CapabilityBoundingSet=CAP_NET_ADMIN CAP_DAC_OVERRIDE CAP_CHOWN
NoNewPrivileges=yes
ProtectSystem=strict
ProtectKernelTunables=yes
ReadWritePaths=/proc/sys/net -{parts.CONFIG.parent} -{parts.HOME}
ProtectHome=yes
PrivateTmp=yes
PrivateDevices=yes
ProtectControlGroups=yes
ProtectKernelLogs=yes
ProtectClock=yes
ProtectHostname=yes
RestrictAddressFamilies=AF_UNIX AF_NETLINK AF_INET AF_INET6
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
LockPersonality=yes
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallErrorNumber=EPERM

[Install]
WantedBy=multi-user.target
"""


def program() -> bytes:
    """The same sources give the same bytes."""
    files = {"__main__.py": _MAIN}
    for folder, modules in _SHIPPED.items():
        files[f"nodesmith/{folder}__init__.py"] = ""
        for module in modules:
            files[f"nodesmith/{folder}{module.__name__.rpartition('.')[2]}.py"] = inspect.getsource(module)
    return zipped(files)


class Installation:
    def __init__(self, machine: Machine, params: Mapping[str, Any]) -> None:
        self._machine = machine
        self.underlay = config.Config(settings=params["settings"]).parse().underlay
        self.firewall = Firewall(machine)
        options = {"format": 1, **{key: params[key] for key in ARGUMENTS}}
        self.files = {
            PROGRAM: program(),
            server.SETTINGS: f"{json.dumps(options, indent=2, sort_keys=True)}\n".encode(),
        }
        self.digest = hashlib.sha256(b"".join([*self.files.values(), _UNIT.encode()])).hexdigest()[:16]
        self.files[UNIT] = _UNIT.format(digest=self.digest).encode()

    def is_current(self, status: Mapping[str, Any] | None) -> bool:
        return (
            status is not None
            and status["digest"] == self.digest
            and all(self._machine.read(path) == data for path, data in self.files.items())
            and client.service(self._machine).enabled
            and not self.firewall.differs(self.underlay)
        )


def _as_the_agent(machine: Machine, code: str) -> tuple[int, str]:
    """Its sandbox hides the packages in root's home."""
    return machine.run(["env", "--chdir=/", "HOME=/nonexistent", PYTHON, "-E", "-c", code])


def has_libraries(machine: Machine) -> bool:
    find = "import importlib.util as u; assert all(map(u.find_spec, ['grpc', 'pyroute2', 'google.protobuf']))"
    return _as_the_agent(machine, find)[0] == 0


def library_versions(machine: Machine) -> dict[str, str]:
    show = "import importlib.metadata as m; [print(d.name, d.version) for d in m.distributions()]"
    lines = _as_the_agent(machine, show)[1].splitlines()
    return dict(line.partition(" ")[::2] for line in reversed(lines))  # the first on the path is the one in use


def check_libraries(machine: Machine) -> None:
    require_working_libraries(library_versions(machine), machine.text("/etc/os-release"))


def require_working_libraries(installed: Mapping[str, str], os_release: str) -> None:
    """Also before they are installed, where it is known what the distribution would bring."""
    jammy = "UBUNTU_CODENAME=jammy" in os_release
    versions = {"grpcio": "1.30.2", "pyroute2": "0.6.4"} if jammy else {}
    if "platform:el9" in os_release:
        versions["pyroute2"] = "0.5.14"  # EPEL's
    versions.update(installed)
    faults = {}
    if jammy and versions["grpcio"] == "1.30.2":  # Ubuntu's bug 1971114
        faults["grpcio"] = "its servers hang"
    if versions.get("pyroute2", "").startswith(("0.5.", "0.6.")):
        faults["pyroute2"] = "newer kernels refuse its requests to delete"
    if faults:
        causes = " or ".join(f"{name} {versions[name]} ({fault})" for name, fault in faults.items())
        raise Failure(
            f"The agent cannot use this system's {causes}. "
            f"As root, install python3-pip and run `{PYTHON} -m pip install --upgrade {' '.join(faults)}` first."
        )


def stored_status(machine: Machine) -> dict[str, Any]:
    """For an agent that is not running."""
    return {**transactions.status_of(state.load(machine), None), "error": ""}


def require_ours(machine: Machine, adopt: bool) -> None:
    found = [path for path in _UPSTREAM_STATE if machine.path(path).exists()]
    if found and not adopt and not client.is_installed(machine):
        raise Failure(
            f"The network operator has managed this host ({found[0]} exists). Stop it, then set "
            "host_agent_adopt: true to let the agent take over its devices."
        )
