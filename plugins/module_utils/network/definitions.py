"""The schemas of the network kinds, and the CRDs for a cluster that has none."""

from __future__ import annotations

from ..api import crds
from ..api.labels import SELECTOR_SCHEMA
from ..api.module import Task
from ..schema import Json
from .dialects import NODE_CONFIG, Dialect
from .model import DEFAULT_VRF_MTU
from .values import MAX_VNI, UINT32

_TEXT, _FLAG, _NUMBER = {"type": "string"}, {"type": "boolean"}, {"type": "integer"}


def _record(required: list[str], **fields: Json) -> Json:
    return {"type": "object", "properties": fields, **({"required": required} if required else {})}


def _list(item: Json) -> Json:
    return {"type": "array", "items": item}


def _between(least: int, most: int) -> Json:
    return {**_NUMBER, "minimum": least, "maximum": most}


_PREFIXES = _list(
    _record(
        ["cidr", "action"],
        cidr=_TEXT,
        seq=_between(1, UINT32),
        ge=_between(0, 128),
        le=_between(0, 128),
        action={**_TEXT, "enum": ["permit", "deny"]},
    )
)

INPUT_SPECS = {
    "layer2": _record(
        ["id", "mtu", "vni"],
        id=_NUMBER,
        mtu=_between(1000, 9000),
        vni=_between(1, MAX_VNI),
        anycastMac=_TEXT,
        anycastGateways=_list(_TEXT),
        advertiseNeighbors=_FLAG,
        createMacVLANInterface=_FLAG,
        neighSuppression=_FLAG,
        vrf=_TEXT,
        nodeSelector=SELECTOR_SCHEMA,
    ),
    "vrf": _record(
        ["vrf", "import", "export", "seq"],
        vrf={**_TEXT, "maxLength": 12},
        aggregate=_list(_TEXT),
        seq=_between(1, 65534),
        mtu={**_NUMBER, "default": DEFAULT_VRF_MTU},
        community=_TEXT,
        **{"import": _PREFIXES, "export": _PREFIXES},
    ),
    "routingTable": _record(["tableId"], tableId=_NUMBER),
}
NODE_SPEC = _record(list(INPUT_SPECS), **{key: _list(spec) for key, spec in INPUT_SPECS.items()})

# Of today's operator, only what people type as the wrong type. The cluster's CRD checks the rest.
_CURRENT_INPUT_FIELDS: dict[str, Json] = {
    "layer2": {"disableSegmentation": _FLAG},
    "vrf": {"vni": _between(1, MAX_VNI), "nodeSelector": SELECTOR_SCHEMA, "sbrPrefixes": _list(_TEXT)},
}
_CURRENT_LAYER2 = _record(
    ["vni", "vlan", "routeTarget", "mtu"], vni=_between(1, MAX_VNI), vlan=_between(1, 4096), mtu=_between(1000, 9000)
)
_CURRENT_NODE_SPEC = _record(
    [],
    layer2s={"type": "object", "additionalProperties": _CURRENT_LAYER2},
    fabricVRFs={"type": "object", "additionalProperties": _record(["vni"], vni=_between(1, MAX_VNI))},
)

_SHORT_NAMES = {"layer2": "layer2", "vrf": "vrf", "routingTable": "taas"}
_COLUMNS = {"layer2": ("id", "vni", "vrf"), "vrf": ("vrf", "seq"), "routingTable": ("tableId",)}


def input_schema(dialect: Dialect, key: str) -> Json:
    return _extended(INPUT_SPECS[key], {} if dialect.lists else _CURRENT_INPUT_FIELDS[key])


def node_schema(dialect: Dialect) -> Json:
    return _extended(NODE_SPEC if dialect.lists else _CURRENT_NODE_SPEC, {"revision": _TEXT})


def install_missing(task: Task, dialect: Dialect) -> list[str]:
    """The names of the CRDs that were absent."""
    wanted = {}
    for key, resource in dialect.inputs.items() if dialect.lists else ():
        fields = INPUT_SPECS[key]["properties"]
        columns = [{"name": name, "type": fields[name]["type"], "jsonPath": f".spec.{name}"} for name in _COLUMNS[key]]
        wanted[resource] = crds.definition(resource, INPUT_SPECS[key], short_names=[_SHORT_NAMES[key]], columns=columns)
    if dialect is NODE_CONFIG:
        status = _record(["configStatus"], configStatus=_TEXT)
        columns = [{"name": "Status", "type": "string", "jsonPath": ".status.configStatus"}]
        wanted[dialect.configs] = crds.definition(
            dialect.configs, NODE_SPEC, status, short_names=["nc"], columns=columns
        )
    return [resource.full_name for resource, crd in wanted.items() if crds.install_if_absent(task, resource, crd)]


def _extended(schema: Json, fields: Json) -> Json:
    return {**schema, "properties": {**schema["properties"], **fields}}
