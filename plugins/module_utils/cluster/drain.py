"""Empty a node through the eviction API."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Sequence

from ..api import watches
from ..api.client import ADMISSION_DENIAL, FEW_OBJECTS, Client, in_parallel
from ..api.errors import Conflict, Forbidden, NotFound, Refused
from ..api.resources import BUDGETS, DAEMON_SETS, NODES, PODS
from ..errors import listing
from ..schema import Json
from ..waiting import Reminder
from . import operator_budgets, volumes
from .checks import View
from .eviction import Budgets, Pod, Rules, retry_pause, triage
from .nodes import is_ready


class Orphans:
    """Nothing would replace the pod of a DaemonSet that is gone. For kubectl too, such a pod has no controller."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._exists: dict[tuple[str, str], bool] = {}

    def disowned(self, pod: Json) -> Json:
        """Return the pod, without its owners if it is such a one."""
        metadata = pod["metadata"]
        for owner in metadata.get("ownerReferences") or ():
            # Other API groups have a kind of that name too.
            if owner.get("controller") and owner["kind"] == "DaemonSet" and owner["apiVersion"] == "apps/v1":
                key = (owner["name"], metadata["namespace"])
                if key not in self._exists:
                    self._exists[key] = self._client.find(DAEMON_SETS, *key) is not None
                if not self._exists[key]:
                    return {**pod, "metadata": {**metadata, "ownerReferences": []}}
        return pod


def pods_on(client: Client, node: str, orphans: Orphans | None = None) -> list[Pod]:
    found = client.list(PODS, field_selector=f"spec.nodeName={node}")
    return [Pod.of(orphans.disowned(pod) if orphans else pod) for pod in found]


def pods_to_drain(view: View) -> list[Pod]:
    """Those on the nodes of the view's terms that are to be drained."""
    client, names = view.client, {name for name, terms in view.terms.items() if terms.drains}
    if len(names) <= FEW_OBJECTS:
        return [pod for found in in_parallel(lambda name: pods_on(client, name), sorted(names)) for pod in found]
    return client.list(PODS, keep=lambda pod: Pod.of(pod) if pod["spec"].get("nodeName") in names else None)


def evict(client: Client, pod: Pod, grace_period: int | None = None) -> None:
    """Only that very pod: a successor of the same name gives a Conflict."""
    body = {  # with no version: each server assumes its own, which before Kubernetes 1.22 is a beta
        "metadata": {"name": pod.name, "namespace": pod.namespace},
        "deleteOptions": {"preconditions": {"uid": pod.uid}, "gracePeriodSeconds": grace_period},
    }
    client.request("create", PODS, pod.name, pod.namespace, "eviction", body)


def drain(
    client: Client,
    nodes: Sequence[str],
    rules: Rules,
    seconds: float,
    progress: Callable[[str], None],
    repairing: Collection[str] = (),
) -> list[Drain]:
    """Evict the pods of cordoned nodes, side by side, and wait until those very pods and their volumes are gone.

    A NotReady node never reports its pods gone. If it is drained for `repairing`, their eviction is enough.
    Such a drain also goes on without the rights to read DaemonSets and volumes.
    """
    drains = [Drain(client, node, rules, progress, node in repairing) for node in nodes]
    finish(client, drains, seconds, progress)
    return drains


def finish(client: Client, drains: Sequence[Drain], seconds: float, progress: Callable[[str], None]) -> None:
    """Take these drains to their end, whether or not they have begun."""
    reminder = Reminder(progress, seconds)

    def all_drained(changed: set[str]) -> bool:
        in_parallel(Drain.advance, [one for one in drains if not one.ended and (one.node in changed or one.retries)])
        if left := [one for one in drains if not one.ended]:
            reminder.waiting(lambda: listing((it for one in left for it in one.obstacles(Budgets(()))), 3))
        return not left

    def retry_times() -> list[float]:
        return [moment for one in drains for moment in one.retry_at.values()]

    sources = [watches.OF_PODS, watches.OF_NODES]
    watches.follow(client, [one.node for one in drains], sources, all_drained, seconds, retry_times)
    if stuck := [one for one in drains if not one.ended]:
        budgets = Budgets(client.list(BUDGETS))
        for one in stuck:
            one.failure = f"Node {one.node} was not drained within {seconds:g} s: {listing(one.obstacles(budgets))}."


