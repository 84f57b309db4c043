#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: host_agent_info
short_description: Read the host agent's state, and what a network config would change
description:
  - Runs on the host, as root, also before FRR and the agent are installed.
  - With O(spec) it is the preflight, and fails if the host cannot take that config.
extends_documentation_fragment:
  - nodesmith.kube.host
  - nodesmith.kube.host_agent
  - nodesmith.kube.host_agent.service
options:
  spec:
    description: A NodeConfig's spec, with the lists C(layer2), C(vrf) and C(routingTable).
    type: dict
"""

EXAMPLES = r"""
- name: Ask why the last config was undone
  nodesmith.kube.host_agent_info:
  register: agent
"""

RETURN = r"""
installed:
  description: Whether the agent is installed.
  returned: success
  type: bool
running:
  description: Whether it answers.
  returned: success
  type: bool
current:
  description: Whether it runs this collection's code with O(settings), O(listen_tcp) and O(check_interfaces).
  returned: success
  type: bool
needed:
  description: Whether devices or FRR differ from O(spec).
  returned: success
  type: bool
changes:
  description: What O(spec) would change, a line each.
  returned: success
  type: list
  elements: str
notes:
  description: What would keep O(spec) from working as it was probably meant.
  returned: success
  type: list
  elements: str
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


from contextlib import suppress

from ..module_utils.host.machine import Machine
from ..module_utils.host.module import run_module
from ..module_utils.host.system import require_room, require_supported
from ..module_utils.host.values import Invalid
from ..module_utils.host_agent import client, installation, preflight
from ..module_utils.host_agent.config import Config
from ..module_utils.schema import Json


def plan_of(machine: Machine, config: Config, running: bool) -> Json:
    if running:
        with suppress(Invalid):  # the agent of an earlier release knows less, and is replaced before the apply
            return client.call(machine, "Plan", spec=config.spec, settings=config.settings)
    installation.check_libraries(machine)
    return preflight.plan(machine, config)


def inspect(machine: Machine, params: Json, check_mode: bool) -> Json:
    require_supported(machine)
    status, wanted = client.status(machine), installation.Installation(machine, params)
    plan: Json = {"changes": [], "warnings": []}
    if params["spec"] is not None:
        config = Config("", params["spec"], params["settings"])
        installation.require_ours(machine, config.parse().adopt)
        plan = plan_of(machine, config, running=bool(status))
    if plan["changes"]:
        require_room(machine, "/etc/frr")
    return {
        **client.public(status or installation.stored_status(machine)),
        "installed": client.is_installed(machine),
        "running": status is not None,
        "current": wanted.is_current(status),
        "needed": bool(plan["changes"]),
        "changes": plan["changes"],
        "notes": plan["warnings"] + wanted.firewall.notes(wanted.underlay),
    }


if __name__ == "__main__":
    run_module(inspect, {"spec": {"type": "dict"}, **installation.ARGUMENTS})
