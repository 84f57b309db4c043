"""Keep what matters of one kind's objects in memory, by a list and then a watch."""

from __future__ import annotations

import json
import logging
import threading
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from ...module_utils.api.client import Client
from ...module_utils.api.errors import MissingCrd
from ...module_utils.api.resources import Resource, name_of
from ...module_utils.errors import Failure
from ...module_utils.schema import Json

WATCH_SECONDS = 60  # a connection can die without a word
RELIST_SECONDS = 5  # also how soon a new CRD is found, and the pace for an account that may not watch
log = logging.getLogger(__name__)


class Mirror:
    def __init__(self, client: Client, resource: Resource, gist: Callable[[Json], Any], ended: threading.Event) -> None:
        """The first list may fail. Whatever fails later is tried again."""
        self._client, self._resource, self._gist, self._ended = client, resource, gist, ended
        self._lock = threading.Lock()
        self._objects: dict[str, Any] = {}
        threading.Thread(target=self._follow, args=(self._relist(),), daemon=True).start()

    def objects(self) -> dict[str, Any]:
        with self._lock:
            return dict(self._objects)

    def _follow(self, version: str) -> None:
        while not self._ended.is_set():
            try:
                if not version and not self._ended.wait(RELIST_SECONDS):
                    version = self._relist()
                version = version and self._watch(version)
            except (Failure, ValueError) as failure:
                log.warning("The %s will be listed again: %s", self._resource.plural, failure)
                version = ""

    def _relist(self) -> str:
        """Returns a version from before the list, so that the watch misses nothing."""
        try:
            version = self._client.request("list", self._resource, query={"limit": 1})["metadata"]["resourceVersion"]
            found = dict(self._client.list(self._resource, keep=lambda item: (name_of(item), self._gist(item))))
        except MissingCrd:
            version, found = "", {}
        with self._lock:
            self._objects = found
        return version

    def _watch(self, version: str) -> str:
        """Returns the version to go on from, or none after a gap."""
        query = {"watch": 1, "resourceVersion": version, "timeoutSeconds": WATCH_SECONDS, "allowWatchBookmarks": "true"}
        heard = ""
        for line in self._client.session.lines(f"{self._resource.path()}?{urlencode(query)}", WATCH_SECONDS + 5):
            event = json.loads(line)
            if self._ended.is_set() or event.get("type", "ERROR") == "ERROR":
                return ""
            item = event["object"]
            heard = item["metadata"]["resourceVersion"]
            with self._lock:
                if event["type"] == "DELETED":
                    self._objects.pop(name_of(item), None)
                elif event["type"] != "BOOKMARK":
                    self._objects[name_of(item)] = self._gist(item)
        return heard
