"""Ask the running container runtime over its CRI socket.

Hosts have no crictl, and containerd 1.x does not report its handlers to the Node.
"""

from __future__ import annotations

import json

from ..errors import Failure
from . import grpc
from .grpc import fields, text


def version(path: str) -> str:
    return text(fields(call(path, "Version", b"")), 3).lstrip("v")


def handlers(path: str) -> list[str] | None:
    """None if the runtime does not tell, as CRI-O before 1.30."""
    status = fields(call(path, "Status", b"\x08\x01"))  # verbose
    info = {text(entry, 1): text(entry, 2) for entry in map(fields, status[2])}
    names = {text(fields(handler), 1) for handler in status[3]}
    names.update(json.loads(info.get("config", "{}")).get("containerd", {}).get("runtimes") or {})
    return sorted(names - {""}) or None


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
    request = b"\x0a" + grpc.varint(len(container)) + container.encode() + b"\x10" + grpc.varint(grace_seconds)
    call(path, "StopContainer", request, grace_seconds + 20)


def call(path: str, method: str, request: bytes, seconds: float = 20) -> bytes:
    try:
        answer = grpc.call(path, f"runtime.v1.RuntimeService/{method}", request, seconds)
    except OSError as error:
        raise Failure(f"The container runtime does not answer on {path}: {error}.") from None
    if answer is None:
        raise Failure(
            f"The container runtime on {path} refuses the CRI call {method}: its CRI plugin is off or failed."
        )
    return answer
