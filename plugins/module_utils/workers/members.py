"""A claim together with its Node, as the cluster has them now."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ..api.annotations import damage_of
from ..api.client import Client
from ..api.resources import NODES, annotations_of, name_of
from ..cluster import journal
from ..cluster.drain import pods_on
from ..cluster.nodes import is_ready, slim
from ..schema import Json
from . import claims, templates
from .claims import JOINED, Claim
from .kubeadm import PROVIDER

COMPONENT = "worker"
REMOVED = "removed"  # in a journal, in the place of a template's name


@dataclass(frozen=True)
class Member:
    claim: Claim
    node: Json | None = None  # only if it has the claim's provider ID
    name_taken: bool = False  # another machine's Node has its name
    has_pods: bool = False  # only looked up where nothing else shows whether it is in service

    @classmethod
    def of(cls, claim: Claim, node: Json | None) -> Member:
        return cls(claim, node) if claim.owns(node) else cls(claim, None, bool(node))

    @property
    def ready(self) -> bool:
        return bool(self.node and is_ready(self.node))

    @property
    def damage(self) -> str:
        return damage_of(templates.applied_to, self.node) if self.node else ""

    @property
    def template(self) -> str:
        return templates.applied_to(self.node).template if self.node and not self.damage else ""

    @property
    def record(self) -> journal.Journal | None:
        return journal.readable(self.node) if self.node else None

    @property
    def unfinished(self) -> journal.Entry | None:
        record = self.record
        return record.entry(COMPONENT) if record and record.unfinished else None

    @property
    def opened(self) -> bool:
        """Whether it has its template in the place of the taint that kept pods away."""
        return bool(self.node and templates.JOINING_TAINT not in templates.taints_of(self.node))

    @property
    def in_service(self) -> bool:
        """Whether pods may run on it, so that only a rollout may disturb it."""
        if not self.node:
            return False
        rolled = journal.ANNOTATION in annotations_of(self.node)
        return (self.opened and self.ready) or self.has_pods or self.claim.phase == JOINED or rolled


@dataclass(frozen=True)
class Census:
    members: list[Member]
    nodes: Mapping[str, Json]

    @classmethod
    def take(cls, client: Client) -> Census:
        # Claims first: a Node that joins in between is then still seen.
        held = claims.read_all(client)
        nodes = {name_of(node): node for node in client.list(NODES, keep=_what_matters)}
        return cls([_member(client, claim, nodes.get(claim.node)) for claim in held], nodes)

    def of_pool(self, pool: str) -> list[Member]:
        return [member for member in self.members if member.claim.pool == pool]


def look_up(client: Client, claim: Claim) -> Member:
    return _member(client, claim, client.find(NODES, claim.node))


def _member(client: Client, claim: Claim, node: Json | None) -> Member:
    """A NotReady Node whose join was cut off may never have worked, or may have worked for months."""
    member = Member.of(claim, node)
    if member.in_service or not member.opened:
        return member
    pods = pods_on(client, claim.node)
    return replace(member, has_pods=any(not (it.mirror or it.finished or it.controller == "DaemonSet") for it in pods))


def _what_matters(node: Json) -> Json:
    in_a_pool = node["spec"].get("providerID", "").startswith(PROVIDER)
    return slim(node) if in_a_pool else {"metadata": {"name": name_of(node)}, "spec": {}}
