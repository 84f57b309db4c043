"""Which cluster a task talks to: by its own arguments, else as the inventory did, else by the environment."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from ..errors import Failure
from ..schema import boolean

ARGUMENT_SPEC: dict[str, dict[str, Any]] = {
    "kubeconfig": {"type": "raw"},
    "context": {"type": "str"},
    "host": {"type": "str"},
    "api_key": {"type": "str", "no_log": True},
    "ca_cert": {"type": "path", "aliases": ["ssl_ca_cert"]},
    "client_cert": {"type": "path", "aliases": ["cert_file"]},
    "client_key": {"type": "path", "aliases": ["key_file"], "no_log": False},
    "validate_certs": {"type": "bool", "aliases": ["verify_ssl"]},
    "proxy": {"type": "str"},
    "no_proxy": {"type": "str"},
}


@dataclass(frozen=True)
class Connection:
    kubeconfig: Any = field(default=None, repr=False)  # paths, or the content as a mapping
    context: str | None = None
    host: str | None = None
    api_key: str | None = field(default=None, repr=False)
    ca_cert: str | None = None
    client_cert: str | None = None
    client_key: str | None = None
    validate_certs: bool | None = None
    proxy: str | None = field(default=None, repr=False)
    no_proxy: str | None = None


# Filled by the inventory and inherited by Ansible's forked workers, so no token passes through host variables.
INVENTORY_CONNECTIONS: dict[str, Connection] = {}
INVENTORY_SUFFIXES = ("nodesmith.yml", "nodesmith.yaml")
AGENT_INVENTORY_SUFFIXES = ("nodesmith_agents.yml", "nodesmith_agents.yaml")
READ_INVENTORIES: set[Path] = set()
INVENTORY_FAILURES: dict[Path, str] = {}  # Ansible only warns of these, among other plugins' complaints
READ_LIVE: set[str] = set()  # the clusters whose nodes came from neither a cache nor an export


def choose(arguments: Mapping[str, Any], environ: Mapping[str, str], inherited: Connection | None = None) -> Connection:
    own = {option: arguments[option] for option in ARGUMENT_SPEC if arguments.get(option) not in (None, "")}
    if inherited and not names_a_cluster(own):
        return replace(inherited, **own)
    ambient = _from_environment(environ)
    if ambient.host and names_a_cluster(own) and "host" not in own:
        # The environment's server and credential belong to another cluster than the kubeconfig that was asked for.
        ambient = Connection(kubeconfig=ambient.kubeconfig, proxy=ambient.proxy, no_proxy=ambient.no_proxy)
    return Connection(**{**asdict(ambient), **own})


def names_a_cluster(arguments: Mapping[str, Any]) -> bool:
    return any(arguments.get(option) for option in ("kubeconfig", "context", "host"))


def refuse_unread_inventories(sources: Iterable[str]) -> None:
    """Ansible only warns of a source that fails. Its hosts may be static too, and the environment another cluster."""
    for source in map(Path, sources):
        # Not Path.is_dir, which raises for a long list of hosts.
        for file in source.rglob("*") if os.path.isdir(source) else [source]:
            within = file.relative_to(source).parts
            ignored = any(part.startswith(".") or part in ("group_vars", "host_vars") for part in within)
            ours = file.name.endswith(INVENTORY_SUFFIXES + AGENT_INVENTORY_SUFFIXES)
            if ours and not ignored and file.resolve() not in READ_INVENTORIES:
                cause = INVENTORY_FAILURES.get(file.resolve(), "see the warnings above.")
                raise Failure(f"No node was found in {file}, which could not be read: {cause}")


def of_inventory(cluster: str | None) -> Connection | None:
    """The connection by which the inventory read this host's cluster, or its only cluster."""
    if cluster in INVENTORY_CONNECTIONS:
        return INVENTORY_CONNECTIONS[cluster]
    if len(INVENTORY_CONNECTIONS) > 1:
        raise Failure(
            f"The inventory holds {len(INVENTORY_CONNECTIONS)} clusters and this host belongs to none of them. "
            "Give the task a kubeconfig or a context."
        )
    return next(iter(INVENTORY_CONNECTIONS.values()), None)


def _from_environment(environ: Mapping[str, str]) -> Connection:
    found: dict[str, Any] = {}
    for option, spec in ARGUMENT_SPEC.items():
        for variable in (f"K8S_AUTH_{name.upper()}" for name in (*spec.get("aliases", ()), option)):
            if value := environ.get(variable):
                found[option] = boolean(value, variable) if spec["type"] == "bool" else value
    return Connection(**found)
