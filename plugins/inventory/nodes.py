# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: nodes
short_description: The nodes of a Kubernetes cluster, grouped by their status
description:
  - Reads a file whose name ends in C(nodesmith.yml) or C(nodesmith.yaml). One file describes one cluster.
  - Joins static inventories that are loaded before it. A static host with a Node's name, or with C(k8s_node_name)
    set to it, gets that Node's groups and variables, and keeps its own C(ansible_host).
  - Text from the cluster is never templated.
author: The nodesmith.kube maintainers (!UNKNOWN)
extends_documentation_fragment:
  - nodesmith.kube.connection
  - ansible.builtin.constructed
  - ansible.builtin.inventory_cache
options:
  plugin:
    description: Marks the file as this plugin's.
    type: str
    required: true
    choices: [nodesmith.kube.nodes]
  label_selector:
    description: Only the nodes that match this selector, as C(kubectl -l) takes it.
    type: str
    default: ""
  hostnames:
    description:
      - The inventory's names for the nodes. By default they are the Node names.
      - Either a mapping from Node names to host names, or a list of Jinja expressions on the host variables, of which
        the first that gives a name wins.
    type: raw
    default: []
  address_types:
    description:
      - Which of the Node's addresses becomes C(ansible_host), in order of preference.
      - With an empty list it stays unset, and SSH connects to the host's name.
    type: list
    elements: str
    choices: [InternalIP, ExternalIP, InternalDNS, ExternalDNS, Hostname]
    default: [InternalIP, ExternalIP]
  group_prefix:
    description: Put before the name of each group, except for constructed ones.
    type: str
    default: ""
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

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleParserError, AnsibleUndefinedVariable
from ansible.inventory.helpers import get_group_vars
from ansible.plugins.inventory import BaseInventoryPlugin, Cacheable, Constructable
from ansible.template import Templar
from ansible.vars.plugins import get_vars_from_inventory_sources

from ..module_utils import connection, inventory_layout
from ..module_utils.client import Client
from ..module_utils.errors import Failure
from ..module_utils.nodes import read_nodes
from ..module_utils.resources import Json
from ..module_utils.schema import text
from ..module_utils.survey import FAMILIES, survey
from ..plugin_utils.controller import open_client, plain, refuse_unknown

CACHE_FORMAT = 1


class InventoryModule(BaseInventoryPlugin, Constructable, Cacheable):
    NAME = "nodesmith.kube.nodes"

    def verify_file(self, path: str) -> bool:
        return super().verify_file(path) and path.endswith(connection.INVENTORY_SUFFIXES)

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        written = self._read_config_data(path)
        try:
            aliases = [alias for spec in connection.ARGUMENT_SPEC.values() for alias in spec.get("aliases", [])]
            refuse_unknown(written, [*self.get_options(), *aliases], f"The inventory file {path}")
            options = {option: self.templar.template(self.get_option(option)) for option in connection.ARGUMENT_SPEC}
            client = open_client(connection.choose(plain(options), os.environ))
            cluster = self._cached(client, path, cache)
            self._populate(cluster["id"], cluster["records"], client.session.server)
        except Failure as failure:
            raise AnsibleParserError(str(failure)) from None
        connection.INVENTORY_CONNECTIONS[cluster["id"]] = client.connection
        connection.READ_INVENTORIES.add(Path(path).resolve())

    def _cached(self, client: Client, path: str, may_read: bool) -> Json:
        selector = self.get_option("label_selector")
        if not self.get_option("cache"):
            return _read_cluster(client, selector)
        # Ansible's key is only the file's, and would serve another cluster's nodes after a switch of context.
        fixed_groups = [family.groups for family in FAMILIES]
        subject = json.dumps([CACHE_FORMAT, client.session.identity, selector, fixed_groups])
        key = f"{self.get_cache_key(path)}_{hashlib.sha256(subject.encode()).hexdigest()[:16]}"
        cluster = self._cache.get(key) if may_read else None
        if cluster is None:
            cluster = self._cache[key] = _read_cluster(client, selector)
        return cluster

    def _populate(self, cluster: str, records: list[Json], server: str) -> None:
        existing = {name: self._existing_variables(host) for name, host in self.inventory.hosts.items()}
        hosts = self._host_names(cluster, records, existing, server)
        spellings = [group for family in FAMILIES for group in family.groups]
        spellings += [group for record in records for group in record["groups"]]
        groups = inventory_layout.group_names(
            spellings, self.get_option("group_prefix"), self.get_option("group_names")
        )
        for group in groups.values():
            self.inventory.add_group(group)
        compose, conditional, keyed, strict, address_types = map(
            self.get_option, ("compose", "groups", "keyed_groups", "strict", "address_types")
        )
        for host, record in hosts.items():
            variables = {**record["variables"], "k8s_cluster": cluster}
            address = inventory_layout.address_of(record, address_types)
            if address and not {"ansible_host", "ansible_ssh_host"} & existing.get(host, {}).keys():
                variables["ansible_host"] = address
            self.inventory.add_host(host)
            for group in record["groups"]:
                self.inventory.add_child(groups[group], host)
            for name, value in variables.items():
                self.inventory.set_variable(host, name, value)
            self._set_composite_vars(compose, variables, host, strict)
            self._add_host_to_composed_groups(conditional, variables, host, strict)
            self._add_host_to_keyed_groups(keyed, variables, host, strict)

    def _existing_variables(self, host: Any) -> Json:
        """What earlier sources, and the group_vars and host_vars beside them, say about a host."""
        groups = [self.inventory.groups["all"], *host.get_groups()]
        beside = get_vars_from_inventory_sources(self.loader, self.inventory.processed_sources, [*groups, host], "all")
        return {**get_group_vars(groups), **host.get_vars(), **beside}

    def _host_names(self, cluster: str, records: list[Json], existing: dict[str, Json], server: str) -> dict[str, Json]:
        claims = {
            host: str(Templar(self.loader, variables).template(variables["k8s_node_name"]))
            for host, variables in existing.items()
            if "k8s_node_name" in variables and variables.get("k8s_cluster", cluster) == cluster
        }
        claimed = inventory_layout.static_hosts_by_node(claims)
        hosts: dict[str, Json] = {}
        for record in records:
            node = record["name"]
            own_name = self._host_name(record)
            host = claimed.get(node, own_name)
            if (
                host != own_name
                and own_name in existing
                and own_name not in claims
                and "k8s_cluster" not in existing[own_name]
            ):
                raise Failure(inventory_layout.two_hosts_message(node, own_name, host))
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

    def _host_name(self, record: Json) -> str:
        hostnames, node = self.get_option("hostnames"), record["name"]
        if isinstance(hostnames, Mapping):
            return plain(text(hostnames.get(node, node), f"hostnames.{node}"))
        for expression in hostnames if isinstance(hostnames, list) else [hostnames]:
            try:
                if name := self._compose(expression, record["variables"]):
                    return plain(text(name, f"The host name of {node}"))
            except AnsibleUndefinedVariable:
                continue
        return node


def _read_cluster(client: Client, label_selector: str) -> Json:
    return {"id": client.cluster_id, "records": survey(client, read_nodes(client, label_selector=label_selector))}
