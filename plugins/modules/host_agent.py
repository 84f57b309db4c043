#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: host_agent
short_description: Apply, confirm or roll back a node's network config
description:
  - Runs on the host, as root, and calls the host agent over its socket.
  - Unless an applied config is confirmed in time, the agent restores the last confirmed one by itself.
author: The nodesmith.kube maintainers (!UNKNOWN)
extends_documentation_fragment: nodesmith.kube.host_agent
attributes:
  check_mode:
    description: Asks the agent what it would change.
    support: full
  diff_mode:
    description: Lists the changes to devices and to FRR.
    support: full
options:
  state:
    description:
      - V(applied) changes devices and FRR, reads both back and starts the deadline. It replaces a pending config.
      - V(confirmed) keeps the pending config, and fails if the agent has undone it.
      - V(rolled_back) drops a pending config and goes back to O(hash), which is the confirmed config, the one
        before it, or empty for no config.
    type: str
    choices: [applied, confirmed, rolled_back]
    required: true
  hash:
    description: Your name for the config, of up to 200 characters.
    type: str
    required: true
  spec:
    description: A NodeConfig's spec, with the lists C(layer2), C(vrf) and C(routingTable). Required to apply.
    type: dict
  confirm_seconds:
    description: How long the agent waits for the confirmation once the config is applied; at most 3600.
    type: int
    default: 120
"""

EXAMPLES = r"""
- name: Try a layer-2 network
  nodesmith.kube.host_agent:
    state: applied
    hash: first
    spec:
      layer2: [{id: 100, vni: 10100, mtu: 1400}]
    settings: {underlayInterface: eth0}

- name: Close the connection, which may outlive a bad config
  ansible.builtin.meta: reset_connection

- name: Keep the network
  nodesmith.kube.host_agent:
    state: confirmed
    hash: first
"""

RETURN = r"""
changes:
  description: What was changed, a line each.
  returned: O(state=applied)
  type: list
  elements: str
invalid:
  description: Whether the config is at fault. If not, nothing was changed and it can be tried again.
  returned: failure
  type: bool
hash:
  description: The confirmed config; empty if there is none.
  returned: success
  type: str
previous_hash:
  description: The confirmed config before that one, or null.
  returned: success
  type: str
pending:
  description: The C(hash) and C(seconds_left) of the config that waits for its confirmation, or null.
  returned: success
  type: dict
restored:
  description:
    - The C(hash), C(cause) and C(reason) of the config that the agent has undone since the last apply, or null.
    - The cause is V(deadline), V(restart), V(failed) or V(request).
  returned: success
  type: dict
error:
  description: Why the confirmed config is not active, while the agent keeps trying. Otherwise empty.
  returned: success
  type: str
"""


from ..module_utils.errors import Failure
from ..module_utils.host.machine import Machine
from ..module_utils.host.module import run_module
from ..module_utils.host.system import require_supported
from ..module_utils.host.values import Invalid
from ..module_utils.host_agent import client
from ..module_utils.host_agent.config import Undone
from ..module_utils.schema import Json


def apply(machine: Machine, params: Json, check_mode: bool) -> Json:
    request = {key: params[key] for key in ("hash", "spec", "settings", "confirm_seconds")}
    reply = client.call(machine, "Plan" if check_mode else "Apply", **request)
    if check_mode:
        reply["changed"] = bool(reply["changes"]) or (reply["pending"] or reply)["hash"] != params["hash"]
    diff = {"prepared": "\n".join(reply["changes"])}
    return {**client.public(reply), "changed": reply["changed"], "changes": reply["changes"], "diff": diff}


def confirm_or_roll_back(machine: Machine, params: Json, check_mode: bool) -> Json:
    rolling_back = params["state"] == "rolled_back"
    if rolling_back and not params["hash"] and not client.is_installed(machine):
        return {**client.public(None), "changed": False}
    if check_mode:
        reply = client.call(machine, "Status")
        reply["changed"] = bool(reply["pending"]) or reply["hash"] != params["hash"]
    else:
        reply = client.call(machine, "RollBack" if rolling_back else "Confirm", hash=params["hash"])
    return {**client.public(reply), "changed": reply["changed"]}


def run(machine: Machine, params: Json, check_mode: bool) -> Json:
    try:
        require_supported(machine)
        return (apply if params["state"] == "applied" else confirm_or_roll_back)(machine, params, check_mode)
    except Failure as error:
        status = client.public(client.status(machine))
        return {"failed": True, "msg": str(error), "invalid": isinstance(error, (Invalid, Undone)), **status}


ARGUMENTS = {
    "state": {"type": "str", "choices": ["applied", "confirmed", "rolled_back"], "required": True},
    "hash": {"type": "str", "required": True},
    "spec": {"type": "dict"},
    "settings": {"type": "dict", "default": {}},
    "confirm_seconds": {"type": "int", "default": 120},
}

if __name__ == "__main__":
    run_module(run, ARGUMENTS, required_if=[("state", "applied", ["spec"])])
