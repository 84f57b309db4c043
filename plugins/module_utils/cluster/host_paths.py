"""The folders of the hosts that hold pods' data. A drain moves pods, so those of any node count for every node."""

from __future__ import annotations

import posixpath

from ..api.client import Client
from ..api.resources import PODS
from ..schema import Json
from .volumes import VOLUMES


def of_pods(client: Client) -> set[str]:
    return {path for paths in client.list(PODS, keep=writable_host_paths) for path in paths}


def of_volumes(client: Client) -> set[str]:
    """Also of those that no pod uses now."""
    return set(filter(None, client.list(VOLUMES, keep=_volume_path)))


def writable_host_paths(pod: Json) -> list[str]:
    spec = pod["spec"]
    folders = {one["name"]: one["hostPath"]["path"] for one in spec.get("volumes") or () if one.get("hostPath")}
    if not folders:
        return []
    containers = [one for kind in ("initContainers", "containers") for one in spec.get(kind) or ()]
    mounts = [mount for container in containers for mount in container.get("volumeMounts") or ()]
    return [
        posixpath.normpath(posixpath.join("/", folders[mount["name"]], mount.get("subPath", "")))
        for mount in mounts
        if mount["name"] in folders and not mount.get("readOnly")
    ]


def _volume_path(volume: Json) -> str:
    source = volume["spec"].get("hostPath") or volume["spec"].get("local")
    return posixpath.normpath(posixpath.join("/", source["path"])) if source else ""
