"""The ways in which a request to the API server fails."""

from __future__ import annotations

from ..errors import Failure
from ..schema import Json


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

    def __init__(self, message: str, status: Json) -> None:
        super().__init__(message)
        self.status = status
