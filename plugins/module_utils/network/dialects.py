"""The three generations of the network operator's API: which one a cluster serves, and who is in charge of it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass

from ..api.client import Client
from ..api.errors import MissingCrd
from ..api.objects import list_if_served
from ..api.resources import Resource, labels_of, name_of, owner_kinds
from ..errors import Failure
from ..schema import Json, auto_or_boolean

INTENT_LABEL = "network-connector.sylvaproject.org/managed-by"
REVISION_KIND = "NetworkConfigRevision"
# The list of a node's spec, and the kind whose specs go into it.
INPUT_KINDS = {"layer2": "Layer2NetworkConfiguration", "vrf": "VRFRouteConfiguration", "routingTable": "RoutingTable"}
OPERATOR_ARGUMENT: Json = {"operator": {"type": "raw", "default": "auto"}}

# The specs of the input resources, by list and by name.
Inputs = Mapping[str, Mapping[str, Json]]


@dataclass(frozen=True)
class Dialect:
    name: str
    group: str
    config_kind: str
    revisions: bool  # specs name a revision, and statuses have a time
    lists: bool  # a node's spec is three lists of input specs

    def resource(self, kind: str) -> Resource:
        plural = kind.lower() + ("es" if kind.endswith("s") else "s")
        return Resource(self.group, "v1alpha1", plural, kind, custom=True)

    @property
    def configs(self) -> Resource:
        return self.resource(self.config_kind)

    @property
    def inputs(self) -> dict[str, Resource]:
        return {key: self.resource(kind) for key, kind in INPUT_KINDS.items() if self.lists or key != "routingTable"}

    def is_copy(self, name: str, node_names: Collection[str]) -> bool:
        """The first operator keeps each node's last good and last bad spec as objects of the same kind."""
        return not self.revisions and name.endswith(("-backup", "-invalid")) and name not in node_names


NODE_CONFIG = Dialect("nodeconfig", "network.schiff.telekom.de", "NodeConfig", revisions=False, lists=True)
REVISIONS = Dialect("revisions", "network.schiff.telekom.de", "NodeNetworkConfig", revisions=True, lists=True)
CURRENT = Dialect("current", "network.t-caas.telekom.com", "NodeNetworkConfig", revisions=True, lists=False)


def served(client: Client) -> Dialect:
    """The newest dialect in use, since an upgrade leaves the older CRDs behind. With none, the collection's own."""
    unused = []
    for dialect in (CURRENT, REVISIONS, NODE_CONFIG):
        try:
            if client.first(dialect.configs):
                return dialect
        except MissingCrd:
            continue
        unused.append(dialect)
    return unused[0] if unused else NODE_CONFIG


def operator_sign(client: Client, dialect: Dialect, override: object) -> str:
    """Return what shows that a network operator is in charge, or an empty string."""
    said = auto_or_boolean(override, "operator")
    if said is not None:
        return "operator is set to true" if said else ""
    own = dialect.resource(REVISION_KIND if dialect.revisions else "NodeConfigProcess")
    with suppress(MissingCrd):
        if found := client.first(own):
            return f"{own.kind} {name_of(found)} exists"
    signs = list_if_served(client, dialect.configs, keep=_sign_on) if dialect.revisions else []
    return signs[0] if signs else ""


def input_resource(dialect: Dialect, key: str) -> Resource:
    if key not in dialect.inputs:
        raise Failure(f"This cluster serves {dialect.group}, which has no kind {INPUT_KINDS[key]}. Remove the task.")
    return dialect.inputs[key]


def place(key: str, name: str) -> str:
    return f"{INPUT_KINDS[key]} {name}: spec"


def read_inputs(client: Client, dialect: Dialect) -> dict[str, dict[str, Json]]:
    """The specs of the input resources, by list and by name."""
    found: dict[str, dict[str, Json]] = {key: {} for key in INPUT_KINDS}
    for key, resource in dialect.inputs.items():
        found[key] = {name_of(item): item.get("spec") or {} for item in list_if_served(client, resource)}
    return found


def _sign_on(config: Json) -> str | None:
    if INTENT_LABEL in labels_of(config):
        return f"NodeNetworkConfig {name_of(config)} has the label {INTENT_LABEL}"
    if REVISION_KIND in owner_kinds(config):
        return f"a {REVISION_KIND} owns NodeNetworkConfig {name_of(config)}"
    return None
