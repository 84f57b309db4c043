"""A stand-in for the kubelets of Node objects that have none: it renews their Leases."""

import threading
from datetime import UTC, datetime

from plugins.module_utils.api.resources import LEASES, NODES, name_of
from plugins.module_utils.cluster.lock import MICRO_TIME
from plugins.plugin_utils.rollout.checks.heartbeat import HEARTBEAT_NAMESPACE


class HeartbeatStandIn(threading.Thread):
    """A context manager. It beats for the nodes that `chosen` picks, except those in `silent`."""

    def __init__(self, client, chosen, seconds=0.2):
        super().__init__()
        self.silent = set()
        self._client, self._chosen, self._seconds, self._ended = client, chosen, seconds, threading.Event()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_details):
        self._ended.set()
        self.join()

    def due(self):
        return {name_of(node) for node in self._client.list(NODES) if self._chosen(node)}

    def run(self):
        leases = set()
        while not self._ended.wait(self._seconds):
            for name in self.due() - self.silent:
                if name not in leases:
                    leases.add(name_of(self._client.create(LEASES, {"metadata": {"name": name}}, HEARTBEAT_NAMESPACE)))
                renewal = {"spec": {"renewTime": datetime.now(UTC).strftime(MICRO_TIME)}}
                self._client.patch(LEASES, name, renewal, HEARTBEAT_NAMESPACE)
