"""A role's questions to the cluster in a user's own play."""

from __future__ import annotations

import secrets

from ..module_utils.cluster.admission import admit
from ..module_utils.schema import Json
from ..plugin_utils import plain_play
from ..plugin_utils.controller import display
from ..plugin_utils.internals import Action


class ActionModule(Action, connects=False):
    def act(self) -> Json:
        client = plain_play.client_if_any(self.variables, "it writes no status and does not see a rollout's lock")
        if client and self.args["step"] == "admit" and not self.check_mode:
            admit(client, self.args["node"], display.warning)
        return {"changed": False, "in_cluster": bool(client), "change": f"plain-{secrets.token_hex(4)}"}
