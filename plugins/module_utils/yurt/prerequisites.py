"""What the hub needs from a cluster that has no yurt-manager. Nothing that exists is changed."""

from __future__ import annotations

from ..api import crds
from ..api.module import Task
from ..api.resources import MANAGED_BY, Resource
from ..schema import Json
from .pools import NODE_POOLS

RBAC = "rbac.authorization.k8s.io"
NAME = "nodesmith-yurthub"  # not upstream's yurt-hub: Helm would refuse to install over it
READ = ["list", "watch"]
CLUSTER_RULES = [
    {"apiGroups": [NODE_POOLS.group], "resources": ["nodepools"], "verbs": READ},
    {"apiGroups": ["discovery.k8s.io"], "resources": ["endpointslices"], "verbs": READ},
    {"apiGroups": [""], "resources": ["endpoints"], "verbs": READ},
    {"apiGroups": [""], "resources": ["events"], "verbs": ["get"]},
]
# Upstream lets every node read the ConfigMaps of all namespaces. The hub reads those of its own.
NAMESPACE_RULES = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", *READ]}]

_OPEN: Json = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_SPEC: Json = {**_OPEN, "properties": {"type": {"type": "string", "enum": ["Edge", "Cloud"], "default": "Edge"}}}
POOL_CRD = crds.definition(
    NODE_POOLS, _SPEC, _OPEN, short_names=["np"], columns=[{"name": "Type", "type": "string", "jsonPath": ".spec.type"}]
)


def prepare(task: Task, pool: str, namespace: str) -> bool:
    """Whether anything was absent."""
    made = [crds.install_if_absent(task, NODE_POOLS, POOL_CRD)]
    made.append(_create(task, NODE_POOLS, pool, {"spec": {"type": "Edge"}}))
    for kind, rules, place in (("ClusterRole", CLUSTER_RULES, ""), ("Role", NAMESPACE_RULES, namespace)):
        binding = {
            "roleRef": {"apiGroup": RBAC, "kind": kind, "name": NAME},
            "subjects": [{"apiGroup": RBAC, "kind": "Group", "name": "system:nodes"}],
        }
        for its_kind, content in ((kind, {"rules": rules}), (f"{kind}Binding", binding)):
            made.append(_create(task, Resource(RBAC, "v1", f"{its_kind.lower()}s", its_kind), NAME, content, place))
    return any(made)


def _create(task: Task, resource: Resource, name: str, content: Json, namespace: str = "") -> bool:
    if task.client.find(resource, name, namespace):
        return False
    task.client.create_once(resource, {"metadata": {"name": name, "labels": MANAGED_BY}, **content}, namespace)
    return True
