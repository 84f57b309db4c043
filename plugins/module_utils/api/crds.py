"""The collection's own CRDs, for clusters where no upstream operator has brought them."""

from __future__ import annotations

from collections.abc import Sequence

from ..errors import Failure
from ..schema import Json
from .client import Client
from .errors import MissingCrd
from .module import Task
from .resources import CRDS, MANAGED_BY, Resource

ESTABLISH_SECONDS = 30


def definition(
    resource: Resource,
    spec: Json,
    status: Json | None = None,
    *,
    scope: str = "Cluster",
    short_names: Sequence[str] = (),
    columns: Sequence[Json] = (),
) -> Json:
    """A CRD from the OpenAPI schemas of its spec and status."""
    fields = {"spec": spec, "status": status or {"type": "object"}}
    version = {
        "name": resource.version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": list(columns),
        "schema": {"openAPIV3Schema": {"type": "object", "properties": fields}},
    }
    names = {"kind": resource.kind, "plural": resource.plural, "shortNames": list(short_names)}
    return {
        "metadata": {"name": resource.full_name, "labels": MANAGED_BY},
        "spec": {"group": resource.group, "scope": scope, "names": names, "versions": [version]},
    }


def is_served(client: Client, resource: Resource) -> bool:
    try:
        client.first(resource)
    except MissingCrd:
        return False
    return True


def install_if_absent(task: Task, resource: Resource, crd: Json) -> bool:
    """Whether it was absent. An existing CRD is never touched, and then no right to CRDs is needed."""
    client = task.client
    if is_served(client, resource):
        return False
    if not task.check_mode:
        client.create_once(CRDS, crd)
        if not client.wait_for(lambda: is_served(client, resource), ESTABLISH_SECONDS):
            raise Failure(
                f"The CRD {resource.full_name} exists but does not serve {resource.version}. "
                f"Look at: kubectl describe crd {resource.full_name}"
            )
    return True
