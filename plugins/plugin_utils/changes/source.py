"""The event source nodesmith.kube.changes: one event for each burst of changes, once no rollout is running."""

from __future__ import annotations

import logging
import os
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any

from ...module_utils.api import connection
from ...module_utils.api.client import Client
from ...module_utils.api.errors import Unavailable
from ...module_utils.api.resources import NODES, Resource
from ...module_utils.cluster import lock
from ...module_utils.errors import Failure, listing
from ...module_utils.schema import FLAG, Json, between, boolean, read_fields
from . import picture
from .following import followed

LOOK_SECONDS = 0.5
LONGEST_BURST = 12  # times quiet_seconds
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    quiet_seconds: Annotated[int, between(1, 3600)] = 5
    catch_up: Annotated[bool, FLAG] = False


def follow(arguments: Mapping[str, Any], emit: Callable[[Json], object], ended: threading.Event) -> None:
    options, client = _read(arguments)
    nodes = followed(client, NODES, picture.node_of, ended)
    mirrors = {resource: followed(client, resource, gist, ended) for resource, gist in picture.GISTS.items()}

    def look() -> tuple[dict[str, picture.Node], dict[Resource, Json]]:
        return nodes.objects(), {kind: mirror.objects() for kind, mirror in mirrors.items()}

    told = seen = picture.reached(*look())
    log.info("Watching %d Ready nodes.", len(told.nodes))
    missed = [picture.Cause("site", "", "the source has started")] if options.catch_up else []
    first = latest = time.monotonic()
    while not ended.wait(LOOK_SECONDS):
        live = look()
        now = time.monotonic()
        earlier = seen
        seen = picture.taken(*live, told)
        found = missed + picture.causes(told, seen)
        if not found:
            told, first = seen, now
        elif picture.causes(earlier, seen):
            latest = now
        due = min(latest + options.quiet_seconds, first + LONGEST_BURST * options.quiet_seconds)
        if found and now >= due and not _is_locked(client):
            emit(picture.event_of(found))
            told, missed, first = picture.reached(*live), [], now


def _read(arguments: Mapping[str, Any]) -> tuple[Options, Client]:
    own = [one.name for one in fields(Options)]
    if unknown := sorted(arguments.keys() - {*own, *connection.ARGUMENT_SPEC}):
        known = ", ".join([*own, *connection.ARGUMENT_SPEC])
        raise Failure(f"The source nodesmith.kube.changes has no argument {listing(unknown)}. It has {known}.")
    given = dict(arguments)
    if given.get("validate_certs") is not None:
        given["validate_certs"] = boolean(given["validate_certs"], "validate_certs")
    options = read_fields(Options, {name: given[name] for name in own if name in given}, "")
    return options, Client(connection.choose(given, os.environ))


def _is_locked(client: Client) -> bool:
    try:
        return lock.is_held(client)
    except Unavailable as outage:
        log.warning("The event waits for the API server: %s", outage)
        return True
