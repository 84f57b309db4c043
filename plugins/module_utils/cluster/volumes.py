"""A volume stays attached for a while after its pod is gone. A reboot in that time can hold it for minutes."""

from __future__ import annotations

from collections.abc import Collection

from ..api.client import Client
from ..api.resources import NODES, Resource
from .eviction import Pod
from .nodes import is_ready

CLAIMS = Resource("", "v1", "persistentvolumeclaims", "PersistentVolumeClaim")
VOLUMES = Resource("", "v1", "persistentvolumes", "PersistentVolume")
CSI = "kubernetes.io/csi/"


def to_detach(client: Client, name: str, staying: Collection[Pod]) -> list[str]:
    """Return the volumes that must leave the node. There are none if it is down, since it then unmounts nothing.

    Only the claims of pods that stay need a right beyond reading the Node.
    """
    node = client.find(NODES, name)
    attached = [one["name"] for one in node["status"].get("volumesAttached") or ()] if node and is_ready(node) else []
    if not attached:
        return []
    for pod in staying:
        if pod.finished:
            continue
        for claim in pod.claims:
            bound = (client.find(CLAIMS, claim, pod.namespace) or {}).get("spec", {}).get("volumeName")
            spec = ((bound and client.find(VOLUMES, bound)) or {}).get("spec", {})
            if csi := spec.get("csi"):
                attached = [one for one in attached if one != f"{CSI}{csi['driver']}^{csi['volumeHandle']}"]
            elif spec and not spec.keys() & {"local", "hostPath", "nfs"}:
                return []  # an in-tree driver names its attachments in a way of its own
    return attached
