"""Akri's Instances: their names, their slots, and the nodes that offer them to pods."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from ..api.resources import Resource, is_deleted, name_of
from ..schema import Json
from .finalizers import Finalizers

CONFIGURATIONS = Resource("akri.sh", "v0", "configurations", "Configuration", custom=True)
INSTANCES = Resource("akri.sh", "v0", "instances", "Instance", custom=True)
RESOURCE_PREFIX = "akri.sh/"


def local_instance_name(configuration: str, device_id: str, node: str) -> str:
    return f"{configuration}-{hashlib.blake2b((device_id + node).encode(), digest_size=3).hexdigest()}"


@dataclass(frozen=True)
class Deletable:
    """A Configuration or an Instance, as something with finalizers."""

    resource: Resource
    name: str
    namespace: str
    finalizers: Finalizers
    deleting: bool

    @classmethod
    def of(cls, resource: Resource, obj: Json) -> Deletable:
        return cls(resource, name_of(obj), obj["metadata"]["namespace"], Finalizers.of(obj), is_deleted(obj))


@dataclass(frozen=True)
class Slot:
    """A slot that is held. The kubelet knows it as `device_id` of `resource`."""

    name: str
    node: str
    resource: str
    device_id: str


@dataclass(frozen=True)
class Offer:
    """Akri's extended resources in a Node's status."""

    capacity: Mapping[str, int]
    allocatable: Mapping[str, int]

    @classmethod
    def of(cls, node: Json) -> Offer:
        status = node.get("status", {})
        return cls(akri_counts(status.get("capacity")), akri_counts(status.get("allocatable")))


@dataclass(frozen=True)
class Instance:
    """Without brokerProperties, which may hold a device's credentials."""

    name: str
    namespace: str
    configuration: str
    shared: bool
    capacity: int
    nodes: tuple[str, ...]
    usage: Mapping[str, str]
    uid: str
    version: str
    deletable: Deletable

    @classmethod
    def of(cls, obj: Json) -> Instance:
        metadata, spec = obj["metadata"], obj["spec"]
        return cls(
            name=name_of(obj),
            namespace=metadata["namespace"],
            configuration=spec["configurationName"],
            shared=spec.get("shared", False),
            capacity=spec.get("capacity", 0),  # older releases list every slot instead
            nodes=tuple(spec.get("nodes") or ()),
            usage=spec.get("deviceUsage") or {},
            uid=metadata["uid"],
            version=metadata["resourceVersion"],
            deletable=Deletable.of(INSTANCES, obj),
        )

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def resource(self) -> str:
        return RESOURCE_PREFIX + self.name

    @cached_property
    def held(self) -> list[Slot]:
        return [self._slot(name, holder) for name, holder in sorted(self.usage.items()) if holder]

    @property
    def blanks(self) -> list[str]:
        """Free slots that still have a key. Without a capacity, the keys are all that says how many there are."""
        return sorted(name for name, holder in self.usage.items() if not holder) if self.capacity else []

    @property
    def deleting(self) -> bool:
        return self.deletable.deleting

    @property
    def free(self) -> int:
        return max(0, (self.capacity or len(self.usage)) - len(self.held))

    def summary(self) -> Json:
        return {key: getattr(self, key) for key in ("namespace", "configuration", "shared", "capacity")}

    def works_on(self, node: str, offer: Offer) -> bool:
        """Slots that others hold are unhealthy to this node's kubelet, so a busy device has none allocatable."""
        if offer.allocatable.get(self.resource):
            return True
        return bool(offer.capacity.get(self.resource)) and not self.free and node not in self.usage.values()

    def _slot(self, name: str, holder: str) -> Slot:
        parts = holder.split(":")
        if len(parts) == 3 and parts[0] == "C":
            return Slot(name, parts[2], RESOURCE_PREFIX + self.configuration, parts[1])
        return Slot(name, holder, self.resource, name)


def akri_counts(quantities: Mapping[str, str] | None) -> dict[str, int]:
    """Extended resources are whole numbers, which the server writes as 1k from a thousand on."""
    return {
        name: int(quantity.replace("k", "000").replace("M", "000000"))
        for name, quantity in (quantities or {}).items()
        if name.startswith(RESOURCE_PREFIX)
    }
