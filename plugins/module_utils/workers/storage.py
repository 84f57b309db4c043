"""Where claims and templates are kept. In a namespace of their own, the right to write them reaches nothing else."""

from __future__ import annotations

from ..api.client import Client
from ..api.errors import Conflict, NotFound
from ..api.resources import CONFIG_MAPS, NAMESPACES, Resource, name_of
from ..schema import Json

NAMESPACE = "nodesmith-pools"
POOL_LABEL = "nodesmith.kube/worker-pool"
RECORD_LABEL = "nodesmith.kube/record"


def create(client: Client, record: str, pool: str, body: Json) -> Json:
    body = {**body, "metadata": {**body["metadata"], "labels": {RECORD_LABEL: record, POOL_LABEL: pool}}}
    try:
        return client.create(CONFIG_MAPS, body, NAMESPACE)
    except NotFound:
        client.create_once(NAMESPACES, {"metadata": {"name": NAMESPACE}})
        return client.create(CONFIG_MAPS, body, NAMESPACE)


def read_all(client: Client, record: str) -> list[Json]:
    return client.list(CONFIG_MAPS, NAMESPACE, label_selector=f"{RECORD_LABEL}={record}")


def delete_as_seen(client: Client, resource: Resource, seen: Json, *fields: str) -> bool:
    """Delete the object only if these fields of its metadata are still the same."""
    options = {"preconditions": {name: seen["metadata"][name] for name in fields}}
    try:
        client.request("delete", resource, name_of(seen), seen["metadata"].get("namespace", ""), body=options)
    except (NotFound, Conflict):
        return False
    return True
