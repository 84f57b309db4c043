"""Read the literal texts of an HTTP/2 header block (RFC 7541), which is where a gRPC server says why it refuses."""

from __future__ import annotations

from collections.abc import Iterator

# The Huffman code is canonical, so the symbols of each length define it. gRPC sends printable ASCII only.
_BY_LENGTH = {
    5: "012aceiost",
    6: " %-./3456789=A_bdfghlmnpru",
    7: ":BCDEFGHIJKLMNOPQRSTUVWYjkqvwxyz",
    8: "&*,;XZ",
    10: '!"()?',
    11: "'+|",
    12: "#>",
    13: "\0$@[]~",
    14: "^}",
    15: "<`{",
    19: "\\",
}


def literals(block: bytes) -> dict[str, str]:
    """The fields whose name and value are both spelt out, as they are the first time on a connection."""
    found, rest = {}, iter(block)
    for first in rest:
        if first & 0x80 or first & 0xE0 == 0x20:  # a whole field from the table, or the table's size
            _number(first, 0x7F if first & 0x80 else 0x1F, rest)
        else:
            name = "" if _number(first, 0x3F if first & 0x40 else 0x0F, rest) else _text(rest)
            found[name] = _text(rest)
    return found


def _number(first: int, mask: int, rest: Iterator[int]) -> int:
    number, shift = first & mask, 0
    for byte in rest if number == mask else ():
        number, shift = number + ((byte & 0x7F) << shift), shift + 7
        if byte < 0x80:
            break
    return number


def _text(rest: Iterator[int]) -> str:
    first = next(rest, 0)
    content = bytes(byte for _index, byte in zip(range(_number(first, 0x7F, rest)), rest))
    return _unpacked(content) if first & 0x80 else content.decode(errors="replace")


def _unpacked(content: bytes) -> str:
    symbols, code = {}, 0
    for length in range(1, max(_BY_LENGTH) + 1):
        for symbol in _BY_LENGTH.get(length, ""):
            symbols[f"{code:0{length}b}"] = symbol
            code += 1
        code *= 2
    text, bits = "", ""
    for bit in "".join(f"{byte:08b}" for byte in content):
        if (bits := bits + bit) in symbols:
            text, bits = text + symbols[bits], ""
    return text
