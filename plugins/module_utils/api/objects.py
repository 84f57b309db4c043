"""Bring one object to a wanted state. `changed` and the diff both come from one before-and-after pair."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..errors import Failure
from ..schema import Json
from .client import Client, pinned, retry_conflicts
from .errors import MissingCrd, NotFound
from .resources import Resource, finalizers_of, is_deleted

if TYPE_CHECKING:
    from .module import Task

SERVER_FIELDS = ("managedFields", "resourceVersion", "generation", "uid", "creationTimestamp")
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"  # a second copy of the spec, secrets included


@dataclass(frozen=True)
class Outcome:
    before: Json | None
    after: Json | None

    @property
    def changed(self) -> bool:
        return _comparable(self.before) != _comparable(self.after)

    def report(self, key: str, redact: Callable[[Json], Json] = lambda obj: obj) -> Json:
        """A module's result, with the object under `key`."""
        result: Json = {"changed": self.changed, key: redact(presentable(self.after)) if self.after else None}
        if self.changed:
            sides = {"before": self.before, "after": self.after}
            result["diff"] = {side: redact(_comparable(obj)) if obj else {} for side, obj in sides.items()}
        return result


def ensure(
    task: Task,
    resource: Resource,
    name: str,
    patch: Json,
    namespace: str = "",
    check: Callable[[Json | None, Json], None] = lambda before, after: None,
) -> Outcome:
    """Create the object from the merge patch, or merge the patch into it.

    `check` sees the object before and after, ahead of any write, and raises to refuse it.
    """
    client = task.client

    def attempt() -> Outcome:
        before = find_if_served(client, resource, name, namespace)
        wanted = merge_patch(before or {"metadata": {"name": name}}, patch)
        if wanted == before:
            return Outcome(before, before)
        check(before, wanted)
        if before:
            return Outcome(
                before, client.patch(resource, name, pinned(patch, before), namespace, dry_run=task.check_mode)
            )
        try:
            return Outcome(None, client.create(resource, wanted, namespace, dry_run=task.check_mode))
        except MissingCrd:
            if task.check_mode:  # the real run installs the CRD first
                return Outcome(None, wanted)
            raise

    return retry_conflicts(attempt)


def remove(
    task: Task, resource: Resource, name: str, namespace: str = "", wait_seconds: float | None = None
) -> Outcome:
    client = task.client
    before = find_if_served(client, resource, name, namespace)
    if not before:
        return Outcome(None, None)
    leaving = is_deleted(before)
    if not leaving:
        client.delete(resource, name, namespace, dry_run=task.check_mode)
    if wait_seconds is not None and not task.check_mode:
        client.wait_for(lambda: client.find(resource, name, namespace) is None, wait_seconds)
        if left := client.find(resource, name, namespace):
            finalizers = ", ".join(finalizers_of(left))
            raise Failure(
                f"{resource.kind} {name} is still there after {wait_seconds:g} s, held by the finalizers {finalizers}. "
                "Look at its status and at the controller that owns them."
            )
    return Outcome(before, before if leaving else None)


def remove_finalizers(client: Client, resource: Resource, name: str, namespace: str, unwanted: Collection[str]) -> None:
    def decide(current: Json) -> Json | None:
        kept = [finalizer for finalizer in finalizers_of(current) if finalizer not in unwanted]
        return {"metadata": {"finalizers": kept}} if kept != finalizers_of(current) else None

    with suppress(NotFound):
        client.update(resource, name, decide, namespace)


def find_if_served(client: Client, resource: Resource, name: str, namespace: str = "") -> Json | None:
    try:
        return client.find(resource, name, namespace)
    except MissingCrd:
        return None


def list_if_served(client: Client, resource: Resource, **options: Any) -> list[Any]:
    """A missing CRD means that the feature is not in use. Every other failed read stays an error."""
    try:
        return client.list(resource, **options)
    except MissingCrd:
        return []


def merge_patch(target: Any, patch: Any) -> Any:
    """What the server makes of a JSON merge patch (RFC 7386)."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged


def replacing(old: Any, new: Any) -> Any:
    """The merge patch that leaves exactly `new`."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return {**dict.fromkeys(old), **{key: replacing(old.get(key), value) for key, value in new.items()}}


def presentable(obj: Json) -> Json:
    """The object without bookkeeping that only bloats output."""
    metadata = {key: value for key, value in obj["metadata"].items() if key != "managedFields"}
    if LAST_APPLIED in metadata.get("annotations", {}):
        metadata["annotations"] = {key: value for key, value in metadata["annotations"].items() if key != LAST_APPLIED}
    return {**obj, "metadata": metadata}


def _comparable(obj: Json | None) -> Json:
    if not obj:
        return {}
    metadata = presentable(obj)["metadata"]
    return {**obj, "metadata": {key: value for key, value in metadata.items() if key not in SERVER_FIELDS}}
