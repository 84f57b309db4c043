"""Ask the running container runtime what it has loaded, over its CRI socket.

Hosts have neither crictl nor a gRPC library, and containerd 1.x does not report its handlers to the Node.
Three calls need little of HTTP/2 and protobuf, so that little is here.
"""

from __future__ import annotations

import json
import socket
import struct
from collections import defaultdict

from ..errors import Failure

DATA, HEADERS, RESET, SETTINGS, PING, GO_AWAY, WINDOW_UPDATE = 0, 1, 3, 4, 6, 7, 8
END_STREAM = ACK = 1
END_HEADERS = 4
WINDOW = 1 << 30


def version(path: str) -> str:
    return _text(_fields(_call(path, "Version", b"")), 3).lstrip("v")


def handlers(path: str) -> list[str] | None:
    """None if the runtime does not tell, as CRI-O before 1.30."""
    status = _fields(_call(path, "Status", b"\x08\x01"))  # verbose
    info = {_text(entry, 1): _text(entry, 2) for entry in map(_fields, status[2])}
    names = {_text(_fields(handler), 1) for handler in status[3]}
    names.update(json.loads(info.get("config", "{}")).get("containerd", {}).get("runtimes") or {})
    return sorted(names - {""}) or None


def running_pods(path: str) -> dict[str, str]:
    """The handler of each running sandbox, by namespace/name."""
    pods = {}
    for sandbox in map(_fields, _fields(_call(path, "ListPodSandbox", b"\x0a\x02\x12\x00"))[1]):  # state: ready
        metadata = _fields(sandbox[2][0])
        pods[f"{_text(metadata, 3)}/{_text(metadata, 1)}"] = _text(sandbox, 7)
    return pods


def _call(path: str, method: str, request: bytes) -> bytes:
    headers = {
        ":method": "POST",
        ":scheme": "http",
        ":path": f"/runtime.v1.RuntimeService/{method}",
        ":authority": "localhost",
        "content-type": "application/grpc",
        "te": "trailers",
    }
    literals = b"".join(
        bytes([0, len(name)]) + name.encode() + bytes([len(value)]) + value.encode() for name, value in headers.items()
    )
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(20)
            connection.connect(path)
            connection.sendall(
                b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
                + _frame(SETTINGS, 0, 0, struct.pack(">HI", 4, WINDOW))
                + _frame(WINDOW_UPDATE, 0, 0, struct.pack(">I", WINDOW))
                + _frame(HEADERS, END_HEADERS, 1, literals)
                + _frame(DATA, END_STREAM, 1, struct.pack(">BI", 0, len(request)) + request)
            )
            body = _response(connection)
    except OSError as error:
        raise Failure(f"The container runtime does not answer on {path}: {error}.") from None
    if not body:
        raise Failure(
            f"The container runtime on {path} refuses the CRI call {method}: its CRI plugin is off or failed."
        )
    return body[5:]


def _frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def _response(connection: socket.socket) -> bytes:
    """A failed call has headers only, so its body is empty."""
    body = bytearray()
    with connection.makefile("rb") as stream:
        while len(head := stream.read(9)) == 9:
            kind, flags = head[3], head[4]
            payload = stream.read(int.from_bytes(head[:3], "big"))
            if kind == DATA:
                body += payload
            if kind in (SETTINGS, PING) and not flags & ACK:
                connection.sendall(_frame(kind, ACK, 0, payload if kind == PING else b""))
            elif kind in (DATA, HEADERS) and flags & END_STREAM:
                return bytes(body)
            elif kind in (RESET, GO_AWAY):
                break
    raise ConnectionError("the connection was closed")


def _fields(message: bytes) -> dict[int, list[bytes]]:
    """The strings and nested messages of a protobuf message, by field number."""
    fields = defaultdict(list)
    position = 0
    while position < len(message):
        key, position = _varint(message, position)
        if key & 7 in (0, 2):
            value, position = _varint(message, position)
            if key & 7 == 2:
                fields[key >> 3].append(message[position : position + value])
                position += value
        else:
            position += 8 if key & 7 == 1 else 4
    return fields


def _varint(message: bytes, position: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = message[position]
        value |= (byte & 127) << shift
        position, shift = position + 1, shift + 7
        if byte < 128:
            return value, position


def _text(fields: dict[int, list[bytes]], number: int) -> str:
    return b"".join(fields[number]).decode()
