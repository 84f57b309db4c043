"""JSON records in annotations. Each carries a format version, so that a later release can read or migrate it."""

from __future__ import annotations

import json

from .errors import Failure
from .resources import Json, annotations_of, name_of


def encode(record: Json, version: int) -> str:
    return json.dumps({"format": version, **record}, separators=(",", ":"))


def decode(obj: Json, annotation: str, version: int) -> Json | None:
    """The record without its format, or None if the object has none."""
    stored = annotations_of(obj).get(annotation)
    if stored is None:
        return None
    try:
        record = json.loads(stored)
        found = record.pop("format")
    except (ValueError, AttributeError, TypeError, KeyError):
        raise damaged(obj, annotation) from None
    if found != version:
        raise Failure(
            f"The annotation {annotation} of {name_of(obj)} has format {found!r}, and this release reads {version}. "
            "Upgrade nodesmith.kube."
        )
    return record


def damaged(obj: Json, annotation: str) -> Failure:
    return Failure(f"The annotation {annotation} of {name_of(obj)} is damaged. Check that object, then remove it.")
