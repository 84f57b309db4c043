#!/usr/bin/python
# Copyright: The nodesmith.kube maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: host_agent_check
short_description: Check a node's network after a change
description:
  - Runs on the host, as root.
  - Checks that FRR runs, that the BGP sessions from before the agent's last apply are established unless they were
    removed, that interfaces are up, and that TCP connections from the node get an answer.
extends_documentation_fragment: nodesmith.kube.host
options:
  interfaces:
    description: Interfaces that must be up.
    type: list
    elements: str
    default: []
  targets:
    description: Each must accept or refuse a connection.
    type: list
    elements: dict
    default: []
    suboptions: &endpoint
      host:
        description: A name or an address.
        type: str
        required: true
      port:
        description: A TCP port.
        type: int
        required: true
  api_server:
    description: It must accept a connection.
    type: dict
    suboptions: *endpoint
  connect_timeout:
    description: Seconds for each attempt to connect.
    type: float
    default: 3
  retries:
    description: The number of attempts to connect.
    type: int
    default: 3
  wait_timeout:
    description: Seconds that FRR, its sessions and the interfaces may take to come up.
    type: int
    default: 30
"""

EXAMPLES = r"""
- name: Check that storage and the API server are still in reach
  nodesmith.kube.host_agent_check:
    interfaces: [ens1f0]
    targets: [{host: 192.0.2.50, port: 2049}]
    api_server: {host: 192.0.2.1, port: 6443}
"""

RETURN = r"""
failures:
  description: The checks that failed.
  returned: always
  type: list
  elements: dict
  contains:
    check:
      description: V(frr), V(bgp), V(interface), V(target), V(api_server), or V(agent) if the agent does not answer.
      type: str
    name:
      description: The service, peer, interface or address.
      type: str
    cause:
      description: What was seen.
      type: str
    refused:
      description: Whether the connection was refused, so that the path works and the server is down.
      type: bool
"""

from concurrent.futures import ThreadPoolExecutor

from ..module_utils.errors import Failure, listing
from ..module_utils.host import values
from ..module_utils.host.machine import Machine
from ..module_utils.host.module import run_module
from ..module_utils.host.system import require_supported
from ..module_utils.host_agent import client, health
from ..module_utils.schema import Json
from ..module_utils.waiting import retry_while

ENDPOINT = {"host": {"type": "str", "required": True}, "port": {"type": "int", "required": True}}
ARGUMENTS = {
    "interfaces": {"type": "list", "elements": "str", "default": []},
    "targets": {"type": "list", "elements": "dict", "default": [], "options": ENDPOINT},
    "api_server": {"type": "dict", "options": ENDPOINT},
    "connect_timeout": {"type": "float", "default": 3},
    "retries": {"type": "int", "default": 3},
    "wait_timeout": {"type": "int", "default": 30},
}


def check(machine: Machine, params: Json) -> list[health.Problem]:
    require_supported(machine)
    endpoints = [("target", target) for target in params["targets"]]
    endpoints += [("api_server", params["api_server"])] if params["api_server"] else []
    for _kind, endpoint in endpoints:
        values.integer(endpoint["port"], f"the port of {endpoint['host']}", 1, 65535)
    values.integer(params["retries"], "retries", 1, 100)
    if params["connect_timeout"] <= 0:
        raise values.refuse("connect_timeout", params["connect_timeout"], "above 0")
    try:
        sessions = client.call(machine, "Status")["sessions"]
    except client.Unreachable as error:
        return [health.Problem("agent", "nodesmith-agent.service", str(error))]
    local = retry_while(
        params["wait_timeout"],
        lambda: health.frr(machine, sessions) + health.interfaces(machine, params["interfaces"]),
        1,
    )

    def connect(entry: tuple[str, Json]) -> list[health.Problem]:
        return health.connection(
            entry[0], entry[1]["host"], entry[1]["port"], params["connect_timeout"], params["retries"]
        )

    # Side by side, because the deadline is running.
    with ThreadPoolExecutor(16) as pool:
        return local + [problem for found in pool.map(connect, endpoints) for problem in found]


def run(machine: Machine, params: Json, check_mode: bool) -> Json:
    try:
        problems = check(machine, params)
    except Failure as error:
        return {"failed": True, "msg": str(error), "failures": []}
    failed = {"failed": True, "msg": listing(map(str, problems))} if problems else {}
    return {**failed, "failures": [problem._asdict() for problem in problems]}


if __name__ == "__main__":
    run_module(run, ARGUMENTS)
