"""Akri's devices, as a rollout sees them."""

from __future__ import annotations

from collections.abc import Collection

from ..api.client import Client
from ..api.errors import MissingCrd
from ..api.resources import NODES, name_of
from ..cluster.supplies import Supplier, Supply
from ..errors import listing
from . import agent_pods
from .instances import INSTANCES, Instance, Offer


def _read(client: Client, only: Collection[str] | None) -> list[Supply] | None:
    try:
        instances = [one for one in client.list(INSTANCES, keep=Instance.of) if not one.deleting]
    except MissingCrd:
        return None
    names = {node for instance in instances for node in instance.nodes if only is None or node in only}
    found = client.find_many(
        NODES, names, keep=lambda node: {"metadata": {"name": name_of(node)}, "offer": Offer.of(node)}
    )
    return [
        Supply(
            str(instance),
            frozenset(instance.nodes),
            frozenset(it for it in instance.nodes if it in found and instance.works_on(it, found[it]["offer"])),
        )
        for instance in instances
    ]


def _revive(client: Client, node: str) -> str:
    if pods := agent_pods.restart(client, node):
        return f"Akri's agent does not notice a kubelet's restart, so its pod {listing(pods)} was restarted."
    return f"Akri's agent needs a restart after the kubelet's, but no DaemonSet pod there has {agent_pods.SELECTOR}."


AKRI = Supplier(_read, _revive)
