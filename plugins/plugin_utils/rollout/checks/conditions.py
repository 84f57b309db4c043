"""No pressure or network condition of the Node is worse than before."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator

from ....module_utils.api.resources import NODES, conditions_of, name_of
from ....module_utils.cluster import journal
from ....module_utils.cluster.checks import WAIT, Check, Verdict, View
from ....module_utils.cluster.nodes import slim
from ....module_utils.errors import listing
from ....module_utils.schema import Json
from ....module_utils.text import grouped

BAD = ("DiskPressure", "MemoryPressure", "PIDPressure", "NetworkUnavailable")
LOW_DISK = 0.2  # kubelet's default thresholds are 10% and 15%
KUBELET_LAG_SECONDS = 25  # it looks at the disk every 10 s, and reports every 10 s


class Conditions(Check):
    name = "conditions"
    unmet = "The node's conditions did not recover"

    def __init__(self, settings: Json) -> None:
        self._seconds, self._began = settings["rollout_ready_timeout"], 0.0

    def warnings(self, view: View, planned: Collection[str]) -> Iterator[str]:
        found = _read(View(view.client, planned))
        for kind, nodes in grouped((kind, node) for node, bad in found.items() for kind in bad).items():
            yield f"{listing(nodes)}: {kind} holds before the change, and will not count against it."

    def baseline(self, view: View, node: str) -> Json:
        return {"bad": [] if view.terms[node].returns else list(view.once(_read).get(node, ()))}

    def seconds(self, baselines: Collection[Json], soaked: bool) -> float:
        return self._seconds + KUBELET_LAG_SECONDS

    def begin(self, view: View) -> float:
        self._began = time.monotonic()
        return 0

    def judge(self, view: View, node: str, before: Json) -> Verdict:
        bad = view.once(_read).get(node, {})
        worse = [f"{kind} ({said})" for kind, said in bad.items() if kind not in before.get("bad", BAD)]
        if worse:
            return Verdict(WAIT, f"It has {listing(worse)}.")
        low = view.hosts.get(node, {}).get("free", 1) < LOW_DISK and view.terms[node].phase == journal.VERIFY
        if low and "DiskPressure" not in bad and time.monotonic() < self._began + KUBELET_LAG_SECONDS:
            return Verdict(WAIT, "Its kubelet has yet to look at the disk.")
        return Verdict()


def _read(view: View) -> dict[str, dict[str, str]]:
    return {
        name_of(node): {
            one["type"]: one.get("message", "")
            for one in conditions_of(node)
            if one["type"] in BAD and one["status"] == "True"
        }
        for node in view.client.find_many(NODES, view.names, keep=slim).values()
    }
