"""A config as it is sent and stored, and the errors of a request."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from ..errors import Failure
from ..host import values
from ..network import maps, validate
from ..network.model import NodeNetwork

DEFAULT_UNDERLAY = "dum.underlay"
_MAX_HASH = 200


class Unfit(Failure):
    """The host cannot take the config now. Nothing has changed, and the config itself may be good."""


class Undone(Failure):
    """The config was tried, did not work and has been taken back."""


@dataclass(frozen=True)
class Wanted:
    network: NodeNetwork = field(default_factory=NodeNetwork)
    underlay: str = DEFAULT_UNDERLAY
    neigh_suppression: bool = False  # for networks that have gateways and do not say
    adopt: bool = False


@dataclass(frozen=True)
class Config:
    """The settings travel with the spec, so that a wrong VNI in them undoes itself too. The default is no config."""

    hash: str = ""
    spec: Any = field(default_factory=dict)
    settings: Any = None

    def parse(self) -> Wanted:
        network = maps.parse_either(self.spec, validate.parse_settings(self.settings))
        settings = self.settings or {}
        underlay = settings.get("underlayInterface") or DEFAULT_UNDERLAY
        if not isinstance(underlay, str) or not re.fullmatch(r"[A-Za-z0-9_.-]{1,15}", underlay):
            raise values.refuse("host_agent_underlay_interface", underlay, "the name of a device")
        suppression = values.flag(settings.get("neighSuppression"), "host_agent_neigh_suppression")
        return Wanted(network, underlay, bool(suppression), bool(values.flag(settings.get("adopt"), "adopt")))


def read_hash(value: object) -> str:
    if not isinstance(value, str) or len(value) > _MAX_HASH or not value.isprintable():
        raise values.refuse("hash", value, f"one line of up to {_MAX_HASH} characters")
    return value
