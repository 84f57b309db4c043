"""From the input resources to a config for each node. Pure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..api.annotations import damage_of
from ..api.resources import labels_of, name_of
from ..host.values import Invalid
from ..schema import Json
from . import specs
from .dialects import INPUT_KINDS
from .model import Settings
from .node_selector import NodeSelector
from .status import INVALID, PENDING, is_generated, readable_record, record_of, status_of
from .validate import LISTS, parse_entries, parse_node

# The specs of the input resources, by list and by name.
Inputs = Mapping[str, Mapping[str, Json]]

_NOUNS = {"layer2": "layer-2 network {}", "vrf": "VRF {} seq {}", "routingTable": "routing table {}"}


@dataclass(frozen=True)
class NodePlan:
    name: str
    config: str  # the digest of the wanted spec
    attempt: str  # the digest of that spec with the settings it uses: what succeeds or fails
    generated: bool
    status: str  # with regard to the wanted spec
    changes: Sequence[str]  # against the node's config object
    failure: str = ""  # why this very attempt failed here before
    damage: str = ""  # why the record on its config object cannot be read


@dataclass
class Plan:
    nodes: dict[str, NodePlan] = field(default_factory=dict)
    configs: dict[str, Json] = field(default_factory=dict)  # by digest: nodes with equal configs share one
    warnings: list[str] = field(default_factory=list)


def plan(inputs: Inputs, nodes: Sequence[Json], existing: Mapping[str, Json], settings: Settings) -> Plan:
    """A node has a plan if there are inputs or it has a config object. One that was written directly wins."""
    # A node gets all VRFs and some of the layer-2 networks, so if the whole is valid, every node's part is.
    parse_entries(
        {key: [(spec, _place(key, name)) for name, spec in inputs[key].items()] for key in LISTS},
        settings,
    )
    generated, assigned = generate(inputs, nodes)
    any_input = any(inputs.values())
    result = Plan()
    attempts: dict[str, str] = {}
    for name in map(name_of, nodes):
        current = existing.get(name)
        if current is None and not any_input:
            continue
        held = (current or {}).get("spec") or {}
        direct = current is not None and not is_generated(current)
        if direct:
            _check_direct(name, held, settings)
            config = specs.spec_digest(held)
            result.configs[config] = specs.normal(held)
            if any_input:
                result.warnings.append(f"The config of {name} was written directly, so the inputs do not apply to it.")
        else:
            config = assigned[name]
            result.configs[config] = generated[config]
        if config not in attempts:
            attempts[config] = attempt_digest(config, result.configs[config], settings)
        record = readable_record(current) if current else None
        failure = (record.reason or "no reason recorded") if record and record.failed == attempts[config] else ""
        changes = differences(specs.normal(held), result.configs[config])
        status = INVALID if failure else PENDING if changes or current is None else status_of(current)
        damage = damage_of(record_of, current) if current else ""
        result.nodes[name] = NodePlan(name, config, attempts[config], not direct, status, changes, failure, damage)
    used = {entry["id"] for spec in generated.values() for entry in spec["layer2"]}
    unused = [name for name, spec in inputs["layer2"].items() if spec["id"] not in used]
    result.warnings += [f"{INPUT_KINDS['layer2']} {name} selects no node." for name in unused]
    return result


def generate(inputs: Inputs, nodes: Sequence[Json]) -> tuple[dict[str, Json], dict[str, str]]:
    """The distinct specs by digest, and each node's digest."""
    selectors = {
        name: NodeSelector(spec["nodeSelector"], f"{_place('layer2', name)}.nodeSelector")
        for name, spec in inputs["layer2"].items()
        if spec.get("nodeSelector")
    }
    configs, assigned = {}, {}
    digests: dict[frozenset[str], str] = {}
    for node in nodes:
        missed = frozenset(name for name, selector in selectors.items() if not selector.matches(labels_of(node)))
        if missed not in digests:
            chosen = [spec for name, spec in inputs["layer2"].items() if name not in missed]
            spec = specs.normal({**{key: list(inputs[key].values()) for key in LISTS}, "layer2": chosen})
            digests[missed] = specs.digest(spec)
            configs[digests[missed]] = spec
        assigned[name_of(node)] = digests[missed]
    return configs, assigned


def differences(before: Json, after: Json) -> list[str]:
    lines = []
    for key in LISTS:
        old, new = ({specs.identity(key, entry): entry for entry in side[key]} for side in (before, after))
        for identity in {**old, **new}:
            if old.get(identity) != new.get(identity):
                verb = "add" if identity not in old else "remove" if identity not in new else "change"
                lines.append(f"{verb} {_NOUNS[key].format(*identity)}")
    return lines


def _place(key: str, name: str) -> str:
    return f"{INPUT_KINDS[key]} {name}: spec"


def _check_direct(name: str, spec: Json, settings: Settings) -> None:
    try:
        parse_node(spec, settings)
    except Invalid as error:
        raise Invalid(f"The config of {name}: {error}") from None


def attempt_digest(config: str, spec: Json, settings: Settings) -> str:
    return specs.digest(
        config, [(v.name, v.vni, v.route_targets, v.management) for v in parse_node(spec, settings).vrfs]
    )
