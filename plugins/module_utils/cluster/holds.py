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
FINISHED_FOR = "finished for "  # and a value of rollout_hosts
MOST_HASHES = 100

Holds = Mapping[str, Sequence[str]]  # by component: the hashes of the states that it wanted, or ANY; and FINISHED_FOR


def read(lease: Json) -> Holds:
    return (decode(lease, ANNOTATION, FORMAT) or {}).get("components", {})


def covers(holds: Holds, component: str, wanted_hash: str, hosts: str) -> bool:
    found = holds.get(component, ())
    return (ANY in found or wanted_hash in found) and FINISHED_FOR + hosts not in found


def joined(holds: Holds, more: Holds) -> Holds:
    result = dict(holds)
    for name, hashes in more.items():
        found = sorted({*hashes, *(one for one in holds.get(name, ()) if not one.startswith(FINISHED_FOR))})
        result[name] = [ANY] if ANY in found or len(found) > MOST_HASHES else found
    return result


def write(client: Client, held: lock.Lock, holds: Holds) -> None:
    content = stored.encode({"components": holds}, FORMAT) if holds else None
    held.write(client, {"metadata": {"annotations": {ANNOTATION: content}}})
