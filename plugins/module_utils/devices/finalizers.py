"""Each of Akri's agents holds Configurations and Instances by a finalizer that is its node's bare name."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from ..api.client import Client
from ..api.resources import NODES, finalizers_of, name_of
from ..cluster.nodes import is_ready
from ..errors import Failure, listing
from ..schema import Json

GONE, DECLARED_DEAD, NOT_READY = "gone", "declared dead", "NotReady"
DEAD_NODES_ARGUMENT: Json = {"dead_nodes": {"type": "list", "elements": "str", "default": []}}


@dataclass(frozen=True)
class Finalizers:
    names: tuple[str, ...] = ()
    by_agents: frozenset[str] = frozenset()  # an agent wrote these, so they are nodes' even if the Node is gone

    @classmethod
    def of(cls, obj: Json) -> Finalizers:
        names = tuple(finalizers_of(obj))
        managers = {entry.get("manager") for entry in obj["metadata"].get("managedFields") or ()}
        return cls(names, frozenset(name for name in names if f"{name}-fin" in managers))


class Liveness:
    """A node is dead if its Node is gone, or on the user's word. A NotReady one may still run its pods."""

    def __init__(self, ready: Mapping[str, bool], declared: Collection[str] = ()) -> None:
        self._ready, self.declared = ready, {name.strip() for name in declared} - {""}
        if alive := [name for name in sorted(self.declared) if ready.get(name)]:
            raise Failure(
                f"dead_nodes has {listing(alive)}, which is Ready. Nothing was changed. Take it off the list."
            )

    @classmethod
    def read(cls, client: Client, declared: Collection[str] = ()) -> Liveness:
        """Read it after Akri's objects, so that a node which has just joined is not taken for gone."""
        return cls(dict(client.list(NODES, keep=lambda node: (name_of(node), is_ready(node)))), declared)

    def trouble(self, node: str) -> str:
        if node not in self._ready:
            return GONE
        if node in self.declared:
            return DECLARED_DEAD
        return "" if self._ready[node] else NOT_READY

    def dead(self, nodes: Iterable[str]) -> list[str]:
        return [node for node in nodes if self.trouble(node) in (GONE, DECLARED_DEAD)]

    def blocking(self, finalizers: Finalizers) -> dict[str, str]:
        """Return the nodes that cannot lift their finalizer, and why. Other controllers' finalizers do not count."""
        nodes = (
            it for it in finalizers.names if it in finalizers.by_agents or it in self._ready or it in self.declared
        )
        troubles = {node: self.trouble(node) for node in nodes}
        return {node: trouble for node, trouble in troubles.items() if trouble}
