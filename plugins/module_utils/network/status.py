"""What a node's config object says about the node, in any dialect."""

from __future__ import annotations

from dataclasses import asdict, dataclass

from .. import stored
from ..api.annotations import damage_of, decode_as
from ..api.client import FIELD_MANAGER
from ..api.resources import owner_kinds
from ..schema import Json
from . import specs

ANNOTATION = "nodesmith.kube/network"
FORMAT = 1

UNMANAGED, PENDING, PROVISIONING, PROVISIONED, INVALID = STATUSES = (
    "unmanaged",
    "pending",
    "provisioning",
    "provisioned",
    "invalid",
)


@dataclass(frozen=True)
class Record:
    """What upstream's status has no field for."""

    generated: bool = False
    about: str = ""  # the digest of the spec that the status speaks of
    failed: str = ""  # the digest of the spec and settings that last failed on this node
    reason: str = ""

    def encode(self) -> str:
        return stored.encode(asdict(self), FORMAT)


def record_of(config: Json) -> Record:
    return decode_as(Record, config, ANNOTATION, FORMAT)


def readable_record(config: Json) -> Record:
    return Record() if damage_of(record_of, config) else record_of(config)


def status_of(config: Json | None) -> str:
    if config is None:
        return UNMANAGED
    said = (config.get("status") or {}).get("configStatus")
    if said == PROVISIONING or (said in (PROVISIONED, INVALID) and not _is_stale(config)):
        return said
    return PENDING


def reason_of(config: Json) -> str:
    if status_of(config) != INVALID:
        return ""
    return specs.scrubbed(config["status"].get("errorMessage") or readable_record(config).reason, config.get("spec"))


def is_generated(config: Json) -> bool:
    """Also by an operator that has gone: its configs belong to their Nodes."""
    return readable_record(config).generated or "Node" in owner_kinds(config)


def _is_stale(config: Json) -> bool:
    """Nobody resets the status when the spec changes."""
    spec = config.get("spec") or {}
    applied = config["status"].get("lastAppliedRevision")
    if applied and applied != spec.get("revision"):
        return True
    writers = config["metadata"].get("managedFields") or []
    ours = any(w["manager"] == FIELD_MANAGER and "f:configStatus" in w["fieldsV1"].get("f:status", {}) for w in writers)
    return ours and readable_record(config).about not in ("", specs.spec_digest(spec))
