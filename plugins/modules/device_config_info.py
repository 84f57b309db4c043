#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: device_config_info
short_description: Akri's Configurations, Instances, slot holders and allocatable resources
description:
  - Reads them together, and says where they disagree. In a cluster without Akri every list is empty.
  - Given what M(nodesmith.kube.device_discovery) found, it also says which Instances are missing or stale.
extends_documentation_fragment: nodesmith.kube.connection
options:
  name:
    description: Only this Configuration and its Instances.
    type: str
  namespace:
    description: Only this namespace.
    type: str
    default: ""
  discoveries:
    description:
      - Registered results of M(nodesmith.kube.device_discovery), one for each host. Those of hosts that failed or were
        not reached are passed over.
    type: list
    elements: dict
    default: []
"""

EXAMPLES = r"""
- name: Read the devices
  nodesmith.kube.device_config_info:
  run_once: true
  register: akri

- name: Show them
  ansible.builtin.debug:
    msg: "{{ akri.table + akri.problems }}"
  run_once: true
"""

RETURN = r"""
configurations:
  description: The Configurations, with secrets hidden.
  returned: success
  type: list
  elements: dict
instances:
  description: Their Instances.
  returned: success
  type: list
  elements: dict
  contains:
    name:
      description: Its name. Pods ask for it as C(akri.sh/<name>).
      type: str
    namespace:
      description: Its namespace.
      type: str
    configuration:
      description: Its Configuration's name.
      type: str
    shared:
      description: Whether several nodes can reach the device.
      type: bool
    capacity:
      description: Its number of slots.
      type: int
    free:
      description: How many of them are free.
      type: int
    slots:
      description: Those that are held, each with C(name), C(node) and the C(resource) through which it is held.
      type: list
      elements: dict
    nodes:
      description: The nodes that have it.
      type: list
      elements: str
    allocatable:
      description: How many each of those nodes' kubelets offers.
      type: dict
    deleting:
      description: Whether it is being deleted.
      type: bool
nodes:
  description: >-
    For each node that has a device or holds a slot, whether it is C(ready), its C(allocatable) Akri resources, and
    the Instances in which it C(holds) a slot.
  returned: success
  type: dict
udev:
  description: >-
    The details of each valid udev Configuration by its name, as M(nodesmith.kube.device_discovery) takes them.
  returned: success
  type: dict
problems:
  description: Invalid Configurations, finalizers and slots of dead nodes, and devices that a kubelet does not offer.
  returned: success
  type: list
  elements: str
missing:
  description: >-
    Discovered devices for which no Instance lists the node, each with C(node), C(configuration), C(instance),
    C(devpath) and C(devnodes).
  returned: success
  type: list
  elements: dict
stale:
  description: Instances whose device, node or Configuration is gone, each with C(instance), C(node) and C(reason).
  returned: success
  type: list
  elements: dict
unchecked:
  description: Nodes that have a udev Instance and no discovery to compare it with.
  returned: success
  type: list
  elements: str
table:
  description: The Instances as a table for people, one line an entry. Its layout may change.
  returned: success
  type: list
  elements: str
"""

from ..module_utils.api.module import ApiModule, Task
from ..module_utils.devices.overview import Overview
from ..module_utils.schema import Json


def run(task: Task) -> Json:
    overview = Overview.read(task.client, task.params["name"] or "", task.params["namespace"])
    return {"changed": False, **overview.describe(), **overview.audit(task.params["discoveries"])}


MODULE = ApiModule(run, DOCUMENTATION)

if __name__ == "__main__":
    MODULE.main()
