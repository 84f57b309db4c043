"""Where the agent listens, and how its requests are read."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..host import values
from ..stored import digest
from .config import Config, read_hash

UNIT = Path("/etc/systemd/system/nodesmith-agent.service")
SOCKET = Path("/run/nodesmith-agent/agent.sock")
UPSTREAM_SERVICE = "agent.Agent"
UPSTREAM_PORT = 50042
# Its messages are JSON objects.
SERVICE = "nodesmith.agent.v1.Transactions"
MAX_REQUEST_BYTES = 4 * 2**20


def read_object(data: bytes) -> Mapping[str, Any]:
    try:
        return values.mapping(json.loads(data), "the request")
    except (ValueError, RecursionError) as error:
        raise values.Invalid(f"The request is not JSON: {error}") from None


def read_config(request: Mapping[str, Any]) -> Config:
    return Config(read_hash(request.get("hash", "")), request.get("spec"), request.get("settings"))


def read_apply(request: Mapping[str, Any]) -> tuple[Config, int]:
    config = read_config(request)
    if not config.hash:
        raise values.refuse("hash", None, "a name for the config")
    return config, values.integer(request.get("confirm_seconds"), "confirm_seconds", 1, values.MAX_CONFIRM_SECONDS)


def read_upstream(data: bytes, settings: object) -> Config:
    """`data` is a whole NodeConfig or NodeNetworkConfig."""
    spec = values.mapping(read_object(data).get("spec"), "spec")
    return Config(f"upstream-{digest([spec, settings])}", spec, settings)
