"""A node that a person has taken out of service. No rollout lifts its cordon, or changes it."""

from __future__ import annotations

from dataclasses import asdict, dataclass

from .. import stored
from ..api.annotations import decode_as
from ..api.resources import annotations_of
from ..errors import Failure
from ..schema import Json
from .nodes import is_cordoned

ANNOTATION = "nodesmith.kube/maintenance"
FORMAT = 1
COMPONENT = "maintenance"
OUT, IN = "out", "in"  # the hash of that component's change


@dataclass(frozen=True)
class Maintenance:
    reason: str = ""
    user: str = ""
    since: str = ""

    def __str__(self) -> str:
        return f"in maintenance since {self.since}, by {self.user}: {self.reason}"

    def encode(self) -> str:
        return stored.encode(asdict(self), FORMAT)


def read(node: Json) -> Maintenance | None:
    """An uncordon by hand ends it."""
    if not (is_cordoned(node) and ANNOTATION in annotations_of(node)):
        return None
    try:
        return decode_as(Maintenance, node, ANNOTATION, FORMAT)
    except Failure as failure:
        return Maintenance(str(failure), "someone", "an unknown time")
