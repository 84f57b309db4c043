# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: nodes
short_description: The nodes of a Kubernetes cluster, grouped by their status
description:
  - Reads a file whose name ends in C(nodesmith.yml) or C(nodesmith.yaml). One file describes one cluster.
  - Each Node is listed by its name, unless O(hostnames) gives another.
  - Joins static inventories that are loaded before it. A static host with a Node's name, or with C(k8s_node_name)
    set to it, gets that Node's groups and variables, and keeps its own C(ansible_host).
  - Text from the cluster is never templated.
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
    choices: [nodesmith.kube.nodes]
  address_types:
    description:
      - Which of the Node's addresses becomes C(ansible_host), in order of preference.
      - With an empty list it stays unset, and SSH connects to the host's name.
    type: list
    elements: str
    choices: [InternalIP, ExternalIP, InternalDNS, ExternalDNS, Hostname]
    default: [InternalIP, ExternalIP]
  group_names:
    description: Other names for groups, by their spelling in the cluster, for when two would get the same name.
    type: dict
    default: {}
"""

EXAMPLES = r"""
---
# nodesmith.yml: the current kubectl context
plugin: nodesmith.kube.nodes

---
# east.nodesmith.yml: one of several clusters
plugin: nodesmith.kube.nodes
context: east
group_prefix: east_
hostnames:
  - "'east-' ~ k8s_node_name"
keyed_groups:
  - key: k8s_labels['example.com/rack']
    prefix: rack
cache: true
cache_plugin: ansible.builtin.jsonfile
cache_connection: ~/.cache/ansible-inventory
"""

from functools import partial
from typing import Any

from ansible.template import Templar

from ..module_utils.api import connection
from ..module_utils.api.client import Client
from ..module_utils.cluster.hosts import static_hosts_by_node, two_hosts_message
from ..module_utils.cluster.nodes import read_nodes
from ..module_utils.errors import Failure
from ..module_utils.inventory import names
from ..module_utils.inventory.survey import FAMILIES, survey
from ..module_utils.schema import Json
from ..plugin_utils.cluster_inventory import ClusterInventory
from ..plugin_utils.internals import plain


class InventoryModule(ClusterInventory):
    NAME = "nodesmith.kube.nodes"
    SUFFIXES = connection.INVENTORY_SUFFIXES

    def read_records(self, client: Client) -> list[Json]:
        connection.READ_LIVE.add(client.cluster_id)
        return survey(client, partial(read_nodes, label_selector=self.get_option("label_selector")))

    def cache_subject(self) -> list[Any]:
        return [self.get_option("label_selector"), [family.groups for family in FAMILIES]]

    def populate(self, cluster: str, records: list[Json], server: str) -> None:
        existing = self.existing_hosts()
        hosts = self._host_names(cluster, records, existing, server)
        spellings = [group for family in FAMILIES for group in family.groups]
        spellings += [group for record in records for group in record["groups"]]
        groups = names.group_names(spellings, self.get_option("group_prefix"), self.get_option("group_names"))
        for group in groups.values():
            self.inventory.add_group(group)
        address_types = self.get_option("address_types")
        # Fresh copies lie together in memory. Ansible touches every name after each fork, and pays for each page.
        for host, record in zip(plain(list(hosts)), hosts.values()):
            self.add_host(
                host,
                [groups[group] for group in record["groups"]],
                {**record["variables"], "k8s_cluster": cluster, "k8s_addresses": record["addresses"]},
                names.address_of(record, address_types),
                existing.get(host, {}),
            )

    def _host_names(self, cluster: str, records: list[Json], existing: dict[str, Json], server: str) -> dict[str, Json]:
        claims = {
            host: str(Templar(self.loader, variables).template(variables["k8s_node_name"]))
            for host, variables in existing.items()
            if "k8s_node_name" in variables and variables.get("k8s_cluster", cluster) == cluster
        }
        claimed = static_hosts_by_node(claims)
        hosts: dict[str, Json] = {}
        for record in records:
            node = record["name"]
            own_name = self.host_name(record)
            host = claimed.get(node, own_name)
            if (
                host != own_name
                and own_name in existing
                and own_name not in claims
                and "k8s_cluster" not in existing[own_name]
            ):
                raise Failure(two_hosts_message(node, own_name, host))
            other_cluster = existing.get(host, {}).get("k8s_cluster", cluster)
            if other_cluster != cluster:
                raise Failure(
                    f"The clusters {other_cluster} and {cluster} ({server}) both have a host {host}. "
                    "Name them apart in one of the files, such as: hostnames: [\"'east-' ~ k8s_node_name\"]"
                )
            other_node = hosts[host]["name"] if host in hosts else claims.get(host, node)
            if other_node != node:
                raise Failure(f"The Nodes {other_node} and {node} would both be the host {host}. Correct hostnames.")
            hosts[host] = record
        return hosts
