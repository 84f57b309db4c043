"""Keep a mirror up to date for as long as the event source runs."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable

from ...module_utils.api.client import Client
from ...module_utils.api.errors import MissingCrd
from ...module_utils.api.mirror import Gap, Gist, Mirror
from ...module_utils.api.resources import Resource
from ...module_utils.errors import Failure
from ...module_utils.schema import Json

WATCH_SECONDS = 60  # A connection can die without a word.
RELIST_SECONDS = 5  # This is also how soon a new CRD is found, and the pace for an account that may not watch.
log = logging.getLogger(__name__)


def followed(client: Client, resource: Resource, gist: Callable[[Json], Gist], ended: threading.Event) -> Mirror[Gist]:
    """The first list may fail. Whatever fails later is tried again."""
    mirror = Mirror(client, resource, gist)
    threading.Thread(target=_follow, args=(mirror, _relist(mirror), ended), daemon=True).start()
    return mirror


def _follow(mirror: Mirror[Gist], is_listed: bool, ended: threading.Event) -> None:
    while not ended.is_set():
        try:
            if is_listed:
                mirror.watch(WATCH_SECONDS, is_wanted=lambda: not ended.is_set())
            elif not ended.wait(RELIST_SECONDS):
                is_listed = _relist(mirror)
        except Gap:
            is_listed = False
        except Failure as failure:
            log.warning("The %s will be listed again: %s", mirror.resource.plural, failure)
            is_listed = False


def _relist(mirror: Mirror[Gist]) -> bool:
    """Return whether the cluster has the kind."""
    try:
        mirror.relist()
    except MissingCrd:
        mirror.clear()
        return False
    return True
