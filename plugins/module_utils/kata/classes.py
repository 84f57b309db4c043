"""The RuntimeClasses of the shims, and the pods that use them."""

from __future__ import annotations

from collections.abc import Collection

from .. import stored
from ..api.client import Client
from ..api.module import Task
from ..api.objects import ensure
from ..api.resources import MANAGED_BY, PODS, RUNTIME_CLASSES, labels_of, name_of, qualified_name
from ..errors import Failure, listing
from ..schema import Json
from . import records
from .releases import Shim
from .settings import Settings

OURS = {**MANAGED_BY, "app.kubernetes.io/name": "kata"}
BEFORE_ADOPTION = "nodesmith.kube/before-adoption"


def read_classes(client: Client) -> dict[str, Json]:
    return {name_of(found): found for found in client.list(RUNTIME_CLASSES)}


def ours(existing: dict[str, Json]) -> list[str]:
    return sorted(name for name, found in existing.items() if OURS.items() <= labels_of(found).items())


def refuse_foreign(existing: dict[str, Json], shims: list[str], settings: Settings) -> None:
    handlers = [Shim(shim).handler for shim in shims]
    foreign = [name for name in handlers if name in existing and name not in ours(existing)]
    if foreign and not settings.adopt:
        raise Failure(
            f"The RuntimeClass {listing(foreign)} belongs to another installer, such as kata-deploy or kubespray. "
            "Remove that installation, or stop it and set kata_adopt=true."
        )
    for name in foreign:
        if existing[name]["handler"] != name:
            raise Failure(f"The RuntimeClass {name} has another handler, which cannot be changed. Delete it.")


def overhead(shim: Shim, settings: Settings) -> Json:
    return {"podFixed": {**shim.overhead, **(settings.override(shim, "overhead") or {})}}


def ensure_class(task: Task, shim: Shim, settings: Settings, existing: dict[str, Json]) -> bool:
    old = existing.get(shim.handler, {})
    stale = dict.fromkeys(old.get("scheduling", {}).get("nodeSelector") or {})
    patch: Json = {
        "metadata": {"labels": OURS},
        "handler": shim.handler,
        "overhead": overhead(shim, settings),
        "scheduling": {
            "nodeSelector": {**stale, **records.node_selector(shim)},
            "tolerations": settings.tolerations or None,
        },
    }
    if old and shim.handler not in ours(existing):
        before = {key: old.get(key) for key in ("overhead", "scheduling")}
        patch["metadata"]["annotations"] = {BEFORE_ADOPTION: stored.encode(before, records.FORMAT)}
    return ensure(task, RUNTIME_CLASSES, shim.handler, patch).changed


def blocking_pods(client: Client, classes: Collection[str], finished_too: bool = False) -> str:
    """Return a message that names the pods which still use these RuntimeClasses, or an empty string."""
    if not classes:
        return ""

    def user(pod: Json) -> str | None:
        return qualified_name(pod) if pod["spec"].get("runtimeClassName") in classes else None

    selector = "" if finished_too else "status.phase!=Succeeded,status.phase!=Failed"
    pods = client.list(PODS, field_selector=selector, keep=user)
    if not pods:
        return ""
    return f"These pods still use the RuntimeClass {listing(sorted(classes))}: {listing(pods)}. Delete them first."
