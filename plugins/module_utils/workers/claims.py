"""A pool's hold on one machine. The object is named after the machine, so only one run can create it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from .. import stored
from ..api import annotations as annotated
from ..api.client import Client
from ..api.errors import Conflict, NotFound
from ..api.resources import CONFIG_MAPS, name_of
from ..errors import Failure
from ..schema import Json
from . import storage
from .kubeadm import PROVIDER

FORMAT = 1
ANNOTATION = "nodesmith.kube/claim"
PREFIX = "host-"
# Each phase is written before its work begins. In the first the machine is untouched; the last is final.
CLAIMED, JOINING, JOINED, LEAVING = "claimed", "joining", "joined", "leaving"


class ClaimLost(Failure):
    """Another run has released the host, or is doing so."""


@dataclass(frozen=True)
class Claim:
    machine: str
    pool: str
    host: str
    node: str
    phase: str = CLAIMED
    tokens: tuple[str, ...] = ()  # the public ids of bootstrap tokens that may still exist
    uid: str = ""
    created: str = ""
    revision: int = field(default=0, compare=False)  # rises with each write to any ConfigMap

    @property
    def name(self) -> str:
        return PREFIX + self.machine

    @property
    def provider_id(self) -> str:
        return PROVIDER + self.machine

    def owns(self, node: Json | None) -> bool:
        return bool(node and name_of(node) == self.node and node["spec"].get("providerID") == self.provider_id)

    def encode(self) -> str:
        return stored.encode({key: getattr(self, key) for key in ("pool", "host", "node", "phase", "tokens")}, FORMAT)


def decode(obj: Json) -> Claim:
    record, metadata = annotated.decode(obj, ANNOTATION, FORMAT) or {}, obj["metadata"]
    try:
        record.update(tokens=tuple(record["tokens"]), uid=metadata["uid"], created=metadata["creationTimestamp"])
        return Claim(name_of(obj).removeprefix(PREFIX), revision=int(metadata["resourceVersion"]), **record)
    except (KeyError, TypeError):
        raise annotated.damaged(obj, ANNOTATION) from None


def read_all(client: Client) -> list[Claim]:
    return [decode(one) for one in storage.read_all(client, "claim")]


def refreshed(client: Client, claim: Claim) -> Claim | None:
    found = _find(client, claim)
    return decode(found) if found else None


def create(client: Client, claim: Claim) -> Claim | None:
    """None if the machine has another claim. The very same one may be ours, from a try whose answer was lost."""
    body = {"metadata": {"name": claim.name, "annotations": {ANNOTATION: claim.encode()}}}
    try:
        return decode(storage.create(client, "claim", claim.pool, body))
    except Conflict:
        found = client.find(CONFIG_MAPS, claim.name, storage.NAMESPACE)
        return decode(found) if found and decode(found).encode() == claim.encode() else None


def update(client: Client, claim: Claim, change: Callable[[Claim], Claim]) -> Claim:
    lost = ClaimLost(f"The claim of the pool {claim.pool} on {claim.host} was released by another run.")

    def decide(obj: Json) -> Json | None:
        current = decode(obj)
        changed = change(current) if current.uid == claim.uid else None
        if not changed or (current.phase == LEAVING and changed.phase != LEAVING):
            raise lost
        return {"metadata": {"annotations": {ANNOTATION: changed.encode()}}} if changed != current else None

    try:
        return decode(client.update(CONFIG_MAPS, claim.name, decide, storage.NAMESPACE))
    except NotFound:
        raise lost from None


def enter(client: Client, claim: Claim, phase: str) -> Claim:
    return update(client, claim, lambda current: replace(current, phase=phase))


def confirm(client: Client, claim: Claim) -> None:
    """Raise unless it still stands."""
    update(client, claim, lambda current: replace(current, phase=JOINING) if current.phase == LEAVING else current)


def release(client: Client, claim: Claim) -> bool:
    """Only if it is still in the same phase, since another run may have begun to join the host."""
    found = _find(client, claim)
    if not (found and decode(found).phase == claim.phase):
        return False
    # Nothing can stop a leaving claim, so a write to it is no reason to keep it.
    return storage.delete_as_seen(client, CONFIG_MAPS, found, "uid" if claim.phase == LEAVING else "resourceVersion")


def _find(client: Client, claim: Claim) -> Json | None:
    found = client.find(CONFIG_MAPS, claim.name, storage.NAMESPACE)
    return found if found and found["metadata"]["uid"] == claim.uid else None
