"""Failures that are shown to the user as they are, without a traceback."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any


class Failure(Exception):
    """The message names the object, the cause and the remedy."""


class Unavailable(Failure):
    """The API server did not answer, or only with passing errors. A later try may work."""


class TlsError(Failure):
    pass


class CredentialError(Failure):
    pass


class Forbidden(Failure):
    pass


class NotFound(Failure):
    pass


class MissingCrd(Failure):
    pass


class Conflict(Failure):
    """The object changed since it was read, or exists already."""


class ListExpired(Failure):
    """The snapshot behind a paged list is gone."""


class Refused(Failure):
    """The server will not take this request. `status` is its Status object."""

    def __init__(self, message: str, status: dict[str, Any]) -> None:
        super().__init__(message)
        self.status = status


class Interrupted(Failure):
    """The rollout may not go on at all, so this is no single node's failure."""


def listing(names: Iterable[str], most: int = 10) -> str:
    """Join names for a message, which stays readable when there are thousands."""
    names = list(names)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
