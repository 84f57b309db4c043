"""One unary gRPC call, and the fields of its protobuf answer.

Hosts have no gRPC library. Such a call needs little of HTTP/2 and protobuf, so that little is here.
"""

from __future__ import annotations

import socket
import struct
from collections import defaultdict
from urllib.parse import unquote

from . import hpack

DATA, HEADERS, RESET, SETTINGS, PING, GO_AWAY, WINDOW_UPDATE = 0, 1, 3, 4, 6, 7, 8
END_STREAM = ACK = 1
END_HEADERS = 4
WINDOW = 1 << 30


class Refused(Exception):
    """With the server's reason."""


def call(path: str, method: str, request: bytes = b"", seconds: float = 20) -> bytes:
    """The answer to package.Service/Method. Raises Refused, or OSError if there is no server."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(seconds)
        connection.connect(path)
        return call_over(connection, method, request)


def call_over(connection: socket.socket, method: str, request: bytes) -> bytes:
    headers = {
        ":method": "POST",
        ":scheme": "http",
        ":path": f"/{method}",
        ":authority": "localhost",
        "content-type": "application/grpc",
        "te": "trailers",
    }
    literals = b"".join(
        bytes([0, len(name)]) + name.encode() + bytes([len(value)]) + value.encode() for name, value in headers.items()
    )
    connection.sendall(
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
        + _frame(SETTINGS, 0, 0, struct.pack(">HI", 4, WINDOW))
        + _frame(WINDOW_UPDATE, 0, 0, struct.pack(">I", WINDOW))
        + _frame(HEADERS, END_HEADERS, 1, literals)
        + _frame(DATA, END_STREAM, 1, struct.pack(">BI", 0, len(request)) + request)
    )
    return _response(connection)[5:]


def _frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def _response(connection: socket.socket) -> bytes:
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
                if not body:  # a failed call has headers only
                    raise Refused(unquote(hpack.literals(payload).get("grpc-message", "")))
                return bytes(body)
            elif kind in (RESET, GO_AWAY):
                break
    raise ConnectionError("the connection was closed")


def message(*numbered: tuple[int, bytes | str | int]) -> bytes:
    """A protobuf message of these fields."""
    encoded = b""
    for number, value in numbered:
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value)
        else:
            content = value.encode() if isinstance(value, str) else value
            encoded += varint(number << 3 | 2) + varint(len(content)) + content
    return encoded


def fields(message: bytes) -> dict[int, list[bytes]]:
    """The strings, nested messages and (still encoded) integers of a protobuf message, by field number."""
    found = defaultdict(list)
    position = 0
    while position < len(message):
        key, position = _varint(message, position)
        if key & 7 in (0, 2):
            value, position = _varint(message, position)
            if key & 7 == 2:
                found[key >> 3].append(message[position : position + value])
                position += value
            else:
                found[key >> 3].append(varint(value))
        else:
            position += 8 if key & 7 == 1 else 4
    return found


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def _varint(message: bytes, position: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = message[position]
        value |= (byte & 127) << shift
        position, shift = position + 1, shift + 7
        if byte < 128:
            return value, position


def text(found: dict[int, list[bytes]], number: int) -> str:
    return b"".join(found[number]).decode()
