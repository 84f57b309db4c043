"""Have the container runtime start an empty pod sandbox, as kubelet would. That needs no image and no Pod."""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import suppress

from ..errors import Failure
from ..schema import Json
from . import cri
from .grpc import fields, message, text
from .machine import Machine

NAME, NAMESPACE = "nodesmith-probe", "default"
LABEL = "nodesmith.kube/probe"
OF_POD, OF_CONTAINER, OF_NODE = range(3)  # whose namespaces a sandbox has
START_SECONDS = 60
TRIES = 3  # kubelet stops a sandbox that has no Pod, and may do so while it starts


def trouble(machine: Machine, socket: str, *, own_network: bool) -> str:
    """Why no sandbox starts, if none does."""
    said = ""
    for _try in range(TRIES):
        try:
            cri.call(socket, "RunPodSandbox", message((1, _config(machine, own_network))), START_SECONDS)
            return ""
        except cri.Silent as failure:
            return str(failure)
        except Failure as failure:
            said = str(failure)
        finally:
            _remove_all(socket)
    return said


def missing_plugins(machine: Machine, socket: str) -> list[str]:
    """The CNI programs that the config in use names, and that are not installed."""
    known = json.loads(cri.verbose_info(socket).get("cniconfig", "{}"))  # only containerd tells
    folders = known.get("PluginDirs") or ["/opt/cni/bin", "/usr/libexec/cni"]
    configs = machine.path(known.get("PluginConfDir") or "/etc/cni/net.d").glob("*")
    first = min((path for path in configs if path.suffix in (".conf", ".conflist", ".json")), default=None)
    try:
        names = set(_plugins(json.loads(first.read_bytes()))) if first else {"(no config)"}
    except ValueError:
        return [f"({first} is not JSON)"]
    return sorted(name for name in names if not any(os.access(machine.path(at) / name, os.X_OK) for at in folders))


def _plugins(config: Json) -> Iterator[str]:
    yield from filter(None, [config.get("type"), (config.get("ipam") or {}).get("type")])
    for inner in (*config.get("plugins", ()), *config.get("delegates", ())):  # the latter are Multus'
        yield from _plugins(inner)


def _config(machine: Machine, own_network: bool) -> bytes:
    uid = str(uuid.uuid4())
    pod = {"name": NAME, "namespace": NAMESPACE, "uid": uid}
    labels = {LABEL: "true", **{f"io.kubernetes.pod.{key}": value for key, value in pod.items()}}
    namespaces = message((1, OF_POD if own_network else OF_NODE), (2, OF_CONTAINER))
    security = message((1, namespaces), (9, b""))  # with the runtime's default seccomp profile
    return message(
        (1, message((1, NAME), (2, uid), (3, NAMESPACE))),
        (2, NAME if own_network else ""),
        *((6, message((1, key), (2, value))) for key, value in labels.items()),
        (8, message((1, _cgroup_parent(machine)), (2, security))),
    )


def _cgroup_parent(machine: Machine) -> str:
    """In the spelling of kubelet's cgroup driver. A runtime with the other driver refuses it, as it does kubelet's."""
    cgroups = machine.path("/sys/fs/cgroup")
    by_systemd = any(cgroups.glob("kubepods.slice")) or any(cgroups.glob("*/kubepods.slice"))
    return "/kubepods.slice/kubepods-besteffort.slice" if by_systemd else "/kubepods/besteffort"


def _remove_all(socket: str) -> None:
    """Also those of interrupted probes. What stays is kubelet's to collect, like any sandbox without a Pod."""
    ours = message((1, message((3, message((1, LABEL), (2, "true"))))))
    with suppress(Failure):
        for sandbox in map(fields, fields(cri.call(socket, "ListPodSandbox", ours))[1]):
            with suppress(Failure):
                for method in ("StopPodSandbox", "RemovePodSandbox"):
                    cri.call(socket, method, message((1, text(sandbox, 1))))
