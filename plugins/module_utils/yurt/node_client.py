"""For a control host without API access: the host sends each request, with its node's own credential."""

from __future__ import annotations

import json
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from ..api.client import Client
from ..api.connection import Connection
from ..api.errors import CredentialError, Unavailable
from ..schema import Json


def through_host(host: Callable[..., Json]) -> Client:
    """It can read and patch. A node may not read the cluster's id, so that is empty."""

    def send(method: str, path: str, payload: bytes | None, *_options: Any) -> SimpleNamespace:
        if method not in ("GET", "PATCH"):
            raise CredentialError(f"{method} {path.partition('?')[0]} needs API access from the control host. Give it.")
        answer = host("ask_api", path=path, patch=payload and json.loads(payload))
        if answer["status"] in (0, 401):
            raise Unavailable(f"Neither the control host nor the node can use the API server: {answer['said']}")
        return SimpleNamespace(status=answer["status"], data=answer["said"].encode(), headers={})

    client = Client(Connection(), session=SimpleNamespace(server="the node's API server", send=send))
    client.cluster_id = ""
    return client
