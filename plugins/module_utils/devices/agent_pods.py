"""Restart Akri's agent on a node. It registers with a kubelet, and forgets a freed slot, only when it starts."""

from __future__ import annotations

from contextlib import suppress

from ..api.client import Client
from ..api.errors import Conflict, NotFound
from ..api.resources import PODS, name_of
from .instances import full_name

SELECTOR = "app.kubernetes.io/name=akri-agent"  # as Akri's chart labels them


def restart(client: Client, node: str, *, check_mode: bool = False) -> list[str]:
    """Returns the pods. An eviction needs no right beyond a drain's, and only a DaemonSet's pod comes back."""
    found = client.list(PODS, label_selector=SELECTOR, field_selector=f"spec.nodeName={node}")
    pods = [pod for pod in found if any(it["kind"] == "DaemonSet" for it in pod["metadata"].get("ownerReferences", []))]
    for pod in [] if check_mode else pods:
        name, namespace = name_of(pod), pod["metadata"]["namespace"]
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name, "namespace": namespace},
            "deleteOptions": {"preconditions": {"uid": pod["metadata"]["uid"]}},
        }
        with suppress(NotFound, Conflict):  # gone or replaced already
            client.request("create", PODS, name, namespace, "eviction", eviction)
    return [full_name(pod) for pod in pods]
