"""What the inventory and the action plugins share inside Ansible's controller process."""

from __future__ import annotations

import gc
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ansible.utils.display import Display

from ..module_utils.api import connection
from ..module_utils.api.client import Client
from ..module_utils.errors import Failure, listing
from ..module_utils.text import one_line
from . import internals
from .store import Store

display = Display()


def open_client(chosen: connection.Connection) -> Client:
    client = Client(chosen)
    if not client.session.verifies:
        display.warning(
            f"The certificate of {client.session.server} is not verified. "
            "In AWX this happens whenever the credential has no certificate authority."
        )
    return client


def task_client(arguments: Mapping[str, Any], cluster: str | None) -> Client:
    """The client of a task that runs for a host of this cluster, if it has one."""
    inherited = None
    if not connection.names_a_cluster(arguments):
        if cluster not in connection.INVENTORY_CONNECTIONS:
            connection.refuse_unread_inventories(internals.inventory_sources())
        inherited = connection.of_inventory(cluster)
    return open_client(connection.choose(arguments, os.environ, inherited))


def client_of_hosts(clusters: Collection[str]) -> Client:
    """`clusters` are the hosts' values of k8s_cluster. A static host may have none."""
    client = task_client({}, min(clusters) if len(clusters) == 1 else None)
    if clusters and client.cluster_id not in clusters:
        raise Failure(
            f"The inventory's hosts are in the cluster {listing(sorted(clusters))} (k8s_cluster), but the credential "
            f"leads to {client.cluster_id} at {client.session.server}. Use the one that the inventory was read with."
        )
    return client


def pool_folder() -> Store:
    """Through which the plays of workers.yml talk."""
    return Store(internals.playbook_folder() / "nodesmith-pools")


def show(text: str) -> None:
    """A callback that prints JSON must have standard output to itself."""
    display.display(text, stderr=internals.prints_json())


def progress(message: str) -> None:
    show(one_line(message))


@contextmanager
def collector_paused() -> Iterator[None]:
    """For building much that has no cycles and is to last: Python's collector would search it again and again.

    It also leaves those objects alone afterwards, so that a forked worker need not copy their memory.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
