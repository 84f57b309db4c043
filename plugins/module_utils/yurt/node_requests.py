"""Requests that a host sends: to its hub, and to the API server with the node's own credential."""

from __future__ import annotations

import json
import ssl
from contextlib import suppress
from http.client import HTTPConnection, HTTPSConnection
from urllib.parse import urlsplit

from ..errors import Failure
from ..host import kubelet, web
from ..host.machine import Machine
from ..schema import Json
from . import redirect
from .layout import HEALTH_PORT, PROXY_PORT

NODES = "/api/v1/nodes"
SECONDS = 10


def as_node(machine: Machine, path: str, patch: Json | None = None) -> tuple[int, str]:
    server = redirect.api_server(machine)
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(machine.path(kubelet.AUTHORITY))
        context.load_cert_chain(machine.path(kubelet.CERTIFICATE))
    except OSError as error:
        return 0, f"cannot load {kubelet.AUTHORITY} and {kubelet.CERTIFICATE}: {error}"
    return web.send(HTTPSConnection(urlsplit(server).netloc, timeout=SECONDS, context=context), path, patch)


def direct_trouble(machine: Machine, node: str) -> str:
    try:
        status, said = as_node(machine, f"{NODES}/{node}")
    except Failure as failure:
        return str(failure)
    return "" if status == 200 else f"kubelet's own credential cannot read the Node {node} ({message(said)})"


def missing_rights(machine: Machine, namespace: str) -> list[str]:
    """The lists without which the hub never becomes ready."""
    lists = {
        "nodepools": "/apis/apps.openyurt.io/v1beta2/nodepools",
        f"configmaps in {namespace}": f"/api/v1/namespaces/{namespace}/configmaps",
    }
    return [name for name, path in lists.items() if as_node(machine, f"{path}?limit=1")[0] in (403, 404)]


def hub_trouble() -> str:
    status, said = web.send(HTTPConnection("127.0.0.1", HEALTH_PORT, timeout=SECONDS), "/v1/readyz")
    if not status:
        return "it does not listen yet, which it does only once it has its certificates"
    return "" if (status, said) == (200, "OK") else f"/v1/readyz says: {said.strip()}"


def trouble_through_hub(node: str) -> str:
    status, said = web.send(HTTPConnection("127.0.0.1", PROXY_PORT, timeout=SECONDS), f"{NODES}/{node}")
    if status != 200:
        return f"the hub does not pass on a read of the Node ({message(said)})"
    conditions = json.loads(said).get("status", {}).get("conditions") or ()
    ready: Json = next((one for one in conditions if one["type"] == "Ready"), {})
    return "" if ready.get("status") == "True" else f"the Node is not Ready ({ready.get('message')})"


def message(said: str) -> str:
    with suppress(ValueError, KeyError, TypeError):
        return json.loads(said)["message"]
    return said.strip()[:300]
