"""The check `identity`, for a task that contacts a Node's host outside a rollout."""

from __future__ import annotations

from ..module_utils.api.client import Client
from ..module_utils.cluster import identity
from ..module_utils.cluster.identity import Identity
from ..module_utils.errors import Failure
from .internals import Action, plain
from .rollout.plan.settings import read_settings

SKIPPED = "rollout_skip_checks"


def objection(action: Action, client: Client, node: str, *, recovering: bool = False) -> str:
    """Why the task's host is not proved to be this Node's machine."""
    given = {SKIPPED: action.resolve(SKIPPED)} if SKIPPED in action.variables else {}
    if identity.CHECK in read_settings(given).skip_checks:
        return ""
    answer = action.probe(identity.COMMAND)
    if answer.get("failed"):
        raise Failure(f"Ansible cannot run a module on the host of {node}: {answer.get('msg')}")
    return identity.objection(client, node, Identity.of_host(answer["stdout"]), recovering=recovering)


def require(action: Action, client: Client, node: str) -> None:
    if cause := objection(action, client, node):
        raise Failure(identity.refusal(node, plain(action.variables["inventory_hostname"]), cause))
