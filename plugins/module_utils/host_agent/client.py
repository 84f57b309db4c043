"""How the modules call the agent."""

from __future__ import annotations

import json
from typing import Any

from ..errors import Failure
from ..host.machine import Machine
from ..host.systemd import Unit
from ..host.values import Invalid
from ..waiting import retry_while
from . import protocol
from .config import Undone, Unfit

# What a host without an agent reports.
NO_STATUS: dict[str, Any] = {"hash": "", "previous_hash": None, "pending": None, "restored": None, "error": ""}
_TIMEOUT = 900
_START_SECONDS = 60


class Unreachable(Failure):
    """No agent answered."""


def service(machine: Machine) -> Unit:
    return Unit(machine, protocol.UNIT.name)


def is_installed(machine: Machine) -> bool:
    return machine.path(protocol.UNIT).exists()


def call(machine: Machine, method: str, **request: Any) -> dict[str, Any]:
    data = json.dumps(request).encode()
    if len(data) > protocol.MAX_REQUEST_BYTES:
        raise Invalid(f"The config has {len(data)} bytes; the agent takes {protocol.MAX_REQUEST_BYTES}")
    advice = "Install it with the role nodesmith.kube.host_agent, or see `journalctl -u nodesmith-agent`."
    # systemd restarts a dead agent within seconds.
    if retry_while(_START_SECONDS, lambda: _starting(machine)) or not machine.path(protocol.SOCKET).exists():
        raise Unreachable(f"The host agent is not running. {advice}")
    try:
        import grpc
    except ImportError:
        raise Failure("This Python has no grpc. Set ansible_python_interpreter to /usr/bin/python3.") from None
    # Newer releases of grpc refuse the socket's path as an authority.
    options = [("grpc.default_authority", "localhost"), ("grpc.enable_http_proxy", 0)]
    try:
        with grpc.insecure_channel(f"unix:{machine.path(protocol.SOCKET)}", options) as channel:
            return dict(json.loads(channel.unary_unary(f"/{protocol.SERVICE}/{method}")(data, timeout=_TIMEOUT)))
    except grpc.RpcError as error:
        kind = {"INVALID_ARGUMENT": Invalid, "ABORTED": Undone, "FAILED_PRECONDITION": Unfit}.get(error.code().name)
        if kind:
            raise kind(error.details()) from None
        raise Unreachable(f"The host agent did not answer ({error.details()}). {advice}") from None


def _starting(machine: Machine) -> bool:
    if machine.path(protocol.SOCKET).exists() or not is_installed(machine):
        return False
    return service(machine).show("ActiveState").get("ActiveState") == "activating"


def status(machine: Machine) -> dict[str, Any] | None:
    try:
        return call(machine, "Status")
    except (Unreachable, PermissionError):
        return None


def public(reply: dict[str, Any] | None) -> dict[str, Any]:
    """The part of a reply that every module returns."""
    return {key: (reply or NO_STATUS)[key] for key in NO_STATUS}
