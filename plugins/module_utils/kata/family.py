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
    return records.installed_if_readable(node).get("version", "")


def _classify(configs: Sequence[Json], nodes: Sequence[Json]) -> dict[str, Membership]:
    states, versions = states_of(configs, nodes), {name_of(node): version_of(node) for node in nodes}
    return {
        name: Membership([f"kata_{state}"], {"k8s_kata_status": state, "k8s_kata_version": versions[name]})
        for name, state in states.items()
    }


KATA = Family(
    [f"kata_{state}" for state in STATES],
    lambda client: partial(_classify, list_if_served(client, KATA_CONFIGS)),
    {"KATA": "k8s_kata_status", "KATA VERSION": "k8s_kata_version"},
)
