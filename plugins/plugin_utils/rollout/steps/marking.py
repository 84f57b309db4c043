"""When a node gets which of the rollout's marks, and that none outlasts the run."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from ....module_utils.api.client import Client, in_parallel
from ....module_utils.api.errors import Conflict, Forbidden, NotFound, Refused
from ....module_utils.api.resources import NODES
from ....module_utils.cluster import marks
from ....module_utils.cluster.fleet import NodeState
from ..plan.run import PENDING, NodeRecord, Run


def leave_balancers(run: Run, starting: Iterable[NodeRecord], fleet: Mapping[str, NodeState]) -> None:
    """With no node left, a load balancer would drop all traffic. A drained node still passes it on."""
    serving = {name for name, node in fleet.items() if node.balanced and node.ready and not node.hostless}
    for node in (node for node in starting if node.drains):
        node.out_of_balancers = bool(serving - {node.name})
        if node.out_of_balancers:
            serving.discard(node.name)
        elif serving:
            run.warn(f"{node.name} stays in the load balancers during its change, since it is their last node.")


def steer(run: Run, client: Client, starting: Collection[NodeRecord]) -> None:
    """Once some node has the change, evicted pods prefer such nodes, from which they need not move again."""
    if run.with_change and any(node.drains for node in starting) and not (run.rolling_back or run.settings.undoing):
        waiting = {node.name for node in run.having(PENDING) if node.drains} - run.marked
        run.marked |= waiting
        _set(run, client, waiting, [marks.AWAITING])


def sweep(run: Run, client: Client, left_over: Iterable[str] = ()) -> None:
    _set(run, client, {*run.marked, *left_over}, ())
    run.marked = set()


def _set(run: Run, client: Client, names: Collection[str], wanted: Collection[str]) -> None:
    def write(name: str) -> None:
        try:
            with suppress(NotFound):
                client.update(
                    NODES, name, lambda it: marks.patch(it, wanted) if wanted or marks.is_marked(it) else None
                )
        except (Refused, Forbidden, Conflict) as refusal:
            run.warn(f"The rollout's marks cannot be updated on nodes such as {name}. {refusal}", about="marks")

    in_parallel(write, names)
