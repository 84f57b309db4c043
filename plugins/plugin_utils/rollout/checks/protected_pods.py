"""A node is left alone while it has a pod that the user protects, or that asks not to be disrupted."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ....module_utils.api.errors import Refused
from ....module_utils.api.resources import PODS
from ....module_utils.cluster import eviction
from ....module_utils.cluster.checks import FAIL, Check, Verdict, View
from ....module_utils.cluster.drain import pods_to_drain
from ....module_utils.cluster.eviction import Pod
from ....module_utils.errors import Failure, listing
from ....module_utils.schema import Json
from ....module_utils.text import grouped

HEED = "rollout_drain_heed_requests"


class ProtectedPods(Check):
    name = "protected_pods"
    admits_in_plan = True

    def __init__(self, settings: Json) -> None:
        self._selectors, self._heeds = settings["rollout_protected_pods"], settings[HEED]

    def warnings(self, view: View, planned: Collection[str]) -> Iterator[str]:
        asking = [said for node, found in view.once(_asking).items() if node in planned for said in found]
        if asking:
            yield f"These pods ask not to be disrupted, and will be evicted unless {HEED}=true: {listing(asking)}."

    def admit(self, view: View, node: str) -> Verdict:
        pods = list(view.once(self._selected).get(node, ()))
        if self._heeds:
            pods += view.once(_asking).get(node, ())
        return Verdict(FAIL, f"it has the protected pod {listing(pods)}") if pods else Verdict()

    def _selected(self, view: View) -> dict[str, list[str]]:
        found = []
        for selector in self._selectors:
            try:
                pods = view.client.list(PODS, label_selector=selector, keep=Pod.of)
            except Refused as refusal:
                raise Failure(f"rollout_protected_pods has {selector!r}, which is no selector. {refusal}") from None
            found += [(pod.node, f"{pod} ({selector})") for pod in pods if not (pod.finished or pod.leaving)]
        return grouped(found)


def _asking(view: View) -> dict[str, list[str]]:
    evicted = (pod for pod in view.once(pods_to_drain) if not eviction.stays(pod))
    requests = ((pod, eviction.request_of(pod, view.client.now())) for pod in evicted)
    return grouped((pod.node, f"{pod} ({request})") for pod, request in requests if request)
