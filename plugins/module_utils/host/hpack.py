"""Read the literal texts of an HTTP/2 header block (RFC 7541), which is where a gRPC server says why it refuses."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from itertools import islice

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
    """Return the fields whose name and value are both spelt out, as they are the first time on a connection."""
    found = {}
    rest = iter(block)
    for first in rest:
        if first & 0x80:  # a whole field from the table
            _read_number(first, 0x7F, rest)
        elif first & 0xE0 == 0x20:  # the table's size
            _read_number(first, 0x1F, rest)
        else:
            mask = 0x3F if first & 0x40 else 0x0F
            name_index = _read_number(first, mask, rest)
            name = "" if name_index else _read_text(rest)
            found[name] = _read_text(rest)
    return found


def _read_number(first: int, mask: int, rest: Iterator[int]) -> int:
    """Read a number from the masked bits of `first`. If those are all set, it goes on in the next bytes."""
    number = first & mask
    if number < mask:
        return number
    shift = 0
    for byte in rest:
        number += (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            break
    return number


def _read_text(rest: Iterator[int]) -> str:
    first = next(rest, 0)
    length = _read_number(first, 0x7F, rest)
    # A damaged block may give any length, and islice refuses one that is too large.
    content = bytes(islice(rest, min(length, sys.maxsize)))
    if first & 0x80:
        return _decode_huffman(content)
    return content.decode(errors="replace")


def _decode_huffman(content: bytes) -> str:
    symbols = _symbols_by_code()
    bits = "".join(f"{byte:08b}" for byte in content)
    text = ""
    code = ""
    for bit in bits:
        code += bit
        if code in symbols:
            text += symbols[code]
            code = ""
    return text


def _symbols_by_code() -> dict[str, str]:
    symbols = {}
    code = 0
    for length in range(1, max(_BY_LENGTH) + 1):
        for symbol in _BY_LENGTH.get(length, ""):
            symbols[f"{code:0{length}b}"] = symbol
            code += 1
        code *= 2
    return symbols
