"""Write, recreate and delete a Configuration."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from ..api import objects
from ..api.errors import Conflict, Forbidden
from ..api.module import Task
from ..api.objects import Outcome
from ..api.resources import CONFIG_MAPS, SECRETS, finalizers_of, is_deleted, qualified_name
from ..errors import Failure, listing
from ..schema import Json
from . import finalizers, specs
from .finalizers import Liveness
from .instances import CONFIGURATIONS, INSTANCES, Deletable, Instance
from .release import clear_finalizers

SOURCES = {source.kind: source for source in (SECRETS, CONFIG_MAPS)}
# Holds the old object, and with it the fields that the task does not name, until the new one can be created.
RECREATING = "nodesmith.kube/recreate"
DEAD_NODE_REMEDY = "Set remove_finalizers, and name a dead node whose Node still exists in dead_nodes."


@dataclass(frozen=True)
class Configuration:
    task: Task
    name: str
    namespace: str
    wait_seconds: int
    remove_finalizers: bool
    dead_nodes: Collection[str]

    def __str__(self) -> str:
        return f"Configuration {self.namespace}/{self.name}"

    def ensure(self, given: Json, *, recreate: bool, check_references: bool) -> tuple[Outcome, bool]:
        """Create or update the Configuration. Return the outcome, and whether the object was recreated."""
        before = self._find()
        current = (before or {}).get("spec", {})
        try:
            patch = specs.patch_from(given, current)
            spec = objects.merge_patch(current, patch)
            warnings = specs.check(spec)
        except Failure as failure:
            raise Failure(f"{self}: {failure}") from None
        for warning in warnings:
            self.task.warn(f"{self}: {warning}")
        if check_references:
            for reference in specs.references(spec):
                self._check_reference(reference)
        if not before:
            self._check_name()
        elif obstacle := _why_not_in_place(before, spec):
            if not recreate:
                raise Failure(f"{self} {obstacle}. Set recreate to replace it, which stops its brokers.")
            return self._recreate(before, spec), True
        return objects.ensure(self.task, CONFIGURATIONS, self.name, {"spec": patch}, self.namespace), False

    def remove(self, *, wait: bool) -> tuple[Outcome, bool]:
        """Also says whether a finalizer was removed."""
        task, before = self.task, self._find()
        blocking = self._clear_dead_finalizers(before, remove=False)
        if before and RECREATING in finalizers_of(before) and not task.check_mode:
            self._lift_own_finalizer()
        outcome = objects.remove(task, CONFIGURATIONS, self.name, self.namespace)
        if self.remove_finalizers:
            blocking = self._clear_dead_finalizers(before, remove=True)
        if left := [entry for entry in blocking if not entry["removed"]]:
            message = f"{self} cannot go while {_held_by(left)}. {DEAD_NODE_REMEDY}"
            if wait and any(entry["cause"] != finalizers.NOT_READY for entry in left):
                raise Failure(message)
            task.warn(message)
        if wait and not task.check_mode:
            objects.remove(task, CONFIGURATIONS, self.name, self.namespace, self.wait_seconds)
        return Outcome(before, None if wait else outcome.after), len(left) < len(blocking)

    def _recreate(self, before: Json, spec: Json) -> Outcome:
        client, metadata = self.task.client, objects.presentable(before)["metadata"]
        kept = {key: metadata[key] for key in ("name", "labels", "annotations", "ownerReferences") if key in metadata}
        wanted = {"metadata": {**kept, "namespace": self.namespace}, "spec": spec}
        with suppress(Conflict):  # the server validates first, and only then finds the name taken
            client.create(CONFIGURATIONS, wanted, self.namespace, dry_run=True)
        blocking = self._clear_dead_finalizers(before, remove=False)
        if left := [it for it in blocking if not self.remove_finalizers or it["cause"] == finalizers.NOT_READY]:
            raise Failure(f"{self} cannot be recreated while {_held_by(left)}. Nothing was changed. {DEAD_NODE_REMEDY}")
        if self.task.check_mode:
            return Outcome(before, {**before, **wanted})
        self._clear_dead_finalizers(before, remove=True)
        if not is_deleted(before):
            client.update(CONFIGURATIONS, self.name, _with_own_finalizer, self.namespace)
            client.delete(CONFIGURATIONS, self.name, self.namespace)
        if not client.wait_for(lambda: not self._others_finalizers(), self.wait_seconds):
            raise Failure(
                f"{self} is still held by the finalizers {listing(self._others_finalizers())} after "
                f"{self.wait_seconds} s. Look at Akri's agents on those nodes, then run this task again."
            )
        self._lift_own_finalizer()
        return Outcome(before, client.create(CONFIGURATIONS, wanted, self.namespace))

    def _find(self) -> Json | None:
        return objects.find_if_served(self.task.client, CONFIGURATIONS, self.name, self.namespace)

    def _others_finalizers(self) -> list[str]:
        present = (self._find() or {}).get("metadata", {}).get("finalizers", [])
        return [name for name in present if name != RECREATING]

    def _lift_own_finalizer(self) -> None:
        objects.remove_finalizers(self.task.client, CONFIGURATIONS, self.name, self.namespace, [RECREATING])

    def _clear_dead_finalizers(self, configuration: Json | None, *, remove: bool) -> list[Json]:
        """Its Instances count too: one that cannot go keeps its successor from being made."""
        instances = objects.list_if_served(self.task.client, INSTANCES, namespace=self.namespace, keep=Instance.of)
        deletables = [Deletable.of(CONFIGURATIONS, configuration)] if configuration else []
        deletables += [instance.deletable for instance in instances if instance.configuration == self.name]
        if not deletables:
            return []
        return clear_finalizers(self.task, deletables, Liveness.read(self.task.client, self.dead_nodes), remove)

    def _check_name(self) -> None:
        if len(self.name) > specs.MOST_NAME:
            raise Failure(f"{self}: its Instances could not be resources. Use at most {specs.MOST_NAME} characters.")
        selector = f"metadata.name={self.name}"
        namesakes = objects.list_if_served(
            self.task.client, CONFIGURATIONS, field_selector=selector, keep=qualified_name
        )
        if namesakes:
            raise Failure(
                f"{self}: Akri ignores namespaces and would mix it up with {namesakes[0]}. Choose another name."
            )

    def _check_reference(self, reference: specs.Reference) -> None:
        namespace = reference.namespace or "default"
        target = f"{reference.kind} {namespace}/{reference.name}"
        subject = f"{self}: the discovery property {reference.property} refers to the {target}"
        try:
            source = self.task.client.find(SOURCES[reference.kind], reference.name, namespace)
        except Forbidden:
            self.task.warn(f"{subject}, which this account may not read, so it is not checked.")
            return
        keys = [*(source.get("data") or {}), *(source.get("binaryData") or {})] if source else []
        if reference.key in keys:
            return
        problem = f"has no key {reference.key} (it has: {listing(keys) or 'none'})" if source else "does not exist"
        if reference.optional:
            self.task.warn(f"{subject}, which {problem}. Akri will leave the property out.")
        elif source or reference.namespace or self.namespace == "default":
            raise Failure(f"{subject}, which {problem}. Create it first, or set optional.")
        else:
            raise Failure(f"{subject}, which {problem}. Akri looks in default unless the reference has a namespace.")


def _why_not_in_place(before: Json, spec: Json) -> str:
    if is_deleted(before):
        return "is being deleted"
    edits = specs.ignored_edits(before.get("spec", {}), spec)
    return f"would get another {' and '.join(edits)}, which Akri's running agents ignore" if edits else ""


def _with_own_finalizer(current: Json) -> Json | None:
    present = finalizers_of(current)
    return None if RECREATING in present else {"metadata": {"finalizers": [*present, RECREATING]}}


def _held_by(blocking: list[Json]) -> str:
    nodes = {entry["node"]: entry["cause"] for entry in blocking}
    return f"it or its Instances have the finalizer of {listing(f'{node} ({why})' for node, why in nodes.items())}"
