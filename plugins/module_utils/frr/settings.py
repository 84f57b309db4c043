"""The arguments of frr_config."""

from __future__ import annotations

from typing import Any

from .base import FAMILIES

_NEIGHBORS = {
    "type": "list",
    "elements": "dict",
    "default": [],
    "options": {
        "address": {"type": "str"},
        "interface": {"type": "str"},
        "remote_as": {"type": "str", "default": "internal"},
        "description": {"type": "str"},
        "password": {"type": "str", "no_log": True},
        "families": {"type": "list", "elements": "str", "choices": list(FAMILIES), "default": ["ipv4", "evpn"]},
        "advertise": {"type": "str", "choices": ["own", "all"], "default": "own"},
        "update_source": {"type": "str"},
        "ebgp_multihop": {"type": "int"},
        "route_reflector_client": {"type": "bool", "default": False},
        "bfd": {"type": "bool", "default": False},
    },
}
_TEXTS = {"type": "list", "elements": "str", "default": []}
_INSTANCE = {"router_id": {"type": "str"}, "neighbors": _NEIGHBORS, "networks": _TEXTS}

ARGUMENTS: dict[str, Any] = {
    "state": {"type": "str", "choices": ["present", "claimed", "absent"], "default": "present"},
    "adopt": {"type": "bool", "default": False},
    "revision": {"type": "int"},
    "change": {"type": "dict", "default": {}},
    "step": {"type": "str", "choices": ["keep", "commit", "undo"]},
    "asn": {"type": "int"},
    "keepalive": {"type": "int", "default": 10},
    "hold_time": {"type": "int", "default": 30},
    **_INSTANCE,
    "vrfs": {
        "type": "list",
        "elements": "dict",
        "default": [],
        "options": {
            "name": {"type": "str", "required": True},
            "vni": {"type": "int"},
            "route_targets": _TEXTS,
            **_INSTANCE,
        },
    },
}
