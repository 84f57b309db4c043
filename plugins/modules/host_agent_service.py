#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: host_agent_service
short_description: Install or remove the host agent's program, settings and unit
description:
  - Runs on the host, as root. The role C(nodesmith.kube.host_agent) calls it and also installs the libraries.
  - A change restarts the agent, which leaves its networks as they are. It first waits for a pending config to be
    confirmed or undone. If the new agent does not start, the one before comes back.
author: The nodesmith.kube maintainers (!UNKNOWN)
extends_documentation_fragment:
  - nodesmith.kube.host_agent
  - nodesmith.kube.host_agent.service
attributes:
  check_mode:
    description: Reports whether anything would change.
    support: full
  diff_mode:
    description: Shows the settings file.
    support: full
options:
  state:
    description: V(absent) first removes every network that the agent has made.
    type: str
    choices: [present, absent]
    default: present
  change:
    description: Private to the role. The rollout's change, which then stays open to be undone.
    type: dict
    default: {}
  step:
    description: Private to the role. A step of O(change), in place of O(state).
    type: str
    choices: [commit, undo]
"""

EXAMPLES = r"""
- name: Remove the agent and its networks
  nodesmith.kube.host_agent_service:
    state: absent
"""

RETURN = r"""
install_with:
  description: V(apt) or V(dnf) if libraries are missing, and otherwise empty.
  returned: success
  type: str
"""


from ..module_utils.errors import Failure
from ..module_utils.host.machine import Machine
from ..module_utils.host.module import run_module
from ..module_utils.host.system import require_supported
from ..module_utils.host_agent import client, installation, server
from ..module_utils.host_agent.host import HostAgent
from ..module_utils.schema import Json


def ensure(machine: Machine, params: Json, check_mode: bool) -> Json:
    agent = HostAgent(machine)
    package_manager, before = require_supported(machine), machine.text(server.SETTINGS)
    if params["step"]:
        return {"install_with": "", **({} if check_mode else agent.take(params["step"], params["change"]))}
    if params["state"] == "absent":
        changed = client.is_installed(machine)
        if changed and not check_mode:
            agent.take_all(params["change"], wanted=None)
        return {"changed": changed, "diff": {"before": before, "after": ""}, "install_with": ""}
    wanted = installation.Installation(machine, params)
    installation.require_ours(machine, bool(params["settings"].get("adopt")))
    status = client.status(machine)
    if not status:
        installation.check_libraries(machine)
    complete = installation.has_libraries(machine)
    changed = not complete or not wanted.is_current(status)
    if changed and not check_mode:
        if not complete:
            raise Failure(
                "The agent needs python3-grpcio, python3-protobuf and python3-pyroute2; the role installs them."
            )
        agent.await_trial()
        agent.take_all(params["change"], wanted=wanted)
    elif not check_mode:
        agent.settle()
    diff = {"before": before, "after": wanted.files[server.SETTINGS].decode()}
    return {"changed": changed, "diff": diff, "install_with": "" if complete else package_manager}


ARGUMENTS = {
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "change": {"type": "dict", "default": {}},
    "step": {"type": "str", "choices": ["commit", "undo"]},
}

if __name__ == "__main__":
    run_module(ensure, {**ARGUMENTS, **installation.ARGUMENTS})
