"""The kubelet of a kubeadm host: its files, what the one that runs was started with, and requests as it sends them."""

from __future__ import annotations

import json
import os
import re
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException

from ..schema import Json
from .machine import Machine
from .systemd import Unit

FLAGS = "/var/lib/kubelet/kubeadm-flags.env"
CONFIG = "/var/lib/kubelet/config.yaml"
KUBECONFIG = "/etc/kubernetes/kubelet.conf"
AUTHORITY = "/etc/kubernetes/pki/ca.crt"
CERTIFICATE = "/var/lib/kubelet/pki/kubelet-client-current.pem"
ESTABLISHED, LISTENING = "01", "0A"  # states in /proc/net/tcp


class Kubelet(Unit):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine, "kubelet")

    def setting(self, name: str) -> str:
        """From its config file, which is YAML or JSON. Empty if that leaves it to the default."""
        config = self.machine.text(self.flag("--config") or CONFIG)
        found = re.search(rf"""^\s*"?{name}"?:[ \t]*["']?([^\s"',]+)""", config, re.MULTILINE)
        return found[1] if found else ""

    def runtime_socket(self) -> str:
        endpoint = self.flag("--container-runtime-endpoint") or self.setting("containerRuntimeEndpoint")
        return endpoint.removeprefix("unix://") or "/run/containerd/containerd.sock"

    def api_servers(self) -> list[str]:
        """Those in the kubeconfig that kubeadm wrote."""
        pattern = r"""^[^#\n]*\bserver["']?:\s*["']?([^\s"',}]+)"""
        return sorted(set(re.findall(pattern, self.machine.text(KUBECONFIG), re.MULTILINE)))

    def is_connected_to(self, port: int) -> bool:
        rows = _sockets(self.machine, ESTABLISHED)
        connections = {f"socket:[{row[9]}]" for row in rows if int(row[2][-4:], 16) == port}
        with suppress(OSError):
            for descriptor in self.machine.path(f"/proc/{self.pid()}/fd").iterdir():
                with suppress(OSError):
                    if os.readlink(descriptor) in connections:
                        return True
        return False


def kubeconfig(cluster: Json, user: Json) -> str:
    context = {"cluster": "default-cluster", "namespace": "default", "user": "default-auth"}
    content = {
        "clusters": [{"name": "default-cluster", "cluster": cluster}],
        "users": [{"name": "default-auth", "user": user}],
        "contexts": [{"name": "default-context", "context": context}],
        "current-context": "default-context",
    }
    return json.dumps({"apiVersion": "v1", "kind": "Config", **content}, indent=2) + "\n"


def send(connection: HTTPConnection, path: str, patch: Json | None = None) -> tuple[int, str]:
    """The status and the body; or 0 and the error."""
    headers = {"User-Agent": "nodesmith", "Accept": "application/json"}
    try:
        with closing(connection):
            if patch:
                headers["Content-Type"] = "application/merge-patch+json"
            connection.request("PATCH" if patch else "GET", path, json.dumps(patch) if patch else None, headers)
            response = connection.getresponse()
            return response.status, response.read().decode(errors="replace")
    except (OSError, HTTPException) as error:
        return 0, str(error)


def listening_ports(machine: Machine) -> set[int]:
    """Of every program of the host."""
    return {int(row[1][-4:], 16) for row in _sockets(machine, LISTENING)}


def _sockets(machine: Machine, state: str) -> list[list[str]]:
    rows = (line.split() for table in ("tcp", "tcp6") for line in machine.text(f"/proc/net/{table}").splitlines())
    return [row for row in rows if row[3] == state]
