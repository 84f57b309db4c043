"""The service: gRPC in front of the agent, and the loop that watches the deadline."""

from __future__ import annotations

import json
import logging
import os
import signal
import socket
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ..errors import Failure
from ..host.machine import Machine
from ..host.values import Invalid
from ..waiting import retry_while
from . import health, protocol
from .config import Undone, read_hash
from .transactions import Agent, Reply

SETTINGS = Path("/etc/nodesmith/agent.json")
DIGEST_VARIABLE = "NODESMITH_AGENT_DIGEST"
_WORKERS = 4
_INTERFACE_SECONDS = 10
log = logging.getLogger(__name__)

Methods = Mapping[str, Callable[[bytes], bytes]]


def own_methods(agent: Agent) -> Methods:
    def with_json(call: Callable[[Mapping[str, Any]], Reply]) -> Callable[[bytes], bytes]:
        version = {"digest": os.environ.get(DIGEST_VARIABLE)}
        return lambda data: json.dumps({**call(protocol.read_object(data)), **version}).encode()

    return {
        "Status": with_json(lambda _request: agent.status()),
        "Plan": with_json(lambda request: agent.plan(protocol.read_config(request))),
        "Apply": with_json(lambda request: agent.apply(*protocol.read_apply(request))),
        "Confirm": with_json(lambda request: agent.confirm(read_hash(request.get("hash")))),
        "RollBack": with_json(lambda request: agent.roll_back(read_hash(request.get("hash")))),
    }


def upstream_methods(machine: Machine, agent: Agent, options: Mapping[str, Any]) -> Methods:
    # Third-party imports are late: the modules ship this file to hosts that do not have the packages yet.
    from google.protobuf.message import DecodeError
    from google.protobuf.wrappers_pb2 import BytesValue

    def interfaces_down() -> list[str]:
        found = retry_while(_INTERFACE_SECONDS, lambda: health.interfaces(machine, options["check_interfaces"]))
        return [str(problem) for problem in found]

    def set_configuration(message: bytes) -> bytes:
        try:
            data = BytesValue.FromString(message).value  # like NetworkConfiguration, it has bytes as field 1
        except DecodeError:
            raise Invalid("The request is not a NetworkConfiguration message") from None
        agent.apply_for_good(protocol.read_upstream(data, options["settings"]), interfaces_down)
        return b""  # google.protobuf.Empty

    return {"SetConfiguration": set_configuration}


def serve(address: str, services: Mapping[str, Methods]) -> Any:
    import grpc

    codes: dict[type, Any] = {Invalid: grpc.StatusCode.INVALID_ARGUMENT, Undone: grpc.StatusCode.ABORTED}

    def handler(method: Callable[[bytes], bytes]) -> Any:
        def handle(data: bytes, context: Any) -> Any:
            try:
                return method(data)
            except (Failure, OSError) as error:
                # The text travels in a header, and clients take 8 KiB of those.
                text = str(error).encode("ascii", "backslashreplace")[:2000].decode()
                return context.abort(codes.get(type(error), grpc.StatusCode.FAILED_PRECONDITION), text)

        return grpc.unary_unary_rpc_method_handler(handle)

    server = grpc.server(
        ThreadPoolExecutor(_WORKERS),
        [
            grpc.method_handlers_generic_handler(name, {key: handler(method) for key, method in methods.items()})
            for name, methods in services.items()
        ],
        options=[("grpc.max_receive_message_length", protocol.MAX_REQUEST_BYTES), ("grpc.so_reuseport", 0)],
        maximum_concurrent_rpcs=4 * _WORKERS,
    )
    try:
        server.add_insecure_port(address)
    except RuntimeError:
        raise Failure(f"Cannot listen on {address}; stop the program that does") from None
    server.start()
    return server


def notify(message: str) -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.sendto(message.encode(), os.environ["NOTIFY_SOCKET"])


def run() -> None:
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda _number, _frame: stopping.set())
    machine = Machine(relabels=False)  # the sandbox may not relabel the files of the user frr
    agent = Agent(machine)
    # First of all: a bad settings file or a taken port must not keep the node from its good config.
    agent.start()
    options = json.loads(machine.text(SETTINGS))
    upstream = {protocol.UPSTREAM_SERVICE: upstream_methods(machine, agent, options)}
    servers = [serve(f"unix:{protocol.SOCKET}", {**upstream, protocol.SERVICE: own_methods(agent)})]
    if options["listen_tcp"]:
        # Not "localhost", which /etc/hosts can point anywhere.
        servers.append(serve(f"127.0.0.1:{protocol.UPSTREAM_PORT}", upstream))
    notify("READY=1")
    # A restore in the loop below may outlast the watchdog's interval, so it has a thread of its own.
    threading.Thread(target=_tick_until, args=(agent, stopping), daemon=True).start()
    while not stopping.wait(1):
        if agent.is_responsive():
            notify("WATCHDOG=1")
    for server in servers:
        server.stop(None)
    agent.stop()


def _tick_until(agent: Agent, stopping: threading.Event) -> None:
    try:
        while not stopping.wait(1):
            agent.tick()
    finally:
        stopping.set()  # without this loop no deadline is kept; systemd starts a new agent


def main() -> int:
    logging.basicConfig(format="%(message)s", level=logging.INFO)
    try:
        run()
    except Failure as error:
        log.error("Fatal: %s", error)
        return 1
    return 0
