"""The inventory's network_* groups."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from ..api.client import Client
from ..api.objects import list_if_served
from ..api.resources import name_of
from ..cluster.families import Classifier, Family, Membership
from ..schema import Json
from . import dialects
from .status import STATUSES, UNMANAGED, status_of


def _read(client: Client) -> Classifier:
    configs = dialects.served(client).configs
    known = dict(list_if_served(client, configs, keep=lambda config: (name_of(config), status_of(config))))
    return partial(_classify, known)


def _classify(known: Mapping[str, str], nodes: Sequence[Json]) -> dict[str, Membership]:
    statuses = {name_of(node): known.get(name_of(node), UNMANAGED) for node in nodes}
    return {name: Membership([f"network_{it}"], {"k8s_network_status": it}) for name, it in statuses.items()}


NETWORK = Family([f"network_{status}" for status in STATUSES], _read, {"NETWORK": "k8s_network_status"})
