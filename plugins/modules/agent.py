#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: agent
short_description: Approve, name and label Agents of the HyperShift Agent platform
description:
  - Makes all changes to an Agent in one write. A NodePool can claim an approved one, which B(erases its disk).
  - An Agent that is claimed or installed can be neither renamed nor unapproved.
extends_documentation_fragment:
  - nodesmith.kube.connection
  - nodesmith.kube.agent_search
options:
  approved:
    description: Whether pools may claim it. V(false) holds a faulty host back.
    type: bool
  hostname:
    description: Its host name, and so its Node's name. Only for one Agent, and unique in its namespace.
    type: str
  labels:
    description: Labels of the Agent, for a NodePool's selector. A null value removes the key.
    type: dict
    default: {}
"""

EXAMPLES = r"""
- name: Name, label and approve the machine with this network card
  nodesmith.kube.agent:
    name: "52:54:00:12:34:56"
    namespace: hardware
    hostname: edge-1
    labels:
      example.com/site: north
    approved: true
"""

RETURN = r"""
agents:
  description: The Agents afterwards, as M(nodesmith.kube.agent_info) describes them.
  returned: success
  type: list
  elements: dict
"""

from ..module_utils.api.labels import label_changes
from ..module_utils.api.module import ApiModule, Task
from ..module_utils.errors import Failure
from ..module_utils.hypershift import agents, editing
from ..module_utils.schema import Json


def run(task: Task) -> Json:
    params = task.params
    edit = editing.Edit(params["approved"], params["hostname"], label_changes(params["labels"]))
    edit.check()
    if params["name"] is not None:
        return editing.apply(task, editing.find(task.client, params["name"], params["namespace"]), edit)
    if not (selector := (params["label_selector"] or "").strip()):
        raise Failure("label_selector is empty. For every Agent, select infraenvs.agent-install.openshift.io.")
    if not (chosen := agents.read(task.client, params["namespace"], selector)):
        task.warn(f"No Agent matches the selector {selector}.")
    return editing.apply(task, chosen, edit)


MODULE = ApiModule(
    run,
    DOCUMENTATION,
    editing.SEARCH_ARGUMENTS,
    mutually_exclusive=[("name", "label_selector")],
    required_one_of=[("name", "label_selector")],
)

if __name__ == "__main__":
    MODULE.main()
