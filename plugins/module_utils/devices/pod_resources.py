"""Ask the kubelet which devices it has given to pods. Every distribution and runtime has this socket."""

from __future__ import annotations

from ..errors import Failure
from ..host import grpc
from ..host.grpc import fields, text
from ..schema import Json

SOCKET = "/var/lib/kubelet/pod-resources/kubelet.sock"


def allocations(path: str) -> list[Json]:
    try:
        answer = grpc.call(path, "v1.PodResourcesLister/List")
    except OSError as error:
        raise Failure(
            f"The kubelet does not answer on {path}: {error}. "
            "Check that it runs, that the task has become, and that the path is under the kubelet's --root-dir."
        ) from None
    except grpc.Refused:
        raise Failure(
            f"The server on {path} refused to list the pods' resources. Check the path, and try again."
        ) from None
    return [
        {
            "pod": f"{text(pod, 2)}/{text(pod, 1)}",
            "container": text(container, 1),
            "resource": text(devices, 1),
            "device_id": device_id.decode(),
        }
        for pod in map(fields, fields(answer)[1])
        for container in map(fields, pod[3])
        for devices in map(fields, container[2])
        for device_id in devices[2]
    ]
