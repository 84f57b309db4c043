"""The kubelet of a kubeadm host: its files, what the one that runs was started with, and requests as it sends them."""

from __future__ import annotations

import json
import re
from contextlib import closing
from http.client import HTTPConnection, HTTPException

from ..schema import Json
from . import sockets
from .machine import Machine
from .systemd import Unit

FLAGS = "/var/lib/kubelet/kubeadm-flags.env"
CONFIG = "/var/lib/kubelet/config.yaml"
KUBECONFIG = "/etc/kubernetes/kubelet.conf"
AUTHORITY = "/etc/kubernetes/pki/ca.crt"
CERTIFICATE = "/var/lib/kubelet/pki/kubelet-client-current.pem"
EVICTS_BELOW = {"nodefs": 10, "imagefs": 15}  # percent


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
        return sockets.is_connected(self.machine, self.pid(), port)

    def spare_bytes(self, signal: str, size: int) -> int:
        """How much of a disk it wants free, below which it evicts pods. `signal` is nodefs or imagefs."""
        given = self.flag("--eviction-hard") or self.machine.text(self.flag("--config") or CONFIG)
        section = re.search(r"""^(\s*)"?evictionHard"?:(.*(?:\n\1[ \t]+.*)*)""", given, re.MULTILINE)
        listed = self.flag("--eviction-hard") or (section[2] if section else "")
        found = re.search(rf"""{signal}\.available["']?[:<]\s*["']?([0-9.]+)(%|[KMGT]i?|)""", listed)
        if found:
            unit = size / 100 if found[2] == "%" else (1024 if "i" in found[2] else 1000) ** " KMGT".index(found[2][:1])
            return int(float(found[1]) * unit)
        # Naming one signal switches the others off.
        defaults = given and ("." not in listed or self.setting("mergeDefaultEvictionSettings") == "true")
        return size * EVICTS_BELOW[signal] // 100 if defaults else 0

    def streams_lists(self) -> bool:
        """Whether its informers begin with a watch in the place of a list, which is the default from 1.35."""
        gates = f"{self.machine.text(self.flag('--config') or CONFIG)}\n{self.flag('--feature-gates')}"
        if chosen := re.findall(r"""^[^#\n]*WatchListClient["']?[:=]\s*(\w+)""", gates, re.MULTILINE):
            return chosen[-1].lower() == "true"
        version = re.search(r"v1\.(\d+)", self.machine.run([f"/proc/{self.pid()}/exe", "--version"])[1])
        return bool(version and int(version[1]) >= 35)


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
