"""The kubelet of a kubeadm host: where it sends its requests, and how that is changed."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from urllib.parse import urlsplit

from ..errors import Failure
from ..host.machine import Machine
from .layout import HUB_KUBECONFIG, PROXY_PORT, flag

FLAGS = "/var/lib/kubelet/kubeadm-flags.env"
KUBECONFIG = "/etc/kubernetes/kubelet.conf"
AUTHORITY = "/etc/kubernetes/pki/ca.crt"
CERTIFICATE = "/var/lib/kubelet/pki/kubelet-client-current.pem"

# OpenYurt's revert deletes exactly this, with both outer spaces. Its convert puts one more space in front.
MARKER = f" --kubeconfig={HUB_KUBECONFIG} --bootstrap-kubeconfig= ".encode()
ANY_MARKER = re.compile(
    rb"[ \t]*--kubeconfig[= ]"
    + re.escape(HUB_KUBECONFIG.encode())
    + rb"""([ \t]+--bootstrap-kubeconfig=(?![^\s"']))?"""
)
ASSIGNMENT = re.compile(
    rb"""^(?:\xef\xbb\xbf)?[ \t]*KUBELET_KUBEADM_ARGS[ \t]*=[ \t]*"""
    rb"""(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|((?:[^\\\r\n]|\\.)*))""",
    re.MULTILINE | re.DOTALL,
)


def redirected(flags: bytes) -> bytes:
    if MARKER in flags:
        return flags
    flags = direct(flags)
    assignments = list(ASSIGNMENT.finditer(flags))
    if not assignments:
        raise Failure(f"{FLAGS} does not set KUBELET_KUBEADM_ARGS. Put back what kubeadm wrote there.")
    end = assignments[-1].end(assignments[-1].lastindex or 0)
    return flags[:end] + b" " + MARKER + flags[end:]


def direct(flags: bytes) -> bytes:
    """The file as it was before any redirect, with every other edit kept."""

    def without(marker: re.Match[bytes]) -> bytes:
        return b" " if flags[marker.end() : marker.end() + 1] not in b"\"'\r\n" else b""

    return ANY_MARKER.sub(b"", re.sub(rb" ?" + re.escape(MARKER), without, flags))


def api_server(machine: Machine) -> str:
    """From the kubeconfig that kubeadm wrote, which a conversion never changes."""
    servers = set(re.findall(r"""^[^#\n]*\bserver["']?:\s*["']?([^\s"',}]+)""", machine.text(KUBECONFIG), re.MULTILINE))
    if len(servers) != 1:
        raise Failure(f"{KUBECONFIG} names {len(servers)} API servers, and must name one")
    server = servers.pop().rstrip("/")
    if not server.startswith("https://"):
        raise Failure(
            f"{KUBECONFIG} leads to {server}, not to an API server, as after `yurtadm join`. "
            "Such a node has no credential of its own: reset it, and join it with kubeadm"
        )
    return server


def port_of(server: str) -> int:
    return urlsplit(server).port or 443


def layout_problems(machine: Machine) -> list[str]:
    """Why a redirect would have no effect here."""
    unit = machine.run(["systemctl", "show", "kubelet", "--property=ExecStart,EnvironmentFiles"])[1]
    files = re.findall(r"^EnvironmentFiles=(\S+)", unit, re.MULTILINE)
    lacking = [name for name in (FLAGS, KUBECONFIG, AUTHORITY, CERTIFICATE) if not machine.path(name).exists()]
    if FLAGS not in files or "KUBELET_KUBEADM_ARGS" not in unit:
        lacking.append("a kubelet.service that reads KUBELET_KUBEADM_ARGS")
    elif FLAGS not in lacking and not ASSIGNMENT.search(machine.read(FLAGS) or b""):
        lacking.append(f"KUBELET_KUBEADM_ARGS in {FLAGS}")
    if lacking:
        return [f"kubeadm did not set it up (it lacks {', '.join(lacking)})"]
    return [
        f"{name} gives kubelet a --kubeconfig, which would override the redirect"
        for name in files
        if name != FLAGS and re.search(r"^[^#\n]*KUBELET_EXTRA_ARGS.*--kubeconfig", machine.text(name), re.MULTILINE)
    ]


def process(machine: Machine) -> str:
    return machine.run(["systemctl", "show", "kubelet", "--property=MainPID", "--value"])[1].strip()


def arguments(machine: Machine) -> list[str]:
    """Of the kubelet that runs; none if none does."""
    with suppress(OSError):
        return machine.text(f"/proc/{process(machine)}/cmdline").split("\0")
    return []


def uses_hub(machine: Machine) -> bool:
    return flag(arguments(machine), "kubeconfig") == HUB_KUBECONFIG


def runtime_socket(machine: Machine) -> str:
    given = arguments(machine)
    config = machine.text(flag(given, "config") or "/var/lib/kubelet/config.yaml")
    configured = re.search(r"""^\s*"?containerRuntimeEndpoint"?:[ \t]*["']?([^\s"',]+)""", config, re.MULTILINE)
    endpoint = flag(given, "container-runtime-endpoint") or (configured[1] if configured else "")
    return endpoint.removeprefix("unix://") or "/run/containerd/containerd.sock"


def trouble(machine: Machine, through_hub: bool) -> str:
    """Why kubelet is not seen talking to the hub, or to the API server."""
    given = arguments(machine)
    if not flag(given, "kubeconfig"):
        return "kubelet does not run"
    if (flag(given, "kubeconfig") == HUB_KUBECONFIG) != through_hub:
        return f"kubelet runs with --kubeconfig={flag(given, 'kubeconfig')}"
    port = PROXY_PORT if through_hub else port_of(api_server(machine))
    connections = {f"socket:[{row[9]}]" for row in _sockets(machine, "01") if int(row[2][-4:], 16) == port}
    with suppress(OSError):
        for descriptor in machine.path(f"/proc/{process(machine)}/fd").iterdir():
            with suppress(OSError):
                if os.readlink(descriptor) in connections:
                    return ""
    return f"kubelet has no connection to port {port}"


def listening_ports(machine: Machine) -> set[int]:
    return {int(row[1][-4:], 16) for row in _sockets(machine, "0A")}


def _sockets(machine: Machine, state: str) -> list[list[str]]:
    rows = (line.split() for table in ("tcp", "tcp6") for line in machine.text(f"/proc/net/{table}").splitlines())
    return [row for row in rows if row[3] == state]
