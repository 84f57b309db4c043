"""The KataConfig kind: its schema, which nodes it selects, and who acts on it."""

from __future__ import annotations

from collections.abc import Sequence

from ..api import crds
from ..api.client import Client
from ..api.labels import SELECTOR_SCHEMA, Selector
from ..api.objects import list_if_served
from ..api.resources import Resource, annotations_of, finalizers_of, is_deleted, labels_of, name_of
from ..cluster.nodes import is_worker
from ..errors import Failure, listing
from ..schema import FLAG, NUMBER, TEXT, Json, list_of, object_of

KATA_CONFIGS = Resource("kataconfiguration.openshift.io", "v1", "kataconfigs", "KataConfig", custom=True)
OPERATOR_FINALIZER = "kataconfiguration.openshift.io/finalizer"
FINALIZER = "nodesmith.kube/kata"
ELIGIBLE_LABEL = "feature.node.kubernetes.io/runtime.kata"
OPENSHIFT_ANNOTATION = "machineconfiguration.openshift.io/state"

# The eighth state, not_installed, has no list.
LISTS = {
    "installed": "installed",
    "installing": "installing",
    "waiting_to_install": "waitingToInstall",
    "failed_to_install": "failedToInstall",
    "uninstalling": "uninstalling",
    "waiting_to_uninstall": "waitingToUninstall",
    "failed_to_uninstall": "failedToUninstall",
}

_SPEC_FIELDS = object_of(
    kataConfigPoolSelector={**SELECTOR_SCHEMA, "nullable": True, "x-kubernetes-map-type": "atomic"},
    checkNodeEligibility={**FLAG, "default": False},
    logLevel={**TEXT, "default": "info"},
    enablePeerPods={**FLAG, "default": False},
)
SPEC = {**_SPEC_FIELDS, "nullable": True}
_CONDITION = dict.fromkeys(("type", "status", "reason", "message", "lastTransitionTime"), TEXT)
STATUS = object_of(
    runtimeClasses=list_of(TEXT),
    waitingForMcoToStart=FLAG,
    kataNodes=object_of(**dict.fromkeys(LISTS.values(), list_of(TEXT)), nodeCount=NUMBER, readyNodeCount=NUMBER),
    conditions=list_of(object_of(*_CONDITION, **_CONDITION)),
)
CRD = crds.definition(
    KATA_CONFIGS,
    SPEC,
    STATUS,
    columns=[
        {"name": "InProgress", "type": "string", "jsonPath": '.status.conditions[?(@.type=="InProgress")].status'},
        {"name": "Installed", "type": "integer", "jsonPath": ".status.kataNodes.readyNodeCount"},
        {"name": "Selected", "type": "integer", "jsonPath": ".status.kataNodes.nodeCount"},
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
    ],
)


def read_config(client: Client) -> Json | None:
    return only(list_if_served(client, KATA_CONFIGS))


def only(configs: Sequence[Json]) -> Json | None:
    if len(configs) > 1:
        raise Failure(
            f"The cluster has {len(configs)} KataConfigs ({listing(map(name_of, configs))}), and only one can decide "
            "which nodes have Kata. Delete the others."
        )
    return configs[0] if configs else None


def spec_of(config: Json) -> Json:
    return config.get("spec") or {}


def has_operator(config: Json, nodes: Sequence[Json]) -> bool:
    """On OpenShift the hosts are the operator's, even in the moment before it has added its finalizer."""
    return OPERATOR_FINALIZER in finalizers_of(config) or any(OPENSHIFT_ANNOTATION in annotations_of(n) for n in nodes)


def selected(config: Json, nodes: Sequence[Json]) -> set[str]:
    """The names of the nodes that want Kata."""
    if is_deleted(config):
        return set()
    spec = spec_of(config)
    selector = Selector(spec.get("kataConfigPoolSelector"), f"KataConfig {name_of(config)}, kataConfigPoolSelector")
    return {
        name_of(node)
        for node in nodes
        if is_worker(node)
        and selector.matches(labels_of(node))
        and (not spec.get("checkNodeEligibility") or labels_of(node).get(ELIGIBLE_LABEL) == "true")
    }


def matches_nothing(config: Json) -> str:
    spec = spec_of(config)
    eligible = f" that is labelled {ELIGIBLE_LABEL}=true" if spec.get("checkNodeEligibility") else ""
    return (
        f"KataConfig {name_of(config)} selects no worker{eligible}; its selector is "
        f"{spec.get('kataConfigPoolSelector') or 'empty'}. Label a node or change the selector. "
        "To remove Kata from every node, delete the KataConfig."
    )
