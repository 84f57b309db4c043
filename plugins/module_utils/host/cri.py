"""Ask the running container runtime over its CRI socket.

Hosts have no crictl, and containerd 1.x does not report its handlers to the Node.
"""

from __future__ import annotations

import json

from ..errors import Failure
from . import grpc
from .grpc import fields, message, text


class Silent(Failure):
    """The runtime does not serve the CRI at all."""


def version(path: str) -> str:
    return text(fields(call(path, "Version", b"")), 3).lstrip("v")


def handlers(path: str) -> list[str] | None:
    """None if the runtime does not tell, as CRI-O before 1.30."""
    names = {text(fields(handler), 1) for handler in fields(call(path, "Status", b""))[3]}
    names.update(json.loads(verbose_info(path).get("config", "{}")).get("containerd", {}).get("runtimes") or {})
    return sorted(names - {""}) or None


def verbose_info(path: str) -> dict[str, str]:
    return {text(entry, 1): text(entry, 2) for entry in map(fields, fields(call(path, "Status", message((1, 1))))[2])}


def true_conditions(path: str) -> set[str]:
    """Of those from which kubelet makes its Node's Ready condition. containerd has another, about deprecations."""
    status = fields(b"".join(fields(call(path, "Status", b""))[1]))
    true = {text(condition, 1) for condition in map(fields, status[1]) if condition[2] == [b"\x01"]}
    return true & {"RuntimeReady", "NetworkReady"}


def running_pods(path: str) -> dict[str, str]:
    """The handler of each running sandbox, by namespace/name."""
    pods = {}
    for sandbox in map(fields, fields(call(path, "ListPodSandbox", b"\x0a\x02\x12\x00"))[1]):  # state: ready
        metadata = fields(sandbox[2][0])
        pods[f"{text(metadata, 3)}/{text(metadata, 1)}"] = text(sandbox, 7)
    return pods


def running_containers(path: str) -> dict[str, dict[str, str]]:
    """The labels of each running container, by its id. Sandboxes are not among them."""
    running = b"\x0a\x04\x12\x02\x08\x01"
    return {
        text(container, 1): {text(label, 1): text(label, 2) for label in map(fields, container[8])}
        for container in map(fields, fields(call(path, "ListContainers", running))[1])
    }


def stop_container(path: str, container: str, grace_seconds: int) -> None:
    call(path, "StopContainer", message((1, container), (2, grace_seconds)), grace_seconds + 20)


def call(path: str, method: str, request: bytes, seconds: float = 20) -> bytes:
    try:
        return grpc.call(path, f"runtime.v1.RuntimeService/{method}", request, seconds)
    except OSError as error:
        raise Silent(f"The container runtime does not answer on {path}: {error}.") from None
    except grpc.Refused as refusal:
        subject = f"The container runtime on {path} refuses the CRI call {method}"
        if str(refusal) and "unknown service" not in str(refusal):
            raise Failure(f"{subject}: {refusal}.") from None
        raise Silent(f"{subject}: its CRI plugin is off or failed.") from None
