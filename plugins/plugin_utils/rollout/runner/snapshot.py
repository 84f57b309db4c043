"""Compare an inventory that was read earlier, as AWX and the cache give it, with the cluster of now."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ....module_utils.api.client import Client
from ....module_utils.api.resources import labels_of, name_of
from ....module_utils.cluster.nodes import read_nodes
from ....module_utils.errors import listing
from ....module_utils.schema import Json
from ...internals import plain
from ..plan.run import Run

REMEDY = "update the inventory source, or pass --flush-cache"


def mark_outdated(run: Run, client: Client, hostvars: Mapping[str, Any], all_hosts: Sequence[str]) -> None:
    live = {name_of(node): node for node in read_nodes(client)}
    for node in run.nodes.values():
        if node.name in live:
            variables = hostvars[node.host]
            listed = plain({key: variables.get(key) for key in ("ansible_host", "k8s_addresses", "k8s_labels")})
            node.moved, node.relabelled = _moved(listed, live[node.name]), _relabelled(listed, live[node.name])
    if unlisted := live.keys() - run.nodes.keys() - set(all_hosts):
        unlisted -= {plain(hostvars[host].get("k8s_node_name")) for host in all_hosts}
    if unlisted:
        run.warn(f"The inventory lacks the Nodes {listing(sorted(unlisted))}. If they are new, {REMEDY}.")


def _moved(listed: Json, node: Json) -> str:
    """The old address may be another machine's by now. One that never was the Node's is the user's own business."""
    before, now = (
        {entry["address"] for entry in addresses or ()}
        for addresses in (listed["k8s_addresses"], node.get("status", {}).get("addresses"))
    )
    address = listed["ansible_host"]
    return f"its Node no longer has the address {address}; {REMEDY}" if address in before - now else ""


def _relabelled(listed: Json, node: Json) -> str:
    """Labels make groups, and groups choose the hosts and their variables."""
    before, now = listed["k8s_labels"], labels_of(node)
    differing = sorted(key for key in {*before, *now} if before.get(key) != now.get(key)) if before is not None else []
    return f"the label {listing(differing)} changed after the inventory was read; {REMEDY}" if differing else ""
