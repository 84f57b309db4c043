# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: agents
short_description: The Agents of a HyperShift management cluster, grouped by their status
description:
  - Reads a file whose name ends in C(nodesmith_agents.yml) or C(nodesmith_agents.yaml).
  - Each Agent is listed by its host name. If that is missing, unusable or not its alone, by its own name.
  - Text from the cluster is never templated. Ignition settings and debug URLs reach neither variables nor the cache.
extends_documentation_fragment:
  - nodesmith.kube.connection
  - nodesmith.kube.connection.inventory
  - ansible.builtin.constructed
  - ansible.builtin.inventory_cache
options:
  plugin:
    description: Marks the file as this plugin's.
    type: str
    required: true
    choices: [nodesmith.kube.agents]
  namespace:
    description: Only the Agents of this namespace.
    type: str
    default: ""
"""

EXAMPLES = r"""
---
# nodesmith_agents.yml
plugin: nodesmith.kube.agents
context: management
namespace: hardware
keyed_groups:
  - key: k8s_agent_labels['infraenvs.agent-install.openshift.io']
    prefix: infraenv
"""

from contextlib import suppress
from typing import Any

from ..module_utils.api import connection
from ..module_utils.api.client import Client
from ..module_utils.api.errors import MissingCrd
from ..module_utils.errors import Failure
from ..module_utils.hypershift import agents, host_names
from ..module_utils.inventory import names
from ..module_utils.schema import Json
from ..plugin_utils.cluster_inventory import ClusterInventory


class InventoryModule(ClusterInventory):
    NAME = "nodesmith.kube.agents"
    SUFFIXES = connection.AGENT_INVENTORY_SUFFIXES

    def read_records(self, client: Client) -> list[Json]:
        with suppress(MissingCrd):
            return agents.read(client, self.get_option("namespace"), self.get_option("label_selector"))
        return []

    def cache_subject(self) -> list[Any]:
        return [self.get_option("namespace"), self.get_option("label_selector")]

    def populate(self, cluster: str, records: list[Json], server: str) -> None:
        spellings = [f"agent_{state}" for state in agents.STATES]
        groups = names.group_names(spellings, self.get_option("group_prefix"), {})
        for group in groups.values():
            self.inventory.add_group(group)
        existing = self.existing_hosts()
        taken = {host: known["k8s_agent_name"] for host, known in existing.items() if "k8s_agent_name" in known}
        for agent, name in zip(records, host_names.usable(records, existing, self.inventory.groups)):
            variables = {f"k8s_agent_{key}": value for key, value in agent.items()}
            host = self.host_name({"name": name, "variables": variables})
            if taken.setdefault(host, agent["name"]) != agent["name"]:
                raise Failure(
                    f"The Agents {taken[host]} and {agent['name']} ({server}) would both be the host {host}. "
                    "Name them apart with hostnames."
                )
            known = existing.get(host, {})
            # An installed Agent may be in the inventory as a Node of its hosted cluster, and stays that cluster's.
            variables["k8s_cluster"] = known.get("k8s_cluster", cluster)
            address = next(iter(agent["addresses"]), None)
            self.add_host(host, [groups[f"agent_{agent['status']}"]], variables, address, known)
