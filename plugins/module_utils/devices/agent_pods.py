"""Restart Akri's agent on a node. It registers with a kubelet, and forgets a freed slot, only when it starts."""

from __future__ import annotations

from contextlib import suppress

from ..api.client import Client
from ..api.errors import Conflict, NotFound
from ..api.resources import PODS, owner_kinds
from ..cluster.drain import evict
from ..cluster.eviction import Pod

SELECTOR = "app.kubernetes.io/name=akri-agent"  # as Akri's chart labels them


def restart(client: Client, node: str, *, check_mode: bool = False) -> list[str]:
    """Evict Akri's agent pods from a node, and return their names.

    An eviction needs no right beyond a drain's, and only a DaemonSet's pod comes back.
    """
    found = client.list(PODS, label_selector=SELECTOR, field_selector=f"spec.nodeName={node}")
    pods = [Pod.of(pod) for pod in found if "DaemonSet" in owner_kinds(pod)]
    if not check_mode:
        for pod in pods:
            with suppress(NotFound, Conflict):  # gone or replaced already
                evict(client, pod)
    return [str(pod) for pod in pods]
