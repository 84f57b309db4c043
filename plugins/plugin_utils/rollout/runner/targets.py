"""The hosts of a rollout, and the settings that they must agree on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ....module_utils.cluster.hosts import static_hosts_by_node
from ....module_utils.errors import Failure
from ...internals import plain
from ..plan.run import NodeRecord
from ..plan.settings import VARIABLES


def rollout_variables(variables: Mapping[str, Any]) -> dict[str, Any]:
    return plain({name: variables[name] for name in VARIABLES if name in variables})


def survey_hosts(
    hostvars: Mapping[str, Any], hosts: Sequence[str]
) -> tuple[dict[str, NodeRecord], str | None, set[str]]:
    """A record for each host's Node, the cluster that the hosts name, and all the variables that they have."""
    nodes, clusters, seen = {}, {}, set[str]()
    first = rollout_variables(hostvars[hosts[0]])
    for host in hosts:
        variables = hostvars[host]
        seen.update(variables)
        nodes[host] = str(plain(variables.get("k8s_node_name", host)))
        if "k8s_cluster" in variables:
            clusters[plain(variables["k8s_cluster"])] = host
        own = rollout_variables(variables)
        if differing := [name for name in VARIABLES if own.get(name) != first.get(name)]:
            raise Failure(
                f"{differing[0]} is {first.get(differing[0])!r} for {hosts[0]} and {own.get(differing[0])!r} for "
                f"{host}, but a rollout has one value. Set it in group_vars/all or with -e."
            )
    if len(clusters) > 1:
        raise Failure(
            f"The hosts {' and '.join(list(clusters.values())[:2])} are in different clusters. "
            "Roll out to one cluster at a time, with rollout_hosts."
        )
    records = {node: NodeRecord(node, host) for node, host in static_hosts_by_node(nodes).items()}
    return records, next(iter(clusters), None), seen
