"""The inventory's yurt_* and pool_* groups."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from ..api.client import Client
from ..api.resources import name_of
from ..cluster.families import Family, Membership
from ..schema import Json
from .pools import pool_types
from .states import STATES, pool_of, state_of


def _membership(node: Json, types: Mapping[str, str]) -> Membership:
    state, pool = state_of(node, types), pool_of(node)
    return Membership([f"yurt_{state}", *([f"pool_{pool}"] if pool else [])], {"k8s_yurt_status": state})


def _classify(client: Client, nodes: Sequence[Json]) -> dict[str, Membership]:
    types = pool_types(client) if any(map(pool_of, nodes)) else {}
    return {name_of(node): _membership(node, types) for node in nodes}


YURT = Family(
    [f"yurt_{state}" for state in STATES], lambda client: partial(_classify, client), {"YURT": "k8s_yurt_status"}
)
