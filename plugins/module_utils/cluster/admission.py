"""Keep a user's own play out of a rollout's way."""

from __future__ import annotations

from collections.abc import Callable

from ..api.client import Client
from ..api.errors import Forbidden
from ..api.resources import NODES
from ..errors import Failure
from . import journal, lock


def admit(client: Client, name: str, warn: Callable[[str], None]) -> None:
    """Refuse to change a node while a rollout runs, or has left it half-changed. A host that is no node passes."""
    node = client.find(NODES, name)
    if not node:
        return
    try:
        lease = lock.read(client)
    except Forbidden as refusal:
        warn(f"This play cannot tell whether a rollout is running. {refusal}")
    else:
        if lock.seconds_left(lease, client.now()):
            raise Failure(
                f"A rollout is running, so {name} was not changed. {lock.describe(lease, client.now())} "
                "Wait for it, or stop it with nodesmith.kube.stop."
            )
    # A node that a rollout gave up on waits for a repair by hand, which may be this play.
    record = journal.readable(node)
    if record and record.phase in journal.IN_PROGRESS:
        raise Failure(
            f"The change {record.change} was interrupted on {name}, and a change now would take away its rollback. "
            "Run that rollout again, or nodesmith.kube.recover."
        )
