"""A node can still start a pod with a network."""

from __future__ import annotations

from ....module_utils.cluster.checks import FAIL, HostCheck, Verdict, View
from ....module_utils.errors import listing
from ....module_utils.schema import Json


class Sandbox(HostCheck):
    name = "sandbox"
    unmet = "The node cannot start a pod"
    needs_baseline = True

    def asks(self, before: Json | None) -> Json:
        return {"networks": ["pod", "host"] if before is None else [before["network"]]}

    def baseline(self, view: View, node: str) -> Json:
        seen = view.hosts[node]
        probes = seen.get("probes", {})
        if probes.get("pod") == "":
            return {"network": "pod"}
        if probes.get("host") == "":
            view.warn(
                "The pod network was not probed, only that its plugins exist: even before the change it refused a "
                f"sandbox that has no Pod, as Calico and Multus do. Set rollout_probe_pod. On {node}: {probes['pod']}",
                about=self.name,
            )
            return {"network": "host", "missing": seen["missing_plugins"]}
        if view.terms[node].returns:
            return {"network": "pod"}
        cause = probes.get("host") or seen.get("silent")
        view.warn(f"{node} started no sandbox before the change, so it does not count as a canary: {cause}")
        return {}

    def judge(self, view: View, node: str, before: Json) -> Verdict:
        seen = view.hosts[node]
        if "silent" in seen:
            return Verdict(FAIL, f"The runtime does not answer. {seen['silent']}")
        said = seen["probes"][before["network"]]
        if said:
            cause = "No sandbox gets a network" if "network for sandbox" in said else "No sandbox starts"
            return Verdict(FAIL, f"{cause}. {said}")
        missing = sorted(set(seen["missing_plugins"]) - set(before.get("missing", ())))
        if missing:
            return Verdict(FAIL, f"No sandbox gets a network. The CNI plugin {listing(missing)} is missing.")
        return Verdict()
