"""A Node has one host in an inventory."""

from __future__ import annotations

from collections.abc import Mapping

from ..errors import Failure


def static_hosts_by_node(claims: Mapping[str, str]) -> dict[str, str]:
    """From each static host's k8s_node_name to the host of each Node."""
    hosts: dict[str, str] = {}
    for host, node in claims.items():
        if hosts.setdefault(node, host) != host:
            raise Failure(two_hosts_message(node, hosts[node], host))
    return hosts


def two_hosts_message(node: str, first: str, second: str) -> str:
    return (
        f"The hosts {first} and {second} both stand for the Node {node}. Keep one. To join a static host with its "
        "Node, load the static inventory before nodesmith.yml, or map the Node to it with the hostnames option."
    )
