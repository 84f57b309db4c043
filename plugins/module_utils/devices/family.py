"""The inventory's device_* groups."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ..api.objects import list_if_served
from ..api.resources import name_of
from ..cluster.families import Family, Membership
from ..schema import Json
from .instances import INSTANCES, Instance


def _membership(devices: list[Json]) -> Membership:
    return Membership(sorted({f"device_{device['configuration']}" for device in devices}), {"k8s_devices": devices})


def _classify(instances: Sequence[Instance], nodes: Sequence[Json]) -> dict[str, Membership]:
    devices: dict[str, list[Json]] = {name_of(node): [] for node in nodes}
    for instance in instances:
        for node in filter(devices.__contains__, instance.nodes):
            devices[node].append({"instance": instance.name, **instance.summary()})
    return {node: _membership(found) for node, found in devices.items()}


DEVICES = Family((), lambda client: partial(_classify, list_if_served(client, INSTANCES, keep=Instance.of)))
