#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: device_allocation_info
short_description: The devices that a host's kubelet has given to pods
description:
  - Runs on the host, as root, and asks the kubelet's pod-resources socket. It covers every device plugin.
extends_documentation_fragment: nodesmith.kube.host
options:
  socket:
    description: The kubelet's pod-resources socket. It moves only with the kubelet's C(--root-dir).
    type: path
    default: /var/lib/kubelet/pod-resources/kubelet.sock
"""

EXAMPLES = r"""
- name: Ask the kubelet
  nodesmith.kube.device_allocation_info:
  become: true
  register: kubelet
"""

RETURN = r"""
allocations:
  description: Each with C(pod) as namespace/name, C(container), C(resource) and C(device_id).
  returned: success
  type: list
  elements: dict
"""

from ..module_utils.devices import pod_resources
from ..module_utils.host.machine import Machine
from ..module_utils.host.module import run_module
from ..module_utils.schema import Json


def run(machine: Machine, params: Json, check_mode: bool) -> Json:
    return {"allocations": pod_resources.allocations(params["socket"])}


if __name__ == "__main__":
    run_module(run, {"socket": {"type": "path", "default": pod_resources.SOCKET}})
