#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: device_discovery
short_description: Which of a host's devices udev rules match, and the Instances that Akri would make
description:
  - Runs on the host, through its libudev, and reads rules as Akri does. It needs neither Akri nor a cluster.
extends_documentation_fragment: nodesmith.kube.host
options:
  node:
    description: The host's Node name, which goes into the names of its Instances.
    type: str
    required: true
  configurations:
    description:
      - For each Configuration's name, its C(discoveryDetails) as a mapping with C(udevRules) and C(groupRecursive).
      - M(nodesmith.kube.device_config_info) returns those of the cluster in this form.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Try a rule
  nodesmith.kube.device_discovery:
    node: "{{ k8s_node_name }}"
    configurations:
      serial:
        udevRules: ['SUBSYSTEM=="tty", SUBSYSTEMS=="usb"']
  register: found

- name: Label the node with the number of devices
  nodesmith.kube.node_label:
    name: "{{ k8s_node_name }}"
    labels: "{{ found.labels }}"
"""

RETURN = r"""
node:
  description: The Node's name.
  returned: success
  type: str
configurations:
  description: The names of the Configurations that were tried.
  returned: success
  type: list
  elements: str
devices:
  description: What they match.
  returned: success
  type: list
  elements: dict
  contains:
    configuration:
      description: The Configuration's name.
      type: str
    instance:
      description: The name that its Instance would have.
      type: str
    devpath:
      description: Its path under C(/sys).
      type: str
    devnodes:
      description: The files under C(/dev) that a pod would get.
      type: list
      elements: str
labels:
  description: >-
    For M(nodesmith.kube.node_label). C(device.nodesmith.kube/<configuration>) is the number of devices, or null for
    none.
  returned: success
  type: dict
"""

from ansible.module_utils.common.warnings import warn

from ..module_utils.devices.discovery import LABEL_PREFIX, discover
from ..module_utils.devices.libudev import Udev
from ..module_utils.devices.rules import Details
from ..module_utils.host.machine import Machine
from ..module_utils.host.module import run_module
from ..module_utils.schema import Json


def run(machine: Machine, params: Json, check_mode: bool) -> Json:
    wanted = {name: Details.read(given, f"configurations.{name}") for name, given in params["configurations"].items()}
    udev = Udev()
    found = {name: discover(udev, name, details, params["node"]) for name, details in wanted.items()}
    for warning in (warning for details in wanted.values() for warning in details.warnings):
        warn(warning)
    return {
        "node": params["node"],
        "configurations": list(found),
        "devices": [device for devices in found.values() for device in devices],
        "labels": {LABEL_PREFIX + name: str(len(devices)) if devices else None for name, devices in found.items()},
    }


if __name__ == "__main__":
    run_module(run, {"node": {"type": "str", "required": True}, "configurations": {"type": "dict", "required": True}})
