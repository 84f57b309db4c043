"""Akri's CRDs, and the writes that its agent makes, on a real API server. No Akri runs here."""

import json
from urllib.parse import urlencode

from plugins.module_utils.api import crds
from plugins.module_utils.api.resources import NODES, name_of
from plugins.module_utils.devices.instances import CONFIGURATIONS, INSTANCES
from tests.support.foreign_crds import TEXT, ForeignCrds, fields, many

FREE_FORM = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
TEXTS = {"type": "object", "additionalProperties": TEXT}
REFERENCE = fields(name=TEXT, key=TEXT, namespace=TEXT, optional={"type": "boolean"})
PROPERTY = fields(name=TEXT, value=TEXT, valueFrom=fields(secretKeyRef=REFERENCE, configMapKeyRef=REFERENCE))
CONFIGURATION = fields(
    discoveryHandler=fields(name=TEXT, discoveryDetails=TEXT, discoveryProperties=many(PROPERTY)),
    capacity={"type": "integer"},
    brokerSpec=fields(brokerPodSpec=FREE_FORM, brokerJobSpec=FREE_FORM),
    instanceServiceSpec=FREE_FORM,
    configurationServiceSpec=FREE_FORM,
    brokerProperties=TEXTS,
)
INSTANCE = fields(
    configurationName=TEXT,
    cdiName=TEXT,
    capacity={"type": "integer"},
    shared={"type": "boolean", "default": False},
    nodes={**many(TEXT), "x-kubernetes-list-type": "set"},
    brokerProperties=TEXTS,
    deviceUsage=TEXTS,
)
AKRI_CRDS = ForeignCrds(
    "akri",
    {
        CONFIGURATIONS: crds.definition(CONFIGURATIONS, CONFIGURATION, scope="Namespaced"),
        INSTANCES: crds.definition(INSTANCES, INSTANCE, scope="Namespaced"),
    },
)


class AgentStandIn:
    """Applies as Akri's agents do, with their field managers."""

    def __init__(self, client):
        self.client = client

    def apply(self, resource, name, manager, metadata=None, **body):
        """Returns the HTTP status: 409 is a conflict with another manager."""
        body = {"apiVersion": resource.api_version, "kind": resource.kind, **body}
        body["metadata"] = {"name": name, **(metadata or {})}
        path = f"{resource.path(name, 'default')}?{urlencode({'fieldManager': manager})}"
        answer = self.client.session.send("PATCH", path, json.dumps(body).encode(), "application/apply-patch+yaml", 30)
        assert answer.status in (200, 201, 409), answer.data
        return answer.status

    def discover(self, instance, nodes, capacity=1, **spec):
        configuration, _dash, digest = instance.rpartition("-")
        spec = {"configurationName": configuration, "cdiName": f"akri.sh/{configuration}={digest}", **spec}
        for node in nodes:
            own = {"capacity": capacity, "shared": len(nodes) > 1, "nodes": [node], **spec}
            assert self.apply(INSTANCES, instance, node, spec=own) != 409

    def serve(self, instance, nodes, capacity=1, **spec):
        self.discover(instance, nodes, capacity, **spec)
        for node in nodes:
            self.offer(node, instance, capacity)

    def offer(self, node, instance, capacity, allocatable=None):
        """What a kubelet writes about a device plugin. After its restart, both numbers are 0."""
        counts = {"capacity": capacity, "allocatable": capacity if allocatable is None else allocatable}
        status = {field: {f"akri.sh/{instance}": str(count)} for field, count in counts.items()}
        self.client.patch(NODES, node, {"status": status}, subresource="status")

    def claim(self, instance, node, slots):
        usage = {f"{instance}-{index}": holder for index, holder in slots.items()}
        return self.apply(INSTANCES, instance, f"dp-{node}", spec={"deviceUsage": usage})

    def add_finalizer(self, resource, name, node):
        self.apply(resource, name, f"{node}-fin", {"finalizers": [node]})

    def usage(self, instance):
        return self.client.get(INSTANCES, instance, "default")["spec"].get("deviceUsage", {})

    def clear(self):
        for resource in (INSTANCES, CONFIGURATIONS):
            for obj in self.client.list(resource):
                namespace = obj["metadata"]["namespace"]
                self.client.patch(resource, name_of(obj), {"metadata": {"finalizers": None}}, namespace)
                self.client.delete(resource, name_of(obj), namespace)


def add_agent_pod(cluster, node):
    labels = {"app.kubernetes.io/name": "akri-agent"}
    cluster.add_pod(f"akri-agent-{node}", node, owner="DaemonSet", metadata={"labels": labels})
