"""Readers of the values in a host's network config. Each returns a safe, normal form, or raises `Invalid`."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..errors import Failure

UINT16 = 2**16 - 1
UINT32 = 2**32 - 1
MAX_VNI = 2**24 - 1
MAX_CONFIRM_SECONDS = 3600

# `ipaddress` alone also takes netmasks, bare addresses and an IPv6 zone of any text.
_CIDR = re.compile(r"[0-9a-fA-F:.]+/[0-9]{1,3}")
_MAC = re.compile(r"[0-9a-f]{2}(:[0-9a-f]{2}){5}")
_VRF_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,11}")
_PAIR = re.compile(r"([0-9]{1,10}|[0-9.]{7,15}):([0-9]{1,10})")
_COMMUNITY_WORDS = frozenset(
    {"additive", "blackhole", "graceful-shutdown", "local-AS", "no-advertise", "no-export", "no-peer"}
)


class Invalid(Failure):
    """A config that must not reach a host."""


def refuse(where: str, value: object, rule: str) -> Invalid:
    if value is None:
        return Invalid(f"{where} is missing; it must be {rule}")
    shown = repr(value)
    if len(shown) > 60:
        shown = f"{shown[:60]}..."
    return Invalid(f"{where} is {shown}; it must be {rule}")


def mapping(value: object, where: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise refuse(where, value, "a mapping")
    return value


def items(value: object, where: str) -> list[tuple[Any, str]]:
    """Return each entry of a list with its place. None counts as empty, since Go writes an empty list as null."""
    if value is not None and not isinstance(value, (list, tuple)):
        raise refuse(where, value, "a list")
    return [(item, f"{where}[{index}]") for index, item in enumerate(value or ())]


def integer(value: object, where: str, least: int, most: int) -> int:
    number = int(value) if isinstance(value, str) and re.fullmatch(r"[0-9]{1,20}", value) else value
    if isinstance(number, bool) or not isinstance(number, int) or not least <= number <= most:
        raise refuse(where, value, f"a whole number from {least} to {most}")
    return int(number)


def flag(value: object, where: str) -> bool | None:
    if value is not None and not isinstance(value, bool):
        raise refuse(where, value, "true or false")
    return value


def _text(value: object, where: str) -> str:
    if not isinstance(value, str):
        raise refuse(where, value, "text" if value is None else "text in quotes (YAML reads 65000:10 as a number)")
    return value


def vrf_name(value: object, where: str) -> str:
    if not isinstance(value, str) or not _VRF_NAME.fullmatch(value):
        raise refuse(where, value, "a name of up to 12 letters, digits, '-', '_' or '.'")
    return str(value)


def interface(value: object, where: str) -> ipaddress.IPv4Interface | ipaddress.IPv6Interface:
    if isinstance(value, str) and _CIDR.fullmatch(value):
        try:
            return ipaddress.ip_interface(str(value))
        except ValueError:
            pass
    raise refuse(where, value, "an address with a prefix length, such as 10.0.0.0/24")


def network(value: object, where: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
    address = interface(value, where)
    if address.ip != address.network.network_address:
        raise refuse(where, value, f"free of host bits: {address.network}")
    return address.network


def mac(value: object, where: str) -> str:
    text = _text(value, where).lower()
    if not _MAC.fullmatch(text) or int(text[:2], 16) & 1 or text == "00:00:00:00:00:00":
        raise refuse(where, value, "a unicast MAC address in quotes, such as '02:00:00:00:00:01'")
    return text


def community(value: object, where: str) -> str:
    words = _text(value, where).split()
    for word in words:
        if word not in _COMMUNITY_WORDS and not _is_numeric_community(word):
            raise refuse(where, value, "BGP communities in quotes, such as '65000:100 no-export'")
    return " ".join(words)


def _is_numeric_community(word: str) -> bool:
    pair = _PAIR.fullmatch(word)
    return pair is not None and all(part.isdigit() and int(part) <= UINT16 for part in pair.groups())


def route_targets(value: object, where: str) -> tuple[str, ...]:
    """Read route targets from a list, or from one string with spaces, as the upstream operator has them."""
    is_list = value is None or isinstance(value, (list, tuple))
    entries = items(value, where) if is_list else [(value, where)]
    targets = []
    for entry, place in entries:
        for word in _text(entry, place).split():
            targets.append(route_target(word, place))
    return tuple(dict.fromkeys(targets))


def route_target(word: str, where: str) -> str:
    pair = _PAIR.fullmatch(word)
    if pair:
        owner = pair[1]
        number = int(pair[2])
        # The two parts share six bytes, so only one of them may take four.
        if owner.isdigit() and int(owner) <= UINT32:
            max_number = UINT32 if int(owner) <= UINT16 else UINT16
            if number <= max_number:
                return f"{int(owner)}:{number}"
        if number <= UINT16:
            with suppress(ValueError):
                return f"{ipaddress.IPv4Address(owner)}:{number}"
    raise refuse(where, word, "a route target, such as 65000:100 or 192.0.2.1:100")
