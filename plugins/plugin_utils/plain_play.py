# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A role in a user's own play works with or without access to the API server."""

from __future__ import annotations

from ..module_utils.api.client import Client
from ..module_utils.api.resources import NODES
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
