"""Stored records in an object's annotations."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from ..errors import Failure
from ..schema import Json
from ..stored import parse
from .resources import annotations_of, name_of

T = TypeVar("T")

_REMEDY = "Check that object, then remove it."


def decode(obj: Json, annotation: str, version: int) -> Json | None:
    """The record in an annotation, or None if the object has none."""
    content = annotations_of(obj).get(annotation)
    return None if content is None else parse(content, version, _subject(obj, annotation), _REMEDY)


def decode_as(kind: Callable[..., T], obj: Json, annotation: str, version: int) -> T:
    """The record as a dataclass, which has its defaults if the object has none."""
    try:
        return kind(**decode(obj, annotation, version) or {})
    except TypeError:
        raise damaged(obj, annotation) from None


def damage_of(read: Callable[[Json], object], obj: Json) -> str:
    """Why that record of the object cannot be read. Whoever reads many objects stops for this one alone."""
    try:
        read(obj)
    except Failure as failure:
        return str(failure)
    return ""


def damaged(obj: Json, annotation: str) -> Failure:
    return Failure(f"{_subject(obj, annotation)} is damaged. {_REMEDY}")


def _subject(obj: Json, annotation: str) -> str:
    return f"The annotation {annotation} of {name_of(obj)}"
