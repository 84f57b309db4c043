"""A rollback_all that a failed change owes. It is put on the lock's Lease before it begins, and outlives its run."""

from __future__ import annotations

from .. import stored
from ..api.annotations import decode
from ..api.client import Client
from ..errors import listing
from ..schema import Json
from . import lock

ANNOTATION = "nodesmith.kube/owed"
FORMAT = 1


def owed(lease: Json) -> dict[str, list[str]]:
    """The components of each such change."""
    return (decode(lease, ANNOTATION, FORMAT) or {}).get("rollback_all", {})


def record(client: Client, held: lock.Lock, change: str, components: list[str] | None) -> None:
    """None for a debt that is paid or forgiven."""
    before = owed(lock.read(client))
    after = {one: names for one, names in {**before, change: components}.items() if names}
    if after != before:
        content = stored.encode({"rollback_all": after}, FORMAT) if after else None
        held.write(client, {"metadata": {"annotations": {ANNOTATION: content}}})


def describe(change: str, components: list[str]) -> str:
    return (
        f"The change {change} has failed and still owes its rollback_all. The next changing run with "
        f"{listing(components)} does that first, unless it has rollout_on_failure=rollback_node."
    )
