"""The schemas of the network kinds, and the CRDs for a cluster that has none."""

from __future__ import annotations

from ..api import crds
from ..api.labels import SELECTOR_SCHEMA
from ..api.module import Task
from ..host.values import MAX_VNI, UINT32
from ..schema import FLAG, NUMBER, TEXT, Json, between, list_of, map_of, object_of
from .dialects import NODE_CONFIG, Dialect
from .model import DEFAULT_VRF_MTU

_ACTION = {**TEXT, "enum": ["permit", "deny"]}
_LENGTH, _MTU, _VNI = between(0, 128), between(1000, 9000), between(1, MAX_VNI)
_PREFIX = object_of("cidr", "action", cidr=TEXT, seq=between(1, UINT32), ge=_LENGTH, le=_LENGTH, action=_ACTION)

INPUT_SPECS = {
    "layer2": object_of(
        *("id", "mtu", "vni"),
        id=NUMBER,
        mtu=_MTU,
        vni=_VNI,
        anycastMac=TEXT,
        anycastGateways=list_of(TEXT),
        advertiseNeighbors=FLAG,
        createMacVLANInterface=FLAG,
        neighSuppression=FLAG,
        vrf=TEXT,
        nodeSelector=SELECTOR_SCHEMA,
    ),
    "vrf": object_of(
        *("vrf", "import", "export", "seq"),
        vrf={**TEXT, "maxLength": 12},
        aggregate=list_of(TEXT),
        seq=between(1, 65534),
        mtu={**NUMBER, "default": DEFAULT_VRF_MTU},
        community=TEXT,
        **{"import": list_of(_PREFIX), "export": list_of(_PREFIX)},
    ),
    "routingTable": object_of("tableId", tableId=NUMBER),
}
NODE_SPEC = object_of(*INPUT_SPECS, **{key: list_of(spec) for key, spec in INPUT_SPECS.items()})

# Of today's operator, only what people type as the wrong type. The cluster's CRD checks the rest.
_CURRENT_INPUT_FIELDS: dict[str, Json] = {
    "layer2": {"disableSegmentation": FLAG},
    "vrf": {
        "vni": _VNI,
        "routeTarget": TEXT,
        "nodeSelector": SELECTOR_SCHEMA,
        "communities": list_of(TEXT),
        "sbrPrefixes": list_of(TEXT),
        "loopbacks": list_of(object_of(name=TEXT, subnet=TEXT)),
    },
}
_CURRENT_LAYER2 = object_of("vni", "vlan", "routeTarget", "mtu", vni=_VNI, vlan=between(1, 4096), mtu=_MTU)
_CURRENT_NODE_SPEC = object_of(layer2s=map_of(_CURRENT_LAYER2), fabricVRFs=map_of(object_of("vni", vni=_VNI)))

_SHORT_NAMES = {"layer2": "layer2", "vrf": "vrf", "routingTable": "taas"}
_COLUMNS = {"layer2": ("id", "vni", "vrf"), "vrf": ("vrf", "seq"), "routingTable": ("tableId",)}


def input_schema(dialect: Dialect, key: str) -> Json:
    return _extended(INPUT_SPECS[key], {} if dialect.lists else _CURRENT_INPUT_FIELDS[key])


def node_schema(dialect: Dialect) -> Json:
    return _extended(NODE_SPEC if dialect.lists else _CURRENT_NODE_SPEC, {"revision": TEXT})


def install_missing(task: Task, dialect: Dialect) -> list[str]:
    """Install the dialect's CRDs that the cluster lacks, and return their names."""
    wanted = {}
    if dialect.lists:
        for key, resource in dialect.inputs.items():
            fields = INPUT_SPECS[key]["properties"]
            columns = [
                {"name": name, "type": fields[name]["type"], "jsonPath": f".spec.{name}"} for name in _COLUMNS[key]
            ]
            wanted[resource] = crds.definition(
                resource, INPUT_SPECS[key], short_names=[_SHORT_NAMES[key]], columns=columns
            )
    if dialect is NODE_CONFIG:
        status = object_of("configStatus", configStatus=TEXT)
        columns = [{"name": "Status", "type": "string", "jsonPath": ".status.configStatus"}]
        wanted[dialect.configs] = crds.definition(
            dialect.configs, NODE_SPEC, status, short_names=["nc"], columns=columns
        )
    return [resource.full_name for resource, crd in wanted.items() if crds.install_if_absent(task, resource, crd)]


def _extended(schema: Json, fields: Json) -> Json:
    return {**schema, "properties": {**schema["properties"], **fields}}
