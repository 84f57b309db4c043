"""JSON records in annotations and files. Each has a format version, so that a later release can read or migrate it."""

from __future__ import annotations

import hashlib
import json

from .errors import Failure
from .schema import Json


def encode(record: Json, version: int) -> str:
    return json.dumps({"format": version, **record}, separators=(",", ":"))


def parse(content: str | bytes, version: int, subject: str, remedy: str) -> Json:
    """The record without its format, which may be an earlier one. `remedy` is for a damaged one."""
    try:
        record = json.loads(content)
        found = record.pop("format")
    except (ValueError, AttributeError, TypeError, KeyError):
        raise Failure(f"{subject} is damaged. {remedy}") from None
    if found not in range(1, version + 1):
        raise Failure(f"{subject} has format {found!r}, and this release reads {version}. Upgrade nodesmith.kube.")
    return record


def digest(value: object) -> str:
    """Hosts and journals keep these, so another result for the same value would roll every node again."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
