"""What a plan needs to know of the cluster, by one list of each kind."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..api.client import Client
from ..api.resources import condition_of, labels_of, name_of
from ..cluster.nodes import read_nodes
from ..schema import Json
from . import certificates, manager
from .cluster import View
from .conversion import JOB_LABEL, JOBS
from .pools import pool_types
from .settings import Settings


@dataclass(frozen=True)
class Survey:
    mode: str
    pool_types: dict[str, str]
    views: dict[str, View]


def take(client: Client, settings: Settings, names: Sequence[str] | None = None) -> Survey:
    mode = settings.mode
    if mode == "auto":
        mode = "delegate" if manager.controller_runs(client, settings.namespace) else "host"
    types = pool_types(client)
    views = {name_of(node): View.of(node, types) for node in read_nodes(client, names)}
    if mode == "host":
        for node, job in client.list(JOBS, label_selector=JOB_LABEL, keep=_if_open):
            if node in views:
                views[node] = replace(views[node], job=job)
        for request in certificates.pending(client) if settings.approve_certificates else ():
            if view := views.get(request.node):
                views[request.node] = replace(view, requests=(*view.requests, request.item))
    return Survey(mode, types, views)


def _if_open(job: Json) -> tuple[str, str] | None:
    if any(condition_of(job, end).get("status") == "True" for end in ("Complete", "Failed")):
        return None
    return labels_of(job)[JOB_LABEL], f"{job['metadata']['namespace']}/{name_of(job)}"
