"""What a component tells the engine. docs/components.md describes each field."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ....module_utils.cluster.checks import Domain
from ....module_utils.errors import Failure
from ....module_utils.schema import Json, coerce
from .settings import POLICIES

TASK_FILES = ("load", "inspect", "stage", "main", "verify", "commit", "rollback", "publish")

_TEXT: Json = {"type": "string"}
_SHORT: Json = {"type": "string", "maxLength": 200}  # goes into each node's journal
_DOMAIN: Json = {
    "type": "object",
    "required": ["name", "nodes", "max_unavailable"],
    "properties": {
        "name": _TEXT,
        "nodes": {"type": "array", "items": _TEXT},
        "max_unavailable": {"type": "integer", "minimum": 1},
    },
}
_CHANGE: Json = {
    "needed": {"type": "boolean"},
    "drain": {"type": "boolean"},
    "removes": {"type": "boolean"},
    "heartbeat": {"type": "boolean"},
    **dict.fromkeys(("hash", "before", "after"), _SHORT),
    **dict.fromkeys(("summary", "detail", "hold"), _TEXT),
    "warnings": {"type": "array", "items": _TEXT},
    "domains": {"type": "array", "items": _DOMAIN},
}
_WANTED: Json = {
    "skip": _TEXT,
    "hash": _SHORT,
    "on_failure": {"type": "string", "enum": ("", *POLICIES)},
    "needs_hosts": {"type": "boolean"},
    "per_node": {"type": "object"},
}


@dataclass(frozen=True)
class Component:
    name: str
    role: str  # as include_role takes it
    files: frozenset[str]
    is_rollout_role: bool = False
    rollout_id: str = ""  # only that role has one
    own_commit: bool = False  # it has a commit.yml that its other files include
    configured: bool = False  # some host has one of its variables

    def mark(self, wanted_hash: str) -> str:
        """What a node's journal remembers once it has finished this id. An id that is used again may mean more."""
        return f"{self.name}@{self.rollout_id}#{wanted_hash}" if self.rollout_id else ""


@dataclass(frozen=True)
class Change:
    needed: bool
    hash: str
    drain: bool = True
    removes: bool = False
    heartbeat: bool = True
    summary: str = ""
    before: str = ""
    after: str = ""
    detail: str = ""
    hold: str = ""
    warnings: tuple[str, ...] = ()
    domains: tuple[Domain, ...] = ()


Findings = Mapping[str, Mapping[str, Change]]  # by node, then by component


@dataclass(frozen=True)
class Wanted:
    skip: str = ""
    hash: str = ""
    on_failure: str = ""
    needs_hosts: bool = True
    per_node: Json = field(default_factory=dict)

    def of(self, node: str) -> Json:
        """For rollout_component. Looking it up in a variable would cost each task time for every other node."""
        return {"wanted": self.per_node[node]} if node in self.per_node else {}


def read_change(component: Component, told: Any) -> Change:
    if "inspect" not in component.files:
        return Change(True, component.rollout_id, after=component.rollout_id)
    variable = f"{component.name}_change"
    if told is None:
        raise Failure(
            f"inspect.yml of {component.name} did not set {variable}. "
            "Set it in every case; a command that it depends on needs check_mode: false."
        )
    values = _known(told, {"type": "object", "required": ["needed"], "properties": _CHANGE}, variable)
    domains = (
        Domain(one["name"], frozenset(one["nodes"]), one["max_unavailable"]) for one in values.pop("domains", ())
    )
    values["hash"] = values.get("hash") or values.get("after") or component.rollout_id
    if values["needed"] and not values["hash"]:
        raise Failure(f"{variable} does not name the wanted state. Give it `hash` or `after`, or set rollout_id.")
    return Change(warnings=tuple(values.pop("warnings", ())), domains=tuple(domains), **values)


def read_wanted(component: Component, told: Any) -> Wanted:
    return Wanted(**_known(told or {}, {"type": "object", "properties": _WANTED}, f"{component.name}_wanted"))


def _known(told: Any, schema: Json, variable: str) -> Json:
    return {key: value for key, value in coerce(told, schema, variable).items() if key in schema["properties"]}
