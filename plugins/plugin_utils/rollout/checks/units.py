"""No systemd service that ran has failed."""

from __future__ import annotations

from ....module_utils.cluster.checks import FAIL, HostCheck, Verdict, View
from ....module_utils.errors import listing
from ....module_utils.schema import Json
from ....module_utils.stored import digest


class Units(HostCheck):
    name = "units"
    unmet = "A unit that ran before has failed"

    def asks(self, before: Json | None) -> Json:
        return {"units": True}

    def baseline(self, view: View, node: str) -> Json:
        seen = view.hosts[node]
        if seen["failed"]:
            view.warn(f"On {node}, {listing(seen['failed'])} had failed before the change.")
        ran = [name for name in seen["running"] if not view.terms[node].may_remove(name)]
        return {"ran": " ".join(map(_short, ran))} if ran else {}

    def judge(self, view: View, node: str, before: Json) -> Verdict:
        failed = {name: log for name, log in view.hosts[node]["failed"].items() if _short(name) in before["ran"]}
        failed = {name: log for name, log in failed.items() if not view.is_retired(node, name)}
        logs = " ".join(filter(None, list(failed.values())[:3]))
        return Verdict(FAIL, f"{listing(failed)}. Its log says: {logs}") if failed else Verdict()


def _short(name: str) -> str:
    """Return a short digest of a unit's name, since whole names would take up most of the node's journal."""
    return digest(name)[:5]
