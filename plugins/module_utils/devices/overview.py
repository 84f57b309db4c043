"""Akri's objects and the nodes' resources side by side, and where they disagree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..api.client import Client
from ..api.objects import list_if_served
from ..api.resources import NODES, is_deleted, name_of, qualified_name
from ..cluster.nodes import is_ready
from ..errors import Failure, listing
from ..schema import Json
from ..text import table
from . import specs
from .finalizers import Liveness
from .instances import CONFIGURATIONS, INSTANCES, RESOURCE_PREFIX, Deletable, Instance, Offer
from .rules import DETAIL_FIELDS


@dataclass(frozen=True)
class Overview:
    configurations: Sequence[Json]
    instances: Sequence[Instance]
    offers: Mapping[str, Offer]
    ready: Mapping[str, bool]

    @classmethod
    def read(cls, client: Client, name: str = "", namespace: str = "") -> Overview:
        configurations = list_if_served(client, CONFIGURATIONS, namespace=namespace)
        instances = list_if_served(client, INSTANCES, namespace=namespace, keep=Instance.of)
        nodes = client.list(NODES, keep=lambda node: (name_of(node), Offer.of(node), is_ready(node)))
        return cls(
            [one for one in configurations if name in ("", name_of(one))],
            [one for one in instances if name in ("", one.configuration)],
            {node: offer for node, offer, _ready in nodes},
            {node: ready for node, _offer, ready in nodes},
        )

    def describe(self) -> Json:
        return {
            "configurations": [specs.redacted(configuration) for configuration in self.configurations],
            "instances": [self._instance(instance) for instance in self.instances],
            "nodes": self._nodes(),
            "udev": dict(self._udev()),
            "problems": list(self.problems()),
            "table": self._table(),
        }

    def problems(self) -> Iterator[str]:
        liveness, names = Liveness(self.ready), Counter(map(name_of, self.configurations))
        for configuration in self.configurations:
            subject = f"Configuration {qualified_name(configuration)}"
            try:
                specs.check(configuration.get("spec", {}))
            except Failure as failure:
                yield f"{subject} is invalid: {failure}"
            if names[name_of(configuration)] > 1:
                yield f"{subject} has a namesake in another namespace, and Akri mixes them up."
            yield from _finalizer_problems(Deletable.of(CONFIGURATIONS, configuration), liveness)
        for instance in self.instances:
            yield from _finalizer_problems(instance.deletable, liveness)
            for slot in instance.held:
                if trouble := liveness.trouble(slot.node):
                    yield f"Slot {instance.namespace}/{slot.name} is held by {slot.node}, which is {trouble}."
            if instance.blanks:
                yield f"Instance {instance} has blank slots, which agents fail to claim: {listing(instance.blanks)}."
            ready = (node for node in instance.nodes if self.ready.get(node))
            if silent := [node for node in ready if not instance.works_on(node, self.offers[node])]:
                yield f"Instance {instance} is not offered on {listing(silent)}. Restart Akri's agent there."

    def audit(self, discoveries: Sequence[Json]) -> Json:
        """Compare the udev Instances with what device_discovery found on the hosts that answered."""
        discoveries = [result for result in discoveries if "devices" in result]
        asked = {one["node"]: set(one["configurations"]) for one in discoveries}
        found = {(one["node"], device["instance"]): device for one in discoveries for device in one["devices"]}
        listed = {(node, one.name) for one in self.instances for node in one.nodes if not one.deleting}
        missing = [{"node": key[0], **device} for key, device in found.items() if key not in listed]
        existing, udev = set(map(qualified_name, self.configurations)), dict(self._udev())
        stale, unchecked = [], set()
        for instance in self.instances:
            causes = {}
            if f"{instance.namespace}/{instance.configuration}" not in existing:
                causes[""] = "its Configuration is gone"
            elif not instance.nodes:
                causes[""] = "no node has it"
            if not causes:
                for node in instance.nodes:
                    if node not in self.ready:
                        causes[node] = f"the Node {node} is gone"
                    elif instance.configuration in asked.get(node, ()):
                        if (node, instance.name) not in found:
                            causes[node] = f"{node} has no such device"
                    elif instance.configuration in udev:
                        unchecked.add(node)
            stale += [{"instance": str(instance), "node": node or None, "reason": why} for node, why in causes.items()]
        return {"missing": missing, "stale": stale, "unchecked": sorted(unchecked)}

    def _udev(self) -> Iterator[tuple[str, Json]]:
        for configuration in self.configurations:
            try:
                details = specs.udev_details(configuration.get("spec", {}))
            except Failure:  # it is among the problems
                continue
            if details and not is_deleted(configuration):
                yield name_of(configuration), {key: it for key, it in details.values.items() if key in DETAIL_FIELDS}

    def _instance(self, instance: Instance) -> Json:
        return {
            "name": instance.name,
            **instance.summary(),
            "free": instance.free,
            "slots": [{"name": slot.name, "node": slot.node, "resource": slot.resource} for slot in instance.held],
            "allocatable": {node: self._allocatable(node).get(instance.resource, 0) for node in instance.nodes},
            "nodes": list(instance.nodes),
            "deleting": instance.deleting,
        }

    def _allocatable(self, node: str) -> Mapping[str, int]:
        return self.offers[node].allocatable if node in self.offers else {}

    def _nodes(self) -> Json:
        holds: dict[str, dict[str, None]] = {node: {} for instance in self.instances for node in instance.nodes}
        for instance in self.instances:
            for slot in instance.held:
                holds.setdefault(slot.node, {})[str(instance)] = None
        names = {*map(name_of, self.configurations), *(instance.name for instance in self.instances)}
        resources = {RESOURCE_PREFIX + name for name in names}
        return {
            node: {
                "ready": self.ready.get(node, False),
                "allocatable": {name: count for name, count in self._allocatable(node).items() if name in resources},
                "holds": list(instances),
            }
            for node, instances in sorted(holds.items())
        }

    def _table(self) -> list[str]:
        rows = [
            [
                instance,
                "yes" if instance.shared else "no",
                f"{instance.free}/{instance.capacity}",
                listing(slot.node for slot in instance.held),
                listing(f"{node} ({self._allocatable(node).get(instance.resource, 0)})" for node in instance.nodes),
            ]
            for instance in self.instances
        ]
        return table(["INSTANCE", "SHARED", "FREE", "HOLDERS", "NODES (ALLOCATABLE)"], rows)


def _finalizer_problems(item: Deletable, liveness: Liveness) -> Iterator[str]:
    subject = f"{item.resource.kind} {item.namespace}/{item.name}"
    blocking = liveness.blocking(item.finalizers)
    if item.deleting:
        held = (
            f"{name} (the node is {blocking[name]})" if name in blocking else name for name in item.finalizers.names
        )
        yield f"{subject} is being deleted, and waits for the finalizers {listing(held)}."
    elif dead := liveness.dead(blocking):
        yield f"{subject} has the finalizer of {listing(dead)}, whose Node is gone. That would block its deletion."
