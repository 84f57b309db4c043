"""The versions of a kubeadm cluster's API servers, as their static pods show them."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ..api.client import Client
from ..api.resources import PODS, labels_of, name_of
from ..errors import Failure, listing
from ..host.kubeadm import Release, Version, emulated_minor
from ..schema import Json
from . import nodes

API_SERVER = "kube-apiserver"
# A kubelet that has changed its API server may fail to make the Pod again, and tries anew within 90 s.
POD_RETURNS_WITHIN = 120


def release_of(pod: Json) -> Release | None:
    """Return what the pod of an API server runs, or None if its image has no version in its tag."""
    container = pod["spec"]["containers"][0]
    version = Version.find(tag_of(container["image"]))
    if not version:
        return None
    emulated = emulated_minor(command_of(container))
    return Release(version, emulated if emulated < version.minor else 0)


def command_of(container: Json) -> list[str]:
    return [*container.get("command", ()), *container.get("args", ())]


def tag_of(image: str) -> str:
    return image.partition("@")[0].rpartition("/")[2].partition(":")[2]


def by_node(pods: Iterable[Json]) -> dict[str, Release]:
    found = {}
    for pod in pods:
        release = release_of(pod) if labels_of(pod).get("component") == API_SERVER else None
        if release and pod["spec"].get("nodeName"):
            found[pod["spec"]["nodeName"]] = release
    return found


def read(client: Client) -> dict[str, Release]:
    return by_node(client.list(PODS, "kube-system", label_selector=f"component={API_SERVER}"))


def unseen(client: Client, seen: Collection[str]) -> list[str]:
    """Return the Nodes that should have an API server, and are not among those `seen`."""
    names = (name_of(node) for node in nodes.read_nodes(client, label_selector=nodes.CONTROL_PLANE_LABEL))
    return sorted(name for name in names if name not in seen)


def read_all(client: Client) -> dict[str, Release]:
    """Wait until no server is unseen, since it may be the one that is behind."""
    found: dict[str, Release] = {}
    missing: list[str] = []

    def are_all_seen() -> bool:
        nonlocal found, missing
        found = read(client)
        missing = unseen(client, found)
        return not missing

    if not client.wait_for(are_all_seen, POD_RETURNS_WITHIN):
        raise Failure(
            f"The version of the API server on {listing(missing)} is unknown: kube-system has no Pod of it with a "
            "version in its image's tag. Start that node's kubelet, or run nodesmith.kube.recover if it is in a "
            f"change. If it has no API server, remove its label {nodes.CONTROL_PLANE_LABEL}."
        )
    return found
