"""All Nodes, for each look at the cluster. A large cluster takes seconds to list, so it is listed once and watched."""

from __future__ import annotations

import threading
import time
from collections.abc import Collection
from contextlib import suppress

from ....module_utils.api.client import PAGE_SIZE, Client
from ....module_utils.api.mirror import Mirror
from ....module_utils.api.resources import NODES
from ....module_utils.cluster.fleet import NodeState
from ....module_utils.cluster.nodes import slim
from ....module_utils.errors import Failure
from ....module_utils.schema import Json

MOST_NODES_TO_LIST = PAGE_SIZE
# A connection can die without a word. So each watch is short, and one that has not ended in time is not believed.
# What the engine sees is then never much older than a paged list is when its last page arrives.
WATCH_SECONDS = 2
GRACE_SECONDS = 1


class LiveFleet:
    def __init__(self, client: Client, topology_key: str) -> None:
        self._client = client
        self._topology_key = topology_key
        self._watched: _Watched | None = None
        self._reading_ahead: threading.Thread | None = None

    def read_ahead(self) -> None:
        """Begin the first list, so that it goes on while Ansible runs the opening tasks."""

        def list_quietly() -> None:
            with suppress(Failure):  # The first look meets the same failure, and reports it.
                self._list()

        self._reading_ahead = threading.Thread(target=list_quietly, daemon=True)
        self._reading_ahead.start()

    def read(self, just_written: Collection[str] = ()) -> dict[str, NodeState]:
        """A watch lags a little, so the nodes that the run has `just_written` are read one by one."""
        if self._reading_ahead:
            self._reading_ahead.join()
        watched = self._watched
        if watched and watched.is_current:
            fleet = watched.mirror.objects()
            found = self._client.find_many(NODES, just_written, keep=slim)
            for name in just_written:
                if name in found:
                    fleet[name] = self._state_of(found[name])
                else:
                    fleet.pop(name, None)
            return fleet
        return self._list()

    def _list(self) -> dict[str, NodeState]:
        mirror = Mirror(self._client, NODES, self._state_of)
        mirror.relist()
        fleet = mirror.objects()
        if self._watched:
            self._watched.stop()
        self._watched = _Watched(mirror) if len(fleet) > MOST_NODES_TO_LIST else None
        return fleet

    def _state_of(self, node: Json) -> NodeState:
        return NodeState.of(slim(node), self._topology_key)


class _Watched:
    """It follows a mirror until the first gap, such as that of an account without the right to watch."""

    def __init__(self, mirror: Mirror[NodeState]) -> None:
        self.mirror = mirror
        self._is_stopped = False
        self._watch_began = time.monotonic()
        threading.Thread(target=self._follow, daemon=True).start()

    @property
    def is_current(self) -> bool:
        return not self._is_stopped and time.monotonic() < self._watch_began + WATCH_SECONDS + GRACE_SECONDS

    def stop(self) -> None:
        self._is_stopped = True

    def _follow(self) -> None:
        try:
            with suppress(Failure):
                while not self._is_stopped:
                    self.mirror.watch(WATCH_SECONDS)
                    self._watch_began = time.monotonic()
        finally:
            self.stop()
