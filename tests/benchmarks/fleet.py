"""Made-up clusters on a real API server: Node and Pod objects of a production's size, with no kubelets."""

import hashlib
import math
import shutil
from contextlib import contextmanager
from pathlib import Path

from lab.apiserver import ApiServer
from plugins.module_utils import stored
from plugins.module_utils.api import crds
from plugins.module_utils.api.client import Client, in_parallel
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.api.module import Task
from plugins.module_utils.api.resources import BUDGETS, NAMESPACES, NODES, PODS, Resource
from plugins.module_utils.cluster.nodes import ZONE_LABEL
from plugins.module_utils.kata import kataconfig, records
from plugins.module_utils.network import definitions, dialects
from plugins.module_utils.yurt.pools import NODE_POOLS
from plugins.module_utils.yurt.states import EDGE_LABEL, POOL_LABEL

PODS_PER_NODE, PODS_PER_APP, APPS_PER_TEAM = 10, 50, 10
FIFTH_LABEL = "example.com/fifth"
DEVICE_CONFIGS = Resource("akri.sh", "v0", "configurations", "Configuration", custom=True)
DEVICES = Resource("akri.sh", "v0", "instances", "Instance", custom=True)
THEN = "2026-01-01T00:00:00Z"


@contextmanager
def fleet(size, cache, folder):
    """Yields the server. Filling it takes minutes, so etcd's data is kept until this file changes."""
    kept = cache / f"fleet-{size}-{hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]}"
    if not kept.exists():
        print(f"Creating {size} nodes and {size * PODS_PER_NODE} pods, once", flush=True)
        with ApiServer(folder / "filling") as server:
            fill(client_of(server), size)
        shutil.move(server.folder / "etcd", kept)
    shutil.copytree(kept, folder / "etcd")
    with ApiServer(folder) as server:
        yield server


def client_of(server):
    return Client(Connection(kubeconfig=str(server.kubeconfig)))


def name(number):
    return f"node-{number:04}"


