"""The running FRR: its service, its configuration, its sessions and its VNIs."""

from __future__ import annotations

import json
import re
import tempfile
import time
from collections.abc import Collection
from typing import Any

from ..errors import Failure, listing
from ..host.machine import Machine
from ..host.systemd import Unit
from ..text import redact
from . import tree
from .tree import Tree

# Removing a neighbour's AS removes the neighbour, and bgpd learns of a removed VNI a moment later.
_PASSES = 4
_ADVICE = "see `journalctl -u frr`"
# From FRR 9 on, vtysh says these of each daemon, and they would crowd out what went wrong.
_PROGRESS = re.compile(r"\[\d+\|\w+\] (sending configuration|done)|Waiting for children .*")


def service(machine: Machine) -> Unit:
    return Unit(machine, "frr.service")


def restart(machine: Machine) -> None:
    try:
        service(machine).restart()
    except Failure as error:  # FRR's log repeats the lines that it refuses
        raise Failure(redact(str(error))) from None


def daemons(machine: Machine) -> set[str]:
    code, output = machine.run(["vtysh", "-c", "show daemons"])
    return set() if code else set(output.split())


def running(machine: Machine) -> Tree:
    return tree.parse(_show(machine, "show running-config"))


def check(machine: Machine, text: str) -> None:
    """Let FRR's own parser read the text; nothing is loaded."""
    code, output = _with_file(machine, text, "--dryrun")
    if code:
        raise Failure(f"FRR refuses the configuration, which was not loaded: {_complaints(output)}")


def converge(machine: Machine, wanted: Tree, present: Tree) -> None:
    """Send FRR the difference until it shows `wanted`.

    frr-reload.py is not used: it starts vtysh once for each removed line, logs passwords, and switches the
    kernel's forwarding to whatever the file implies.
    """
    wanted, present, output = tree.managed(wanted), tree.managed(present), ""
    for attempt in range(_PASSES):
        if present == wanted:
            return
        time.sleep(0.5 * attempt)
        # vtysh goes on after a failed line. What counts is what FRR shows afterwards.
        output = _with_file(machine, tree.script(present, wanted))[1]
        present = tree.managed(running(machine))
    if present != wanted:
        lacking = listing(tree.differences(present, wanted), 5)
        raise Failure(f"FRR did not take these changes: {lacking}. It said: {_complaints(output) or 'nothing'}")


def has_bgp(machine: Machine) -> bool:
    """A package that has just been installed runs without bgpd."""
    return service(machine).active and "bgpd" in daemons(machine)


def sessions(machine: Machine) -> dict[str, str]:
    """The state of each BGP session, by peer; outside the default VRF by `vrf/peer`."""
    return {
        peer if vrf == "default" else f"{vrf}/{peer}": facts["state"]
        for vrf, families in _json(machine, "show bgp vrf all summary json").items()
        for family in families.values()
        if isinstance(family, dict)
        for peer, facts in family.get("peers", {}).items()
    }


def established(states: dict[str, str]) -> list[str]:
    return sorted(peer for peer, state in states.items() if state == "Established")


def sessions_down(machine: Machine, peers: Collection[str] | None) -> dict[str, str]:
    """Of these peers, or of all, the ones that are configured and not established."""
    states = sessions(machine).items()
    return {peer: state for peer, state in states if state != "Established" and (peers is None or peer in peers)}


def vnis(machine: Machine) -> dict[int, str]:
    """L2 or L3 for each VNI that zebra has a device for and bgpd has heard of."""
    zebra = _json(machine, "show evpn vni json")
    bgpd = _json(machine, "show bgp l2vpn evpn vni json")
    return {
        int(vni): facts["type"]
        for vni, facts in zebra.items()
        if bgpd.get(vni, {}).get("type") == facts["type"] and bgpd[vni].get("inKernel", "True") in ("True", True)
    }


def _json(machine: Machine, command: str) -> dict[str, Any]:
    output = _show(machine, command)
    try:
        return dict(json.loads(output or "{}"))
    except ValueError:
        raise Failure(f"FRR answered `{command}` with: {output.strip()[:200]}; {_ADVICE}") from None


def _show(machine: Machine, command: str) -> str:
    code, output = machine.run(["vtysh", "-c", command])
    if code:
        raise Failure(f"FRR does not answer `{command}`: {output.strip()[:200]}; {_ADVICE}")
    return output


def _with_file(machine: Machine, text: str, *options: str) -> tuple[int, str]:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".conf") as file:
        file.write(text)
        file.flush()
        return machine.run(["vtysh", *options, "-f", file.name])


def _complaints(output: str) -> str:
    said = filter(None, map(str.strip, output.splitlines()))
    return listing((redact(line) for line in said if not _PROGRESS.fullmatch(line)), 6)
