"""Whether yurt-manager's conversion controller owns the conversions of this cluster."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta

from ..api.client import Client
from ..api.resources import LEASES, Resource, qualified_name
from ..errors import Failure
from ..host.systemd import flag_values
from ..schema import Json

DEPLOYMENTS = Resource("apps", "v1", "deployments", "Deployment")
ACCOUNTS = Resource("", "v1", "serviceaccounts", "ServiceAccount")
ACCOUNT = "yurt-manager-yurt-node-conversion-controller"  # releases without the controller lack it
NAMES = ("yurtnodeconversion", "yurt-node-conversion-controller")
LEASE_NAMES = ("cloud-yurt-manager", "yurt-manager")  # the chart's, and the program's default
LEASE_SLACK = timedelta(seconds=60)


def controller_runs(client: Client, namespace: str) -> bool:
    deployments = client.list(DEPLOYMENTS, label_selector="app.kubernetes.io/name=yurt-manager")
    for deployment in deployments:
        place = deployment["metadata"]["namespace"]
        if not (is_enabled(_arguments(deployment)) and client.find(ACCOUNTS, ACCOUNT, place)):
            continue
        if not deployment.get("status", {}).get("readyReplicas"):
            raise Failure(
                f"The Deployment {qualified_name(deployment)} has the conversion controller, but no ready pod. It "
                "could start in the middle of a conversion. Repair it, turn that controller off, or set yurthub_mode."
            )
        return True
    # One that runs in another way shows itself by its lock.
    return not deployments and bool(client.find(ACCOUNTS, ACCOUNT, namespace)) and _leads(client, namespace)


def is_enabled(arguments: Sequence[str]) -> bool:
    """By --controllers, which may be repeated. The first mention of the controller counts, and else any `*`."""
    lists = flag_values(arguments, "--controllers")
    names = ",".join(lists).split(",") if lists else ["*"]
    return next((not name.startswith("-") for name in names if name.lstrip("-") in NAMES), "*" in names)


def _arguments(deployment: Json) -> list[str]:
    containers = deployment["spec"]["template"]["spec"]["containers"]
    return [word for container in containers for key in ("command", "args") for word in container.get(key) or []]


def _leads(client: Client, namespace: str) -> bool:
    leases = client.find_many(LEASES, LEASE_NAMES, namespace).values()
    times = filter(None, (lease.get("spec", {}).get("renewTime") for lease in leases))
    return any(client.now() - datetime.fromisoformat(time.replace("Z", "+00:00")) < LEASE_SLACK for time in times)
