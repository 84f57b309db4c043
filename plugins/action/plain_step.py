"""A role's questions to the cluster in a user's own play."""

from __future__ import annotations

from ..module_utils.schema import Json
from ..plugin_utils import plain_play
from ..plugin_utils.internals import Action


class ActionModule(Action, connects=False):
    def act(self) -> Json:
        client = plain_play.client_if_any(self.variables, "it writes no status and does not see a rollout's lock")
        if client and self.args["step"] == "admit" and not self.check_mode:
            plain_play.admit(client, self.args["node"])
        return {"changed": False, "in_cluster": bool(client)}
