"""One unary gRPC call, and the fields of its protobuf answer.

Hosts have no gRPC library. Such a call needs little of HTTP/2 and protobuf, so that little is here.
"""

from __future__ import annotations

import socket
import struct
from collections import defaultdict
from urllib.parse import unquote

from . import hpack

Fields = dict[int, list[bytes]]  # the values of a protobuf message, by field number

# The kinds of HTTP/2 frames, and their flags.
DATA, HEADERS, RESET, SETTINGS, PING, GO_AWAY, WINDOW_UPDATE = 0, 1, 3, 4, 6, 7, 8
END_STREAM = ACK = 1
END_HEADERS = 4
WINDOW = 1 << 30
INITIAL_WINDOW_SIZE = 4  # the number of that setting
FRAME_HEADER_BYTES = 9
MESSAGE_HEADER_BYTES = 5  # gRPC puts a compression flag and a length before each message

# The wire types of protobuf.
VARINT, FIXED_64, LENGTH_DELIMITED = 0, 1, 2


class Refused(Exception):
    """The server has refused a call. The message is its reason."""


def call(path: str, method: str, request: bytes = b"", seconds: float = 20) -> bytes:
    """Call package.Service/Method on a Unix socket. Raise Refused, or OSError if there is no server."""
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
    literals = b""
    for name, value in headers.items():
        literals += bytes([0, len(name)]) + name.encode() + bytes([len(value)]) + value.encode()
    connection.sendall(
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
        + _frame(SETTINGS, 0, 0, struct.pack(">HI", INITIAL_WINDOW_SIZE, WINDOW))
        + _frame(WINDOW_UPDATE, 0, 0, struct.pack(">I", WINDOW))
        + _frame(HEADERS, END_HEADERS, 1, literals)
        + _frame(DATA, END_STREAM, 1, struct.pack(">BI", 0, len(request)) + request)
    )
    return _response(connection)[MESSAGE_HEADER_BYTES:]


def _frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def _response(connection: socket.socket) -> bytes:
    body = bytearray()
    with connection.makefile("rb") as stream:
        while True:
            head = stream.read(FRAME_HEADER_BYTES)
            if len(head) != FRAME_HEADER_BYTES:
                break
            kind, flags = head[3], head[4]
            payload = stream.read(int.from_bytes(head[:3], "big"))
            if kind == DATA:
                body += payload
            if kind in (SETTINGS, PING) and not flags & ACK:
                connection.sendall(_frame(kind, ACK, 0, payload if kind == PING else b""))
            elif kind in (DATA, HEADERS) and flags & END_STREAM:
                if not body:  # A failed call has headers only.
                    raise Refused(unquote(hpack.literals(payload).get("grpc-message", "")))
                return bytes(body)
            elif kind in (RESET, GO_AWAY):
                break
    raise ConnectionError("the connection was closed")


def message(*numbered: tuple[int, bytes | str | int]) -> bytes:
    """Encode a protobuf message from pairs of a field's number and its value."""
    encoded = b""
    for number, value in numbered:
        if isinstance(value, int):
            encoded += varint(number << 3 | VARINT) + varint(value)
        else:
            content = value.encode() if isinstance(value, str) else value
            encoded += varint(number << 3 | LENGTH_DELIMITED) + varint(len(content)) + content
    return encoded


def fields(message: bytes) -> Fields:
    """Split a protobuf message into its strings, nested messages and (still encoded) integers.

    A field that the message lacks reads as an empty list.
    """
    found = defaultdict(list)
    position = 0
    while position < len(message):
        key, position = _read_varint(message, position)
        number = key >> 3
        wire_type = key & 7
        if wire_type == VARINT:
            value, position = _read_varint(message, position)
            found[number].append(varint(value))
        elif wire_type == LENGTH_DELIMITED:
            length, position = _read_varint(message, position)
            found[number].append(message[position : position + length])
            position += length
        elif wire_type == FIXED_64:
            position += 8
        else:
            position += 4
    return found


def varint(value: int) -> bytes:
    if value < 128:
        return bytes([value])
    return bytes([value & 127 | 128]) + varint(value >> 7)


def _read_varint(message: bytes, position: int) -> tuple[int, int]:
    """Return the integer at this position, and the position after it."""
    value = shift = 0
    while True:
        byte = message[position]
        value |= (byte & 127) << shift
        position += 1
        shift += 7
        if byte < 128:
            return value, position


def text(found: Fields, number: int) -> str:
    return b"".join(found[number]).decode()


def is_true(found: Fields, number: int) -> bool:
    return found[number] == [b"\x01"]


def messages(found: Fields, number: int) -> list[Fields]:
    """Return the nested messages of a repeated field."""
    return [fields(nested) for nested in found[number]]
