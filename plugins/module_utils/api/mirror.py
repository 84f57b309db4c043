"""Keep what matters of one kind's objects in memory, by a list and then a watch."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar
from urllib.parse import urlencode

from ..errors import Failure
from ..schema import Json
from .client import Client
from .resources import Resource, name_of

Gist = TypeVar("Gist")


class Gap(Failure):
    """The mirror may have missed a change, and must list again."""


class Mirror(Generic[Gist]):
    def __init__(self, client: Client, resource: Resource, gist: Callable[[Json], Gist]) -> None:
        self.resource = resource
        self._client = client
        self._gist = gist
        self._lock = threading.Lock()
        self._objects: dict[str, Gist] = {}
        self._version = ""

    def objects(self) -> dict[str, Gist]:
        with self._lock:
            return dict(self._objects)

    def clear(self) -> None:
        with self._lock:
            self._objects = {}

    def relist(self) -> None:
        # The version is from before the list, so that the watch misses nothing.
        self._version = self._client.request("list", self.resource, query={"limit": 1})["metadata"]["resourceVersion"]
        found = dict(self._client.list(self.resource, keep=lambda item: (name_of(item), self._gist(item))))
        with self._lock:
            self._objects = found

    def watch(self, seconds: int, is_wanted: Callable[[], bool] = lambda: True) -> None:
        """Take in the changes of the next seconds. After a Failure, only `relist` makes the mirror right again."""
        query = {"watch": 1, "resourceVersion": self._version, "timeoutSeconds": seconds, "allowWatchBookmarks": "true"}
        began = time.monotonic()
        has_heard = False
        for line in self._client.session.lines(f"{self.resource.path()}?{urlencode(query)}", seconds + 5):
            if not is_wanted():
                return
            self._take(line)
            has_heard = True
        if not has_heard and time.monotonic() - began < seconds / 2:
            raise Gap("The watch has ended early, and without a word.")

    def _take(self, line: bytes) -> None:
        try:
            event = json.loads(line)
        except ValueError:
            raise Gap("The watch has sent something that is no event.") from None
        if event.get("type", "ERROR") == "ERROR":
            # A refusal comes as a plain Status, and a version that is too old as an event that holds one.
            raise Gap(event.get("object", event).get("message", "The watch has failed."))
        item = event["object"]
        self._version = item["metadata"]["resourceVersion"]
        with self._lock:
            if event["type"] == "DELETED":
                self._objects.pop(name_of(item), None)
            elif event["type"] != "BOOKMARK":
                self._objects[name_of(item)] = self._gist(item)
