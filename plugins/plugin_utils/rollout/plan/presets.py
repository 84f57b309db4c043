"""Ready-made gates for storage and databases. Each says what is wrong with one object."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from ....module_utils.api.resources import Resource, annotations_of
from ....module_utils.errors import listing
from ....module_utils.schema import Json

POSTGRES_HEALTHY = "Cluster in healthy state"


@dataclass(frozen=True)
class Preset:
    resource: Resource
    unfit: Callable[[Json, datetime], str]  # the time is that after which its status must have been taken


def _ceph(cluster: Json, since: datetime) -> str:
    """Rook asks Ceph once a minute, so a HEALTH_OK may be from before the change."""
    ceph = (cluster.get("status") or {}).get("ceph") or {}
    if ceph.get("health") != "HEALTH_OK":
        return f"it has {ceph.get('health', 'no health')} {listing(ceph.get('details') or (), 3)}".strip()
    fresh = ceph.get("lastChecked") and datetime.fromisoformat(ceph["lastChecked"]) >= since
    return "" if fresh else f"Rook has not checked it since {since:%H:%M:%S} UTC"


def _longhorn(volume: Json, _since: datetime) -> str:
    status = volume.get("status") or {}
    robustness = status.get("robustness") or "unknown"
    fine = robustness == "healthy" or (robustness == "unknown" and status.get("state") == "detached")
    return "" if fine else f"it is {robustness}"


def _postgres(cluster: Json, _since: datetime) -> str:
    status, wanted = cluster.get("status") or {}, cluster["spec"].get("instances", 1)
    if annotations_of(cluster).get("cnpg.io/hibernation") == "on":
        return ""
    if status.get("phase") != POSTGRES_HEALTHY:
        return f"its phase is {status.get('phase') or 'missing'}"
    ready = status.get("readyInstances", 0)
    return "" if ready >= wanted else f"{ready} of its {wanted} instances are ready"


PRESETS = {
    "rook_ceph": Preset(Resource("ceph.rook.io", "v1", "cephclusters", "CephCluster", custom=True), _ceph),
    "longhorn": Preset(Resource("longhorn.io", "v1beta2", "volumes", "Volume", custom=True), _longhorn),
    "cloudnative_pg": Preset(Resource("postgresql.cnpg.io", "v1", "clusters", "Cluster", custom=True), _postgres),
}
