"""The changes that only a person may go on with. Each is put on the lock's Lease before it begins."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .. import stored
from ..api.annotations import decode
from ..api.client import Client
from ..schema import Json
from . import lock

ANNOTATION = "nodesmith.kube/held"
FORMAT = 1
ANY = "*"
MOST_HASHES = 100

Holds = Mapping[str, Sequence[str]]  # by component: the hashes of the states that it wanted, or ANY


def read(lease: Json) -> Holds:
    return (decode(lease, ANNOTATION, FORMAT) or {}).get("components", {})


def covers(holds: Holds, component: str, wanted_hash: str) -> bool:
    return not {ANY, wanted_hash}.isdisjoint(holds.get(component, ()))


def joined(holds: Holds, more: Holds) -> Holds:
    both = {name: sorted({*holds.get(name, ()), *more.get(name, ())}) for name in {*holds, *more}}
    return {name: [ANY] if ANY in found or len(found) > MOST_HASHES else found for name, found in both.items()}


def write(client: Client, held: lock.Lock, holds: Holds) -> None:
    content = stored.encode({"components": holds}, FORMAT) if holds else None
    held.write(client, {"metadata": {"annotations": {ANNOTATION: content}}})
