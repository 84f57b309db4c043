#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: agent_info
short_description: Agents of the HyperShift Agent platform, and why each cannot be claimed
description:
  - Reads the management cluster. Ignition settings and debug URLs are never returned.
extends_documentation_fragment:
  - nodesmith.kube.connection
  - nodesmith.kube.agent_search
options:
  selector:
    description:
      - A NodePool's selector, with C(matchLabels) and C(matchExpressions). It leaves no Agent out, but adds to the
        reasons of those that do not match.
    type: dict
    default: {}
"""

EXAMPLES = r"""
- name: Ask why the pool finds no hosts
  nodesmith.kube.agent_info:
    namespace: hardware
    selector:
      matchLabels:
        example.com/site: north
  register: found
"""

RETURN = r"""
agents:
  description: The Agents.
  returned: success
  type: list
  elements: dict
  contains:
    name:
      description: The object's name, a UUID.
      type: str
    namespace:
      description: Its namespace.
      type: str
    hostname:
      description: The name that it was given, or else the one that it reports, or null.
      type: str
    status:
      description: Its inventory group, less C(agent_).
      type: str
    approved:
      description: Whether it is approved.
      type: bool
    labels:
      description: Its labels.
      type: dict
    cluster_deployment:
      description: What it is bound to, as namespace/name, or null.
      type: str
    addresses:
      description: The IP addresses of its interfaces that have a carrier, IPv4 first.
      type: list
      elements: str
    mac_addresses:
      description: Those of all its interfaces.
      type: list
      elements: str
    hardware:
      description: Its C(cpu), C(memory), C(disks), C(gpus) and C(systemVendor), as far as it reports them.
      type: dict
    matches:
      description: Whether its labels match O(selector).
      type: bool
    claimable:
      description: Whether a pool with that selector can claim it now.
      type: bool
    reasons:
      description: Every reason why not.
      type: list
      elements: str
table:
  description: The same as a table for people, one line an entry. Its layout may change.
  returned: success
  type: list
  elements: str
"""

from contextlib import suppress

from ..module_utils.api import selectors
from ..module_utils.api.errors import MissingCrd
from ..module_utils.api.labels import Selector
from ..module_utils.api.module import ApiModule, Task
from ..module_utils.hypershift import agents, editing
from ..module_utils.schema import Json
from ..module_utils.text import table


def run(task: Task) -> Json:
    params, found = task.params, []
    selector = Selector(selectors.canonical(params["selector"] or {}, "selector"), "selector")
    if params["name"] is not None:
        found = editing.find(task.client, params["name"], params["namespace"])
    else:
        with suppress(MissingCrd):
            found = agents.read(task.client, params["namespace"], params["label_selector"] or "")
    judged = [agents.judged(agent, selector) for agent in found]
    rows = [[it["namespace"], it["name"], it["hostname"], it["status"], "; ".join(it["reasons"])] for it in judged]
    return {
        "changed": False,
        "agents": judged,
        "table": table(["NAMESPACE", "AGENT", "HOST", "STATUS", "WHY NOT"], rows),
    }


MODULE = ApiModule(run, DOCUMENTATION, editing.SEARCH_ARGUMENTS, mutually_exclusive=[("name", "label_selector")])

if __name__ == "__main__":
    MODULE.main()
