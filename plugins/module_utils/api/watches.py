"""Wait for nodes by watching, so that a wait ends at once and rereads only the nodes on which something happened.

A watch only says where to look. Decisions rest on plain reads, so a watch that fails costs time and nothing else.
"""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlencode

from ..errors import Failure
from ..schema import Json
from .client import Client
from .resources import NODES, PODS, Resource, name_of

RENEW_SECONDS = 10  # a connection can die without a word, so each watch ends after this, and all nodes are reread
LEAST_PAUSE, MOST_PAUSE = 0.05, 1.0


@dataclass(frozen=True)
class Source:
    """A kind whose objects each belong to one node."""

    resource: Resource
    namespace: str = ""
    field: str = "metadata.name"
    node_of: Callable[[Json], str] = name_of


OF_NODES = Source(NODES)
OF_PODS = Source(PODS, field="spec.nodeName", node_of=lambda pod: pod["spec"].get("nodeName", ""))


def follow(
    client: Client,
    nodes: Collection[str],
    sources: Sequence[Source],
    look: Callable[[set[str]], bool],
    seconds: float,
    alarms: Callable[[], Iterable[float]] = tuple,
) -> bool:
    """Call `look` until it is true, or the time is up.

    It gets the nodes that may have changed since: all at first and at last, and none in a second in which none did.
    `alarms` gives the monotonic times at which to look even without news.
    """
    news = _News(client, nodes)
    deadline = time.monotonic() + seconds
    unseen: set[str] = set()

    def check() -> bool:
        unseen.update(news.take() if time.monotonic() < deadline else nodes)
        done = look(set(unseen))
        unseen.clear()  # not after an outage
        return done

    def pause(left: float) -> None:
        now = time.monotonic()
        news.wait(min([left, *(alarm - now for alarm in alarms() if alarm > now)]))

    try:
        if nodes:
            for source in sources:
                news.watch(source)
        return bool(client.wait_for(check, deadline - time.monotonic(), pause))
    finally:
        news.ended = True


class _News:
    def __init__(self, client: Client, nodes: Collection[str]) -> None:
        self.ended = False
        self._client, self._nodes = client, frozenset(nodes)
        self._changed, self._condition = set(nodes), threading.Condition()

    def watch(self, source: Source) -> None:
        threading.Thread(target=self._follow, args=(source, self._version(source)), daemon=True).start()

    def take(self) -> set[str]:
        with self._condition:
            changed, self._changed = self._changed, set()
        return changed

    def wait(self, most: float) -> None:
        time.sleep(min(most, LEAST_PAUSE))
        with self._condition:
            self._condition.wait_for(lambda: self._changed, min(most, MOST_PAUSE))

    def _add(self, nodes: Collection[str]) -> None:
        with self._condition:
            self._changed.update(nodes)
            self._condition.notify()

    def _follow(self, source: Source, version: str) -> None:
        while True:
            again = time.monotonic() + MOST_PAUSE
            if version:
                self._read_events(source, version)
            time.sleep(max(0, again - time.monotonic()))
            if self.ended:
                return
            version = self._version(source)
            self._add(self._nodes)

    def _version(self, source: Source) -> str:
        """A watch without one would begin with every object there is."""
        with suppress(Failure, ValueError, KeyError):
            answer = self._client.session.send("GET", self._path(source, "limit=1"), None, "application/json", 5)
            return json.loads(answer.data)["metadata"]["resourceVersion"]
        return ""

    def _read_events(self, source: Source, version: str) -> None:
        only = f"{source.field}={min(self._nodes)}" if len(self._nodes) == 1 else ""
        query = {"watch": 1, "resourceVersion": version, "timeoutSeconds": RENEW_SECONDS, "fieldSelector": only}
        with suppress(Failure, ValueError, KeyError):
            for line in self._client.session.lines(self._path(source, urlencode(query)), RENEW_SECONDS + 2):
                event = json.loads(line)
                if self.ended or event["type"] == "ERROR":
                    return
                node = source.node_of(event["object"])
                if node in self._nodes:
                    self._add([node])

    def _path(self, source: Source, query: str) -> str:
        return f"{source.resource.path('', source.namespace)}?{query}"
