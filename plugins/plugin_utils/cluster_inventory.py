"""What the inventories share: the connection, the cache, and Ansible's constructed options."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleParserError, AnsibleUndefinedVariable

from ..module_utils.api import connection
from ..module_utils.api.client import Client
from ..module_utils.errors import Failure
from ..module_utils.schema import Json, boolean, meant, text
from ..module_utils.stored import digest
from .controller import collector_paused, open_client
from .internals import Inventory, as_text, plain

CACHE_FORMAT = 1


class ClusterInventory(Inventory):
    """A subclass reads plain records, which are cached, and makes hosts of them."""

    SUFFIXES: tuple[str, ...]

    def read_records(self, client: Client) -> list[Json]:
        raise NotImplementedError

    def cache_subject(self) -> list[Any]:
        """Besides the cluster, all that the records depend on."""
        raise NotImplementedError

    def populate(self, cluster: str, records: list[Json], server: str) -> None:
        raise NotImplementedError

    def verify_file(self, path: str) -> bool:
        return super().verify_file(path) and path.endswith(self.SUFFIXES)

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        try:
            written = self.read_options(path)
            aliases = [alias for spec in connection.ARGUMENT_SPEC.values() for alias in spec.get("aliases", [])]
            for name in (name for name in written if name not in (*self.get_options(), *aliases)):
                close = meant(str(name), [*self.get_options(), *aliases], likeness=0.6)
                remedy = f"Did you mean {close}?" if close else "Remove it."
                raise Failure(f"The inventory file {path} has the unknown option {name}. {remedy}")
            self._read_booleans(written, path)
            options = {option: self.templar.template(self.get_option(option)) for option in connection.ARGUMENT_SPEC}
            client = open_client(connection.choose(plain(options), os.environ))
            with collector_paused():
                cluster = self._cached(client, path, cache)
                self.populate(cluster["id"], cluster["records"], client.session.server)
        except Failure as failure:
            connection.INVENTORY_FAILURES[Path(path).resolve()] = str(failure)
            raise AnsibleParserError(str(failure)) from None
        connection.INVENTORY_CONNECTIONS[cluster["id"]] = client.connection
        connection.READ_INVENTORIES.add(Path(path).resolve())

    def host_name(self, record: Json) -> str:
        hostnames, name = self.get_option("hostnames"), record["name"]
        if isinstance(hostnames, Mapping):
            key = int(name) if name.isdecimal() and name not in hostnames else name  # YAML's reading of a bare 12
            return plain(text(hostnames.get(key, name), f"hostnames.{name}"))
        for expression in hostnames if isinstance(hostnames, list) else [hostnames]:
            try:
                composed = self.evaluate(expression, record["variables"])
                # An older ansible-core would evaluate a template in a host's name, however it is marked.
                if composed and "{" not in text(composed, f"The host name of {name}"):
                    return plain(text(composed, f"The host name of {name}"))
            except AnsibleUndefinedVariable:
                continue
        return name

    def add_host(self, host: str, groups: Iterable[str], variables: Json, address: str | None, existing: Json) -> None:
        """The address that an earlier source gave the host wins."""
        if address and not {"ansible_host", "ansible_ssh_host"} & existing.keys():
            variables = {**variables, "ansible_host": address}
        variables = as_text(variables)
        self.inventory.add_host(host)
        # The inventory's own methods would check each name again, and copy every nested value to note its origin.
        added = self.inventory.get_host(host)
        for group in groups:
            self.inventory.groups[group].add_host(added)
        added.vars.update(variables)
        self.construct(host, variables)

    def _read_booleans(self, written: Json, path: str) -> None:
        """Ansible takes an unknown word or a template for false, which would turn the TLS check off."""
        for name, value in written.items():
            option = "validate_certs" if name == "verify_ssl" else name
            if option in ("validate_certs", "cache", "strict") and value is not None:
                self.set_option(option, boolean(plain(self.templar.template(value)), f"{name} in {path}"))

    def _cached(self, client: Client, path: str, may_read: bool) -> Json:
        if not self.get_option("cache"):
            return self._read_cluster(client)
        # Ansible's key is only the file's, and would serve another cluster's hosts after a switch of context.
        key = f"{self.get_cache_key(path)}_{digest([CACHE_FORMAT, client.session.identity, *self.cache_subject()])}"
        cluster = self.cache.get(key) if may_read else None
        if cluster is None:
            cluster = self.cache[key] = self._read_cluster(client)
        return cluster

    def _read_cluster(self, client: Client) -> Json:
        return {"id": client.cluster_id, "records": self.read_records(client)}
