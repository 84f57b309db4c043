"""An event whenever a cluster's wanted state has changed."""

from __future__ import annotations

import asyncio
import importlib
import sys
import threading
from pathlib import Path
from typing import Any

DOCUMENTATION = r"""
short_description: Say which playbook of nodesmith.kube a change in the cluster calls for
description:
  - Watches KataConfigs, network resources, node configs that were written directly, and Nodes.
  - An event has C(playbook) (V(kata), V(network), V(yurt) or V(site)), C(reasons), and C(nodes) (none for all).
  - It also takes the connection options of the collection's modules, such as C(kubeconfig) and C(context).
options:
  quiet_seconds:
    description: Changes that follow each other within this time become one event.
    type: int
    default: 5
  catch_up:
    description: Begin with an event for C(site), since nobody watched before.
    type: bool
    default: false
"""

EXAMPLES = r"""
- nodesmith.kube.changes:
    catch_up: true
"""


async def main(queue: asyncio.Queue[dict[str, Any]], args: dict[str, Any]) -> None:
    # ansible-rulebook loads this as a file, without Ansible's finder of collections.
    sys.path.append(str(Path(__file__).parents[7]))
    source = importlib.import_module("ansible_collections.nodesmith.kube.plugins.plugin_utils.changes.source")
    loop, ended = asyncio.get_running_loop(), threading.Event()

    def emit(event: dict[str, Any]) -> None:
        asyncio.run_coroutine_threadsafe(queue.put(event), loop)

    try:
        await asyncio.to_thread(source.follow, args, emit, ended)
    finally:
        ended.set()
