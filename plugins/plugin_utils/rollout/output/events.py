"""Hand a run's new events to those who follow it live: the terminal, and the Nodes' Events."""

from __future__ import annotations

import threading
from collections.abc import Callable
from copy import copy

from ....module_utils.api.client import Client, in_parallel
from ....module_utils.api.resources import EVENTS
from ....module_utils.errors import Failure, Interrupted, listing
from ..plan.run import Event, Happened, Run
from . import progress

MOST_MESSAGE = 1000
EVENT_SECONDS = 5
EVENTS_LOST = "Events are missing"
_PUBLISHING = threading.Lock()  # Nodes that flow have a thread each.


def publish(run: Run, client: Client, show: Callable[[str], None]) -> None:
    with _PUBLISHING:
        fresh = run.events[run.published :]
        run.published += len(fresh)
        for line in progress.lines(run, fresh):
            show(line)
    # Events may have an etcd and a rate limit of their own. They are no reason to keep a node waiting or half-changed.
    impatient = copy(client)
    impatient.patience, impatient.read_seconds = 0, EVENT_SECONDS
    for kind in (Happened.ADMITTED, Happened.CLOSED):
        in_parallel(lambda event: _announce(run, impatient, event), [event for event in fresh if event.kind == kind])


def _announce(run: Run, client: Client, event: Event) -> None:
    node = run.nodes[event.node]
    now = client.timestamp()
    names = listing(entry.name for entry in node.entries)
    closed = event.kind == Happened.CLOSED
    if not closed:
        message = f"{event.text} {names}"
    elif node.phase == "removed":
        message = f"Removed by {names}"
    else:
        message = node.public_reason or names
    by_user = f" by {run.user}" if run.user else ""
    body = {
        "metadata": {"generateName": "nodesmith-rollout-"},
        # kubelet gives its Node's name as the UID, and every version of kubectl describe looks for that.
        "involvedObject": {"apiVersion": "v1", "kind": "Node", "name": node.name, "uid": node.name},
        "type": "Warning" if node.failed else "Normal",
        "reason": "Rollout" + (event.text.title().replace("_", "") if closed else "Started"),
        "message": f"{message[:MOST_MESSAGE]} (run {run.id}{by_user})",
        "source": {"component": "nodesmith.kube"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    try:
        client.create(EVENTS, body, "default")
    except Interrupted:
        raise
    except Failure as failure:
        if not any(warning.startswith(EVENTS_LOST) for warning in run.warnings):
            run.warn(f"{EVENTS_LOST}: {failure}")
