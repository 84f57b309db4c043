#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: device_config
short_description: Manage an Akri Configuration
description:
  - Checks what Akri's CRD lets through and its agent then fails on. That is udev rules, references to Secrets and
    ConfigMaps, and a name that another namespace has.
  - Running agents ignore an edit of C(discoveryHandler) or C(capacity), so it is refused unless O(recreate) is set.
  - Results and diffs hide the values of discovery properties, and of broker properties and variables that are named
    like secrets.
extends_documentation_fragment:
  - nodesmith.kube.connection
  - nodesmith.kube.devices
options:
  name:
    description: The Configuration's name, of at most 56 characters.
    type: str
    required: true
  namespace:
    description: Its namespace.
    type: str
    default: default
  spec:
    description:
      - Merged into the spec. Null removes a field, and a list is replaced whole.
      - C(discoveryHandler.discoveryDetails) may be a mapping or YAML text, and is replaced whole.
    type: dict
    default: {}
  state:
    description: Whether it should exist.
    type: str
    choices: [present, absent]
    default: present
  recreate:
    description:
      - Delete and create it anew if the edit would be ignored, or if it is being deleted. Its labels, annotations and
        other fields carry over. Its Instances and brokers go, and come back when the agents have found the devices.
    type: bool
    default: false
  check_references:
    description: Read the Secrets and ConfigMaps that it refers to. An account that may not gets a warning.
    type: bool
    default: true
  remove_finalizers:
    description: When deleting or recreating, remove dead nodes' finalizers from it and its Instances.
    type: bool
    default: false
  wait:
    description: With O(state=absent), wait until it is gone.
    type: bool
    default: false
  wait_timeout:
    description: Seconds for the agents to let it go, also when it is recreated.
    type: int
    default: 120
"""

EXAMPLES = r"""
- name: Offer each camera to two pods
  nodesmith.kube.device_config:
    name: camera
    spec:
      capacity: 2
      discoveryHandler:
        name: udev
        discoveryDetails:
          udevRules: ['SUBSYSTEM=="video4linux", ATTRS{idVendor}=="046d"']
    recreate: true
  run_once: true

- name: Delete it, although a node that no longer exists has its finalizer on it
  nodesmith.kube.device_config:
    name: camera
    state: absent
    remove_finalizers: true
    wait: true
  run_once: true
"""

RETURN = r"""
configuration:
  description: The Configuration, or null if there is none.
  returned: success
  type: dict
recreated:
  description: Whether it was deleted and created anew.
  returned: success
  type: bool
"""

from ..module_utils.api.module import ApiModule, Task
from ..module_utils.devices.configurations import Configuration
from ..module_utils.devices.finalizers import DEAD_NODES_ARGUMENT
from ..module_utils.devices.specs import redacted
from ..module_utils.schema import Json


def run(task: Task) -> Json:
    params = task.params
    configuration = Configuration(
        task,
        params["name"],
        params["namespace"] or "default",
        params["wait_timeout"],
        params["remove_finalizers"],
        params["dead_nodes"],
    )
    if params["state"] == "absent":
        outcome, released = configuration.remove(wait=params["wait"])
        return {**outcome.report("configuration", redacted), "changed": outcome.changed or released, "recreated": False}
    outcome, recreated = configuration.ensure(
        params["spec"], recreate=params["recreate"], check_references=params["check_references"]
    )
    return {**outcome.report("configuration", redacted), "recreated": recreated}


MODULE = ApiModule(run, DOCUMENTATION, DEAD_NODES_ARGUMENT)

if __name__ == "__main__":
    MODULE.main()
