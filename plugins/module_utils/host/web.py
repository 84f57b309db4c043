"""An HTTP request from a host. It has a file of its own, since importing http.client slows every other step down."""

from __future__ import annotations

import json
from contextlib import closing
from http.client import HTTPConnection, HTTPException

from ..schema import Json


def send(connection: HTTPConnection, path: str, patch: Json | None = None) -> tuple[int, str]:
    """GET the path, or PATCH it. Return the status and the body, or 0 and the error."""
    headers = {"User-Agent": "nodesmith", "Accept": "application/json"}
    try:
        with closing(connection):
            if patch:
                headers["Content-Type"] = "application/merge-patch+json"
                connection.request("PATCH", path, json.dumps(patch), headers)
            else:
                connection.request("GET", path, None, headers)
            response = connection.getresponse()
            return response.status, response.read().decode(errors="replace")
    except (OSError, HTTPException) as error:
        return 0, str(error)
