"""The health gate: start a real pod with a shim's handler on one node."""

from __future__ import annotations

from ..api.client import Client
from ..api.module import Task
from ..api.objects import ensure
from ..api.resources import EVENTS, PODS, RUNTIME_CLASSES
from ..errors import Failure
from ..schema import Json
from ..stored import digest
from .releases import Shim
from .settings import Settings


def probe(task: Task, node: str, shim: Shim, settings: Settings) -> None:
    """The pod gets a class of its own: the node is not labelled yet, and may have no room for the overhead."""
    client, namespace = task.client, settings.probe_namespace
    name = f"nodesmith-kata-probe-{digest([node, shim.name])}"
    _remove_pod(client, name, settings)  # of a run that was killed
    try:
        ensure(task, RUNTIME_CLASSES, name, {"handler": shim.handler})
        uid = client.create(PODS, _pod(name, node, settings), namespace)["metadata"]["uid"]
        phase = client.wait_for(lambda: _phase(client.get(PODS, name, namespace)), settings.timeout)
        if phase not in ("Running", "Succeeded"):
            status = client.get(PODS, name, namespace)["status"]
            events = client.list(EVENTS, namespace, field_selector=f"involvedObject.uid={uid},type=Warning")
            said = [event["message"] for event in events[-1:]] or [status.get("message") or _container_state(status)]
            outcome = "failed" if phase else f"did not start within {settings.timeout} s"
            raise Failure(
                f"A pod with the handler {shim.handler} {outcome} on {node}: {said[0]}. "
                "Check kata_overrides, kata_probe_image and the runtime's log."
            )
    finally:
        client.delete(RUNTIME_CLASSES, name)
        _remove_pod(client, name, settings)


def _phase(pod: Json) -> str:
    phase = pod["status"].get("phase")
    return phase if phase in ("Running", "Succeeded", "Failed") else ""


def _container_state(status: Json) -> str:
    return ", ".join(str(one["state"]) for one in status.get("containerStatuses", [])) or "no word from kubelet"


def _remove_pod(client: Client, name: str, settings: Settings) -> None:
    if client.delete(PODS, name, settings.probe_namespace):
        client.wait_for(lambda: client.find(PODS, name, settings.probe_namespace) is None, max(settings.timeout, 60))


def _pod(name: str, node: str, settings: Settings) -> Json:
    """Fit for a namespace that enforces the restricted Pod Security level."""
    container = {
        "name": "probe",
        "image": settings.probe_image,
        "imagePullPolicy": "IfNotPresent",
        "command": settings.probe_command or None,
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    return {
        "metadata": {"name": name},
        "spec": {
            "nodeName": node,
            "runtimeClassName": name,
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
            "tolerations": [{"operator": "Exists"}],
            "securityContext": {"runAsNonRoot": True, "runAsUser": 65534, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [container],
        },
    }
