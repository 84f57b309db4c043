#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: frr_info
short_description: Read FRR's BGP sessions and VNIs, and wait for sessions
description:
  - Runs on the host, as root. A host on which FRR does not run has no sessions and no VNIs.
extends_documentation_fragment: nodesmith.kube.host
options:
  wait_timeout:
    description: Fail unless the sessions are established within so many seconds. With 0 nothing is required.
    type: int
    default: 0
  peers:
    description: The sessions to wait for; by default all. A peer that is no longer configured is ignored.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Wait for every BGP session
  nodesmith.kube.frr_info:
    wait_timeout: 60
  register: frr
"""

RETURN = r"""
active:
  description: Whether C(frr.service) runs.
  returned: success
  type: bool
sessions:
  description: The state of each session, by peer; outside the default VRF by C(vrf/peer).
  returned: success
  type: dict
  sample: {192.0.2.12: Established, vr.blue/vd.blue: Active}
established:
  description: The peers whose session is established.
  returned: success
  type: list
  elements: str
vnis:
  description: V(L2) or V(L3), by VNI.
  returned: success
  type: dict
"""

from ..module_utils.errors import Failure, listing
from ..module_utils.frr import vtysh
from ..module_utils.host.machine import Machine
from ..module_utils.host.module import run_module
from ..module_utils.host.system import require_supported
from ..module_utils.schema import Json
from ..module_utils.waiting import retry_while


def run(machine: Machine, params: Json, check_mode: bool) -> Json:
    require_supported(machine)
    active, wait = vtysh.service(machine).active, params["wait_timeout"]
    if wait and not active:
        raise Failure("frr.service is not running; see `journalctl -u frr`.")
    if wait and (down := retry_while(wait, lambda: vtysh.sessions_down(machine, params["peers"]), 1)):
        raise Failure(
            f"After {wait} s BGP is not established with {listing(f'{peer} ({it})' for peer, it in down.items())}. "
            "Compare AS numbers and passwords on both sides; `vtysh -c 'show bgp neighbors'` gives the last error."
        )
    sessions, vnis = (vtysh.sessions(machine), vtysh.vnis(machine)) if vtysh.has_bgp(machine) else ({}, {})
    kinds = {str(vni): kind for vni, kind in vnis.items()}
    return {"active": active, "sessions": sessions, "established": vtysh.established(sessions), "vnis": kinds}


if __name__ == "__main__":
    run_module(run, {"wait_timeout": {"type": "int", "default": 0}, "peers": {"type": "list", "elements": "str"}})
