"""The inventory's kata groups."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ..api.objects import list_if_served
from ..api.resources import name_of
from ..cluster.families import Family, Membership
from ..errors import Failure
from ..schema import Json
from . import records
from .kataconfig import KATA_CONFIGS, only
from .states import STATES, UNKNOWN, cluster_states


def states_of(configs: Sequence[Json], nodes: Sequence[Json]) -> dict[str, str]:
    """Two KataConfigs or a bad selector must not take the whole inventory down; the rollout explains them."""
    try:
        return cluster_states(only(configs), nodes)
    except Failure:
        return dict.fromkeys(map(name_of, nodes), UNKNOWN)


def version_of(node: Json) -> str:
    try:
        return records.installed(node).get("version", "")
    except Failure:
        return ""


def _classify(configs: Sequence[Json], nodes: Sequence[Json]) -> dict[str, Membership]:
    states = states_of(configs, nodes)
    return {
        name: Membership(
            [f"kata_{states[name]}"], {"k8s_kata_status": states[name], "k8s_kata_version": version_of(node)}
        )
        for name, node in zip(map(name_of, nodes), nodes)
    }


KATA = Family(
    [f"kata_{state}" for state in STATES],
    lambda client: partial(_classify, list_if_served(client, KATA_CONFIGS)),
    {"KATA": "k8s_kata_status", "KATA VERSION": "k8s_kata_version"},
)
