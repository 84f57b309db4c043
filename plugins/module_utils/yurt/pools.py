"""OpenYurt's NodePools."""

from __future__ import annotations

from collections.abc import Mapping

from ..api.client import Client
from ..api.objects import list_if_served
from ..api.resources import Resource, name_of
from ..errors import Failure, listing
from ..schema import Json

# The stored version: the others need yurt-manager's conversion webhook.
NODE_POOLS = Resource("apps.openyurt.io", "v1beta2", "nodepools", "NodePool", custom=True)


def pool_types(client: Client) -> dict[str, str]:
    return dict(list_if_served(client, NODE_POOLS, keep=lambda pool: (name_of(pool), _type_of(pool))))


def require_pool(pool: str, types: Mapping[str, str], remedy: str) -> None:
    if pool and pool not in types:
        raise Failure(f"There is no NodePool {pool}; the pools are: {listing(types) or 'none'}. {remedy}")


def refuse_cloud_pool(pool: str, types: Mapping[str, str]) -> None:
    if types.get(pool) == "Cloud":
        raise Failure(f"The NodePool {pool} has the type Cloud, whose nodes are never converted. Name an Edge pool.")


def _type_of(pool: Json) -> str:
    """The default is the webhook's, so a pool made without it has no type."""
    return (pool.get("spec") or {}).get("type") or "Edge"