class Drain:
    def __init__(
        self,
        client: Client,
        node: str,
        rules: Rules,
        progress: Callable[[str], None],
        repair: bool,
        *,
        recovering: bool = False,
    ) -> None:
        self._may_lack_rights = repair or recovering
        self.node = node
        self.evicted: dict[str, Pod] = {}
        self.retry_at: dict[str, float] = {}
        self.failure = self.warning = ""
        self._attached: list[str] = []
        self._client, self._rules, self._progress, self._repair = client, rules, progress, repair
        self._left: list[Pod] | None = None
        self._held_since: dict[str, float] = {}
        self._refusals: dict[str, str] = {}

    @property
    def ended(self) -> bool:
        return self._left == [] and not self._attached

    @property
    def retries(self) -> bool:
        """A budget that gives way changes no pod of this node."""
        return any(pod.uid not in self.evicted and self._is_due(pod) for pod in self._left or ())

    def _is_due(self, pod: Pod) -> bool:
        return time.monotonic() >= self.retry_at.get(pod.uid, 0)

    def advance(self) -> None:
        try:
            self._advance()
        except (Forbidden, Refused) as refusal:  # such as in one namespace: the other nodes go on
            self.failure, self._left, self._attached = f"Node {self.node} cannot be drained: {refusal}", [], []

    def _advance(self) -> None:
        present = self._first_look() if self._left is None else pods_on(self._client, self.node)
        if self._left is None:
            pods = triage(present, self._rules)
            self.failure = pods.refusal(self.node)
            self._left = [] if self.failure else pods.evict
        else:
            # By UID: a successor of the same name, or a pod that tolerates the cordon, is not ours to wait for.
            awaited = {pod.uid for pod in self._left}
            self._left = [pod for pod in present if pod.uid in awaited]
        for pod in self._left:
            if pod.uid not in self.evicted and self._is_due(pod):
                self._evict(pod)
        only_waiting = self._left and all(pod.uid in self.evicted for pod in self._left)
        if self._repair and only_waiting and not is_ready(self._client.find(NODES, self.node) or {}):
            self._left = []
        if self._rules.wait_for_volumes and not (self._left or self.failure):
            self._look_at_volumes(present)

    def _first_look(self) -> list[Pod]:
        try:
            return pods_on(self._client, self.node, Orphans(self._client))
        except Forbidden as refusal:
            if not self._may_lack_rights:
                raise
            self.warning = f"The drain takes every DaemonSet to exist. {refusal}"
            return pods_on(self._client, self.node)

    def _look_at_volumes(self, staying: Sequence[Pod]) -> None:
        try:
            earlier, self._attached = self._attached, volumes.to_detach(self._client, self.node, staying)
        except Forbidden as refusal:
            if not self._may_lack_rights:
                raise
            self.warning = f"The drain does not wait for volumes where a pod with one stays. {refusal}"
            self._attached = []
            return
        if self._attached and not earlier:
            self._progress(f"{self.node}: waiting for {listing(self._attached)} to be detached")

    def _evict(self, pod: Pod) -> None:
        try:
            evict(self._client, pod, self._rules.grace_period)
            self.evicted[pod.uid] = pod
        except (NotFound, Conflict):
            pass  # gone, replaced, or a race on the budget: the next look tells
        except Refused as refusal:
            if pod.uid not in self._refusals:
                self._progress(f"{self.node}: waiting to evict pod {pod}: {refusal.status.get('message')}")
            now = time.monotonic()
            self.retry_at[pod.uid] = now + retry_pause(now - self._held_since.setdefault(pod.uid, now))
            self._refusals[pod.uid] = str(refusal.status.get("message"))

    def obstacles(self, budgets: Budgets) -> list[str]:
        attached = [f"the volume {name} is still attached (look at its CSI driver)" for name in self._attached]
        return [*(self._obstacle(pod, budgets) for pod in self._left or []), *attached]

    def _obstacle(self, pod: Pod, budgets: Budgets) -> str:
        if pod.uid in self._refusals and pod.uid not in self.evicted:
            by_webhook = ADMISSION_DENIAL.search(self._refusals[pod.uid]) or "webhook" in self._refusals[pod.uid]
            if not by_webhook:
                objection = budgets.objection(pod)
                if objection:
                    return f"{objection} ({operator_budgets.remedy(pod.labels)})"
            return f"pod {pod} was refused: {self._refusals[pod.uid]} (look at what refuses it)"
        if pod.finalizers:
            return f"pod {pod} is held by the finalizer {listing(pod.finalizers)} (look at the controller that owns it)"
        return f"pod {pod} is still terminating (look at its grace period and at the kubelet)"
