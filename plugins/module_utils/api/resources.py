"""Where each kind lives in the API. Knowing this in advance spares every task the discovery requests."""

from __future__ import annotations

from dataclasses import dataclass
from urllib.parse import quote

from ..schema import Json


@dataclass(frozen=True)
class Resource:
    group: str
    version: str
    plural: str
    kind: str
    custom: bool = False

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def full_name(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def root(self) -> str:
        return f"/{'apis' if self.group else 'api'}/{self.api_version}"

    def path(self, name: str = "", namespace: str = "", subresource: str = "") -> str:
        parts = ["namespaces" if namespace else "", namespace, self.plural, name, subresource]
        return "/".join([self.root, *(quote(part, safe="") for part in parts if part)])


NODES = Resource("", "v1", "nodes", "Node")
PODS = Resource("", "v1", "pods", "Pod")
SECRETS = Resource("", "v1", "secrets", "Secret")
CONFIG_MAPS = Resource("", "v1", "configmaps", "ConfigMap")
EVENTS = Resource("", "v1", "events", "Event")
NAMESPACES = Resource("", "v1", "namespaces", "Namespace")
LEASES = Resource("coordination.k8s.io", "v1", "leases", "Lease")
BUDGETS = Resource("policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget")
RUNTIME_CLASSES = Resource("node.k8s.io", "v1", "runtimeclasses", "RuntimeClass")
CRDS = Resource("apiextensions.k8s.io", "v1", "customresourcedefinitions", "CustomResourceDefinition")


def name_of(obj: Json) -> str:
    return obj["metadata"]["name"]


def labels_of(obj: Json) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations_of(obj: Json) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def condition_of(obj: Json, kind: str) -> Json:
    """The status condition of this type, or an empty mapping."""
    conditions = (obj.get("status") or {}).get("conditions") or []
    return next((condition for condition in conditions if condition["type"] == kind), {})
