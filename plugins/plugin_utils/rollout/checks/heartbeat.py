"""A Node stays Ready for most of a minute after its kubelet died. Only a new heartbeat shows that it lives."""

from __future__ import annotations

from collections.abc import Collection

from ....module_utils.api import watches
from ....module_utils.api.client import Client
from ....module_utils.api.resources import LEASES, NODES, condition_of
from ....module_utils.cluster.nodes import slim
from ....module_utils.schema import Json

HEARTBEAT_NAMESPACE = "kube-node-lease"
HEARTBEATS = watches.Source(LEASES, HEARTBEAT_NAMESPACE)
HEARTBEAT_SECONDS = 12  # kubelet renews its Lease every 10


def await_healthy(
    client: Client, names: Collection[str], seconds: float, pause: float = 0, undisturbed: Collection[str] = ()
) -> dict[str, str]:
    """After the pause, wait until each node is Ready by a heartbeat newer than this call. Returns those that fail.

    For the `undisturbed`, whose kubelets the change cannot have stopped or cut off, Ready is enough.
    """
    if not names:
        return {}
    # Heartbeats are compared with each other, never with our clock.
    baseline = {name: beat for name, (beat, _ready) in _observe(client, set(names) - set(undisturbed)).items()}
    waiting = dict.fromkeys(names, "")

    def all_healthy(changed: set[str]) -> bool:
        due = changed & waiting.keys()
        seen = _observe(client, due)
        for name in due:
            beat, ready = seen.get(name, (None, {"message": "its Node object is gone"}))
            if ready.get("status") != "True":
                waiting[name] = f"It is not Ready: {ready.get('message') or 'no cause is given'}"
            elif name not in undisturbed and beat == baseline.get(name):
                waiting[name] = "Its kubelet has sent no heartbeat"
            else:
                del waiting[name]
        return not waiting

    client.wait_for(lambda: False, pause)
    watches.follow(client, names, [watches.OF_NODES, HEARTBEATS], all_healthy, seconds)
    return {name: f"The node was not healthy within {seconds:g} s. {cause}." for name, cause in waiting.items()}


def _observe(client: Client, names: Collection[str]) -> dict[str, tuple[object, Json]]:
    leases = client.find_many(LEASES, names, HEARTBEAT_NAMESPACE)
    seen: dict[str, tuple[object, Json]] = {}
    for name, node in client.find_many(NODES, names, keep=slim).items():
        ready = condition_of(node, "Ready")
        seen[name] = (leases.get(name, {}).get("spec", {}).get("renewTime"), ready.get("lastHeartbeatTime")), ready
    return seen
