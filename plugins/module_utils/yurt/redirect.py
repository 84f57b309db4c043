"""Where kubelet sends its requests, and how that is changed."""

from __future__ import annotations

import re
from urllib.parse import urlsplit

from ..errors import Failure
from ..host.kubelet import AUTHORITY, CERTIFICATE, FLAGS, KUBECONFIG, Kubelet
from ..host.machine import Machine
from .layout import HUB_KUBECONFIG, PROXY_PORT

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
    servers = Kubelet(machine).api_servers()
    if len(servers) != 1:
        raise Failure(f"{KUBECONFIG} names {len(servers)} API servers, and must name one")
    server = servers.pop().rstrip("/")
    if not server.startswith("https://"):
        raise Failure(
            f"{KUBECONFIG} leads to {server}, not to an API server, as after `yurtadm join`. "
            "Such a node has no credential of its own: reset it, and join it with kubeadm"
        )
    return server


def layout_problems(machine: Machine) -> list[str]:
    """Why a redirect would have no effect here."""
    kubelet = Kubelet(machine)
    files = [value.partition(" ")[0] for value in kubelet.values("EnvironmentFiles")]
    lacking = [name for name in (FLAGS, KUBECONFIG, AUTHORITY, CERTIFICATE) if not machine.path(name).exists()]
    if FLAGS not in files or "KUBELET_KUBEADM_ARGS" not in " ".join(kubelet.values("ExecStart")):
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


def is_marked(machine: Machine) -> bool:
    flags = machine.read(FLAGS) or b""
    return direct(flags) != flags


def uses_hub(machine: Machine) -> bool:
    return Kubelet(machine).flag("--kubeconfig") == HUB_KUBECONFIG


def trouble(machine: Machine, through_hub: bool) -> str:
    """Return why kubelet is not seen talking to the hub (or else to the API server), or an empty string."""
    kubelet = Kubelet(machine)
    kubeconfig = kubelet.flag("--kubeconfig")
    if not kubeconfig:
        return "kubelet does not run"
    if (kubeconfig == HUB_KUBECONFIG) != through_hub:
        return f"kubelet runs with --kubeconfig={kubeconfig}"
    port = PROXY_PORT if through_hub else urlsplit(api_server(machine)).port or 443
    return "" if kubelet.is_connected_to(port) else f"kubelet has no connection to port {port}"
