#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: kata_config_info
short_description: Read the KataConfig and each node's Kata state
description:
  - Gives the same states as the inventory's C(kata_) groups. A cluster without the CRD has no KataConfig.
extends_documentation_fragment: nodesmith.kube.connection
options:
  name:
    description: Limits RV(kata_configs) to the one with this name.
    type: str
"""

EXAMPLES = r"""
- name: Read the states
  nodesmith.kube.kata_config_info:
  register: kata

- name: Name the nodes that failed
  ansible.builtin.debug:
    var: kata.nodes.failed_to_install
"""

RETURN = r"""
kata_configs:
  description: The KataConfig objects.
  returned: success
  type: list
  elements: dict
nodes:
  description: The names of the nodes in each of the eight states, and in C(unknown). Every state is a key.
  returned: success
  type: dict
  sample: {installed: [worker-1], waiting_to_install: [worker-2], not_installed: []}
versions:
  description: The Kata version of each node on which the collection has installed it.
  returned: success
  type: dict
target_version:
  description: The version that the latest rollout aimed at, or an empty string.
  returned: success
  type: str
operator:
  description: Whether OpenShift's operator owns the KataConfig.
  returned: success
  type: bool
"""

from ..module_utils.api.module import ApiModule, Task
from ..module_utils.api.objects import list_if_served, presentable
from ..module_utils.api.resources import name_of
from ..module_utils.cluster.nodes import read_nodes
from ..module_utils.errors import Failure
from ..module_utils.kata import kataconfig, records, states
from ..module_utils.kata.family import states_of, version_of
from ..module_utils.schema import Json


def run(task: Task) -> Json:
    configs, nodes = list_if_served(task.client, kataconfig.KATA_CONFIGS), read_nodes(task.client)
    name = task.params["name"] or ""
    result = {
        "changed": False,
        "kata_configs": [presentable(config) for config in configs if name in ("", name_of(config))],
        "nodes": states.grouped(states_of(configs, nodes)),
        "versions": {name_of(node): version for node in nodes if (version := version_of(node))},
        "target_version": "",
        "operator": False,
    }
    try:
        if config := kataconfig.only(configs):
            result.update(
                target_version=records.recorded_target(config).version, operator=states.by_operator(config, nodes)
            )
            kataconfig.selected(config, nodes)
    except Failure as failure:  # the reason why the nodes are unknown
        task.warn(str(failure))
    return result


MODULE = ApiModule(run, DOCUMENTATION)

if __name__ == "__main__":
    MODULE.main()
