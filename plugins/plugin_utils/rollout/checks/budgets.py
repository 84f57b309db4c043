"""A batch is drained as a whole. So two of its nodes must not wait for each other's return over one budget."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ....module_utils.api.resources import BUDGETS, qualified_name
from ....module_utils.cluster import eviction
from ....module_utils.cluster.checks import Check, Domain, View
from ....module_utils.cluster.drain import pods_to_drain
from ....module_utils.cluster.eviction import ANYWHERE, APART
from ....module_utils.text import grouped


class SharedBudgets(Check):
    name = "budgets"

    def limits(self, view: View) -> Iterator[Domain]:
        if sum(terms.drains for terms in view.terms.values()) > 1:
            yield from view.once(_limits)


def _limits(view: View) -> list[Domain]:
    """Return how many nodes of one batch may share each disruption budget.

    Pods that can run anywhere set no limit: each is replaced while the budget holds the next one, which then goes too.
    """
    bound = [pod for pod in view.once(pods_to_drain) if pod.room != ANYWHERE and pod.ready and not eviction.stays(pod)]
    listed = view.client.list(BUDGETS) if bound else []
    budgets, statuses = eviction.Budgets(listed), {qualified_name(one): one.get("status", {}) for one in listed}
    usable = sum(node.worker and not node.trouble for node in view.fleet.values())
    limits = []
    for name, pods in grouped((qualified_name(one), pod) for pod in bound for one in budgets.covering(pod)).items():
        spare = 0
        if all(pod.room == APART for pod in pods):
            spare = max(0, usable - statuses[name].get("expectedPods", 0))
        on_node = Counter(pod.node for pod in pods)
        most = max(1, (statuses[name].get("disruptionsAllowed", 0) + spare) // max(on_node.values()))
        if most < len(on_node):
            limits.append(Domain(f"the budget {name}", frozenset(on_node), most, only_batch=True))
    return limits
