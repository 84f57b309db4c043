"""The plan for a host that has no agent yet, and so no netlink library."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ..host.machine import Machine
from . import devices, reconciler
from .config import Config
from .devices import GROUP, Link, Tunnel


def plan(machine: Machine, config: Config) -> dict[str, list[str]]:
    wanted = config.parse()
    output = machine.must(["ip", "-json", "-details", "address"], "Install iproute2.")
    present = {found["ifname"]: _link(found) for found in json.loads(output)}
    target = reconciler.target_of(machine, wanted, present)
    changes = [f"+ {link.kind} {name}" for name, link in target.links.items() if name not in present]
    changes += [f"- device {name}" for name in devices.steps(target.links, present).delete]
    changes += [f"adopt {link.name}" for link in target.adopted]
    return {
        "changes": [*changes, *(["configure FRR"] if target.frr else [])],
        "warnings": reconciler.warnings(machine, wanted.network),
    }


def _link(found: Mapping[str, Any]) -> Link:
    kind = found.get("linkinfo", {}).get("info_kind", "device")
    data = found.get("linkinfo", {}).get("info_data", {})
    tunnel = None
    if kind == "vxlan":
        learning = data.get("learning", True)
        tunnel = Tunnel(data.get("id"), data.get("local"), data.get("link", ""), data.get("port"), learning)
    return Link(
        found["ifname"],
        kind,
        tunnel,
        data.get("table") if kind == "vrf" else None,
        found.get("link", devices.ELSEWHERE) if kind == "veth" else None,
        owned=found.get("group") == str(GROUP),
        mac=found.get("address"),
        mtu=found["mtu"],
        master=found.get("master", ""),
        addresses=frozenset(f"{address['local']}/{address['prefixlen']}" for address in found["addr_info"]),
    )