def fill(client, size):
    task, anything = Task({}, client), {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    crds.install_if_absent(task, kataconfig.KATA_CONFIGS, kataconfig.CRD)
    definitions.install_missing(task, dialects.NODE_CONFIG)
    for resource, scope in ((NODE_POOLS, "Cluster"), (DEVICE_CONFIGS, "Namespaced"), (DEVICES, "Namespaced")):
        crds.install_if_absent(task, resource, crds.definition(resource, anything, scope=scope))
    selector = {"matchExpressions": [{"key": FIFTH_LABEL, "operator": "In", "values": ["0", "1"]}]}
    client.create(kataconfig.KATA_CONFIGS, _object("cluster", {"kataConfigPoolSelector": selector}))
    client.create(DEVICE_CONFIGS, _object("camera", {"discoveryHandler": {"name": "udev"}}), "default")
    for site in range(math.ceil(size / 50)):
        client.create(NODE_POOLS, _object(f"site-{site}", {"type": "Edge"}))
    apps = range(math.ceil(size * PODS_PER_NODE / PODS_PER_APP))
    for app in apps[::APPS_PER_TEAM]:
        client.create(NAMESPACES, {"metadata": {"name": _team(app)}})
    in_parallel(lambda app: _add_budget(client, app), apps)
    in_parallel(lambda number: _add_node(client, number), range(size))
    in_parallel(lambda number: _add_pod(client, number, name(number % size)), range(size * PODS_PER_NODE))


def _object(name, spec):
    return {"metadata": {"name": name}, "spec": spec}


def create_node(client, number, taints=None):
    client.create(NODES, _node(number))
    client.patch(NODES, name(number), {"spec": {"taints": taints}})  # It lifts not-ready, as a controller would.


def _add_node(client, number):
    """Two fifths are selected for Kata, one fifth is at the edge with a camera, and all have a network."""
    create_node(client, number)
    layer2 = [{"id": vlan, "vni": 10000 + vlan, "mtu": 1500} for vlan in (100, 101, 102)]
    configs = dialects.NODE_CONFIG.configs
    client.create(configs, _object(name(number), {"layer2": layer2, "vrf": [], "routingTable": []}))
    client.patch(configs, name(number), {"status": {"configStatus": "provisioned"}}, subresource="status")
    if number % 5 == 2:
        device = f"camera-{number:06x}"
        spec = {"configurationName": "camera", "cdiName": f"akri.sh/camera={number:06x}", "capacity": 1}
        client.create(DEVICES, _object(device, {**spec, "shared": False, "nodes": [name(number)]}), "default")


def _node(number):
    labels = {
        **{f"{old}kubernetes.io/{key}": value for old in ("", "beta.") for key, value in _PLATFORM.items()},
        "kubernetes.io/hostname": name(number),
        "node.kubernetes.io/instance-type": "metal-64",
        "topology.kubernetes.io/region": "north",
        ZONE_LABEL: f"north-{number % 3}",
        "example.com/rack": f"rack-{number // 40}",
        FIFTH_LABEL: str(number % 5),
    }
    address = f"10.{number // 250}.{number % 250}.10"
    annotations = {
        "csi.volume.kubernetes.io/nodeid": f'{{"block.csi.example.com":"{name(number)}"}}',
        "node.alpha.kubernetes.io/ttl": "60",
        "example.com/tunnel-address": address,
        "volumes.kubernetes.io/controller-managed-attach-detach": "true",
    }
    if number % 5 == 0:
        labels[records.RUNTIME_LABEL] = "true"
        annotations[records.INSTALLED] = stored.encode({"version": "3.21.0", "shims": ["qemu"]}, records.FORMAT)
    if number % 5 == 2:
        labels |= {POOL_LABEL: f"site-{number // 50}", EDGE_LABEL: "true"}
    room = {"cpu": "64", "memory": "263842816Ki", "pods": "110", "ephemeral-storage": "936640512Ki"}
    status = {
        "addresses": [{"type": "InternalIP", "address": address}, {"type": "Hostname", "address": name(number)}],
        "capacity": room,
        "allocatable": room,
        "conditions": [
            {
                "type": kind,
                "status": str(kind == "Ready"),
                "reason": f"Kubelet{kind}",
                "message": f"kubelet has checked {kind}",
                "lastHeartbeatTime": THEN,
                "lastTransitionTime": THEN,
            }
            for kind in ("MemoryPressure", "DiskPressure", "PIDPressure", "Ready")
        ],
        "nodeInfo": {
            **dict.fromkeys(("machineID", "systemUUID", "bootID"), f"{number:032x}"),
            "kernelVersion": "6.1.0-28-amd64",
            "osImage": "Debian GNU/Linux 12 (bookworm)",
            "containerRuntimeVersion": "containerd://1.7.24",
            "kubeletVersion": "v1.34.1",
            "operatingSystem": "linux",
            "architecture": "amd64",
        },
        "images": [
            {"names": [f"{_image(image)}@sha256:{image:064x}", f"{_image(image)}:1.0"], "sizeBytes": 10**8}
            for image in range(15)
        ],
    }
    metadata = {"name": name(number), "labels": labels, "annotations": annotations}
    return {"metadata": metadata, "spec": {"providerID": f"metal://{name(number)}"}, "status": status}


_PLATFORM = {"os": "linux", "arch": "amd64"}


def _image(app):
    return f"images.example.com/platform/app-{app}"


def _team(app):
    return f"team-{app // APPS_PER_TEAM}"


def _add_budget(client, app):
    spec = {"maxUnavailable": 5, "selector": {"matchLabels": {"app": f"app-{app}"}}}
    client.create(BUDGETS, _object(f"app-{app}", spec), _team(app))
    status = {"observedGeneration": 1, "disruptionsAllowed": 5, "currentHealthy": 50, "desiredHealthy": 45}
    client.patch(BUDGETS, f"app-{app}", {"status": {**status, "expectedPods": 50}}, _team(app), subresource="status")


def _add_pod(client, number, node):
    app = number // PODS_PER_APP
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"app-{app}", "uid": str(app), "controller": True}
    container = {
        "name": "main",
        "image": f"{_image(app)}:1.0",
        "ports": [{"containerPort": 8080}],
        "env": [{"name": f"SETTING_{setting}", "value": "on"} for setting in range(4)],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
        "readinessProbe": {"httpGet": {"port": 8080}},
    }
    metadata = {"name": f"app-{app}-{number}", "labels": {"app": f"app-{app}"}, "ownerReferences": [owner]}
    client.create(PODS, {"metadata": metadata, "spec": {"nodeName": node, "containers": [container]}}, _team(app))
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": THEN}
    status = {"phase": "Running", "startTime": THEN, "conditions": [ready]}
    client.patch(PODS, metadata["name"], {"status": status}, _team(app), subresource="status")
