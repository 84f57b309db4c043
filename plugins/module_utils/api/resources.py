"""Where each kind lives in the API. Knowing this in advance spares every task the discovery requests."""

from __future__ import annotations

from dataclasses import dataclass, replace
from urllib.parse import quote

from ..schema import Json

JSON = "application/json"


@dataclass(frozen=True)
class Resource:
    group: str
    version: str
    plural: str
    kind: str
    custom: bool = False
    beta: str = ""  # its version on a server that is too old for `version`
    accept: str = JSON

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
# A list of these has only each Node's metadata, which is a small part of it.
NODES_METADATA = replace(NODES, accept=f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}")
PODS = Resource("", "v1", "pods", "Pod")
SERVICES = Resource("", "v1", "services", "Service")
SECRETS = Resource("", "v1", "secrets", "Secret")
CONFIG_MAPS = Resource("", "v1", "configmaps", "ConfigMap")
EVENTS = Resource("", "v1", "events", "Event")
NAMESPACES = Resource("", "v1", "namespaces", "Namespace")
LEASES = Resource("coordination.k8s.io", "v1", "leases", "Lease")
DAEMON_SETS = Resource("apps", "v1", "daemonsets", "DaemonSet")
BUDGETS = Resource("policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget", beta="v1beta1")
NETWORK_POLICIES = Resource("networking.k8s.io", "v1", "networkpolicies", "NetworkPolicy")
RUNTIME_CLASSES = Resource("node.k8s.io", "v1", "runtimeclasses", "RuntimeClass", beta="v1beta1")
CRDS = Resource("apiextensions.k8s.io", "v1", "customresourcedefinitions", "CustomResourceDefinition")
SELF_REVIEWS = Resource("authentication.k8s.io", "v1", "selfsubjectreviews", "SelfSubjectReview", beta="v1beta1")
MANAGED_BY = {"app.kubernetes.io/managed-by": "nodesmith.kube"}


def name_of(obj: Json) -> str:
    return obj["metadata"]["name"]


def qualified_name(obj: Json) -> str:
    return f"{obj['metadata']['namespace']}/{name_of(obj)}"


def labels_of(obj: Json) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations_of(obj: Json) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def finalizers_of(obj: Json) -> list[str]:
    return obj["metadata"].get("finalizers") or []


def owner_kinds(obj: Json) -> list[str]:
    return [owner["kind"] for owner in obj["metadata"].get("ownerReferences") or []]


def is_deleted(obj: Json) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def conditions_of(obj: Json) -> list[Json]:
    return (obj.get("status") or {}).get("conditions") or []


def condition_of(obj: Json, kind: str) -> Json:
    """The status condition of this type, or an empty mapping."""
    return next((condition for condition in conditions_of(obj) if condition["type"] == kind), {})


def with_condition(obj: Json, new: Json, now: str) -> list[Json]:
    """The object's conditions with this one in place. Its transition time moves only with its status."""
    old = condition_of(obj, new["type"])
    since = old.get("lastTransitionTime") if old.get("status") == new["status"] else None
    others = [other for other in conditions_of(obj) if other["type"] != new["type"]]
    return [*others, {**new, "lastTransitionTime": since or now}]
