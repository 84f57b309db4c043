"""Specs in one normal form, so that equal configs have equal digests; and specs without their secrets."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from functools import partial
from typing import Any

from ..schema import Json
from .maps import MAPS
from .model import DEFAULT_VRF_MTU
from .validate import LISTS

HIDDEN = "<hidden>"
_ORDER = {"layer2": ("id",), "vrf": ("vrf", "seq"), "routingTable": ("tableId",)}


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:16]


def normal(spec: Json) -> Json:
    """A node's three lists, sorted. A selector has done its job once its entry is in a node's list."""
    entries = {key: [normal_entry(key, entry, "nodeSelector") for entry in spec.get(key) or []] for key in LISTS}
    return {key: sorted(entries[key], key=partial(identity, key)) for key in LISTS}


def has_networks(spec: Json) -> bool:
    return any(spec.get(key) for key in (*LISTS, "layer2s", "fabricVRFs"))


def for_the_agent(spec: Json) -> Json:
    return spec if spec.keys() & MAPS else normal(spec)


def normal_entry(key: str, entry: Json, *without: str) -> Json:
    """Without the fields that mean the same when absent, and with those that the API server adds or requires."""
    filled = {"import": [], "export": [], "mtu": DEFAULT_VRF_MTU} if key == "vrf" else {}
    kept = {name: value for name, value in entry.items() if name not in without and _says_something(name, value)}
    return {**filled, **kept}


def identity(key: str, entry: Json) -> tuple[Any, ...]:
    """What no two entries of a list share."""
    return tuple(entry.get(name, "") for name in _ORDER[key])


def spec_digest(spec: Json) -> str:
    if spec.keys() & LISTS:
        return digest(normal(spec))
    return digest(redacted(spec))


def redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: HIDDEN if key == "password" else redacted(item) for key, item in value.items()}
    return [redacted(item) for item in value] if isinstance(value, list) else value


def passwords(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        if value.get("password"):
            yield str(value["password"])
        for item in value.values():
            yield from passwords(item)
    elif isinstance(value, list):
        for item in value:
            yield from passwords(item)


def scrubbed(message: str, holder: Any) -> str:
    """Another program's message may quote the config."""
    for password in sorted(passwords(holder), key=len, reverse=True):
        message = message.replace(password, HIDDEN)
    return message


def _says_something(name: str, value: Any) -> bool:
    return name == "neighSuppression" if value is False else value not in (None, "", [], {})
