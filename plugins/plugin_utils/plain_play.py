# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a role in a user's own play does in place of the rollout: find the cluster, and keep out of a rollout's way."""

from __future__ import annotations

from ..module_utils.api.client import Client
from ..module_utils.api.errors import Forbidden
from ..module_utils.api.resources import NODES
from ..module_utils.cluster import journal, lock
from ..module_utils.errors import Failure
from ..module_utils.schema import Json
from .controller import display, task_client


def client_if_any(variables: Json, otherwise: str) -> Client | None:
    """`otherwise` says what the role does without one."""
    try:
        client = task_client({}, variables.get("k8s_cluster"))
        client.first(NODES)
    except Failure as failure:
        display.warning(f"This play has no access to the API server, so {otherwise}. {failure}")
        return None
    return client


def admit(client: Client, name: str) -> None:
    """A host that is no node is no rollout's business."""
    if not (node := client.find(NODES, name)):
        return
    try:
        lease = lock.read(client)
    except Forbidden as refusal:
        display.warning(f"This play cannot tell whether a rollout is running. {refusal}")
    else:
        if lock.seconds_left(lease, client.now()):
            raise Failure(
                f"A rollout is running, so {name} was not changed. {lock.describe(lease, client.now())} "
                "Wait for it, or stop it with nodesmith.kube.stop."
            )
    # A node that a rollout gave up on waits for a repair by hand, which may be this play.
    if (record := journal.readable(node)) and record.phase in journal.IN_PROGRESS:
        raise Failure(
            f"The change {record.change} was interrupted on {name}, and a change now would take away its rollback. "
            "Run that rollout again, or nodesmith.kube.recover."
        )
