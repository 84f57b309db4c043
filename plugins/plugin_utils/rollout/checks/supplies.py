"""Keep a node of each supply in service, and let a node back in only with the supplies that it had."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from ....module_utils.api.client import Client
from ....module_utils.api.errors import Forbidden, Refused
from ....module_utils.cluster.supplies import Supply
from ....module_utils.errors import listing
from ....module_utils.inventory.survey import SUPPLIERS
from ..plan.contract import Domain
from ..plan.limits import NodeState
from ..plan.run import PENDING, NodeRecord, Run

REVIVE_AFTER_SECONDS = 30
STATUS_LAG_SECONDS = 2  # a restarted kubelet sends a heartbeat a moment before it reports its devices gone
_NOBODY: frozenset[str] = frozenset()


def look(client: Client, run: Run, fleet: Mapping[str, NodeState]) -> list[Domain]:
    """Read the supplies live, note which each waiting node has, and give the limits that follow."""
    if not run.settings.devices or run.supplies is None:
        return []
    try:
        answers = [supplier.read(client, None) for supplier in SUPPLIERS]
    except Forbidden as refusal:
        raise Forbidden(f"{refusal}. To roll out without regard to devices, set rollout_devices=false.") from None
    if all(answer is None for answer in answers):
        run.supplies = None
        return []
    live = [supply for answer in answers for supply in answer or ()]
    known = [*live, *_of_unfinished(fleet)]
    run.supplies = merged([*run.supplies.values(), *known])
    had: dict[str, set[str]] = {}
    for supply in known:
        for name in supply.working:
            had.setdefault(name, set()).add(supply.name)
    for node in run.having(PENDING):
        node.supplies = tuple(sorted(had.get(node.name, ())))
    return limits(run.supplies.values(), live, fleet)


def merged(sightings: Iterable[Supply]) -> dict[str, Supply]:
    """A node that goes down drops out of its supplies. Forgetting it would make the last one look dispensable."""
    by_name: dict[str, list[Supply]] = {}
    for supply in sightings:
        by_name.setdefault(supply.name, []).append(supply)
    return {
        name: Supply(name, _NOBODY.union(*(it.nodes for it in seen)), _NOBODY.union(*(it.working for it in seen)))
        for name, seen in by_name.items()
    }


def limits(seen: Iterable[Supply], live: Iterable[Supply], fleet: Mapping[str, NodeState]) -> list[Domain]:
    now = {supply.name: supply for supply in live}
    alike: dict[tuple[frozenset[str], frozenset[str]], list[str]] = {}
    for supply in seen:
        servers = _servers(supply, fleet)
        if len(servers) > 1:
            current = now.get(supply.name) or Supply(supply.name, _NOBODY, _NOBODY)
            lacking = servers - (current.working if supply.working else current.nodes)
            alike.setdefault((servers, lacking), []).append(supply.name)
    return [
        Domain(f"rollout_devices for {listing(names, 3)}", servers, len(servers) - 1, lacking, counts_running=False)
        for (servers, lacking), names in alike.items()
    ]


def warn_of_only_nodes(run: Run, fleet: Mapping[str, NodeState]) -> None:
    planned = {name for batch in run.batches for name in batch}
    servers = {name: _servers(supply, fleet) for name, supply in (run.supplies or {}).items()}
    alone = sorted((min(nodes), name) for name, nodes in servers.items() if len(nodes) == 1 and nodes <= planned)
    if alone:
        pairs = listing((f"{node} for {name}" for node, name in alone), 20)
        run.warnings.append(f"A device is out of service while its only node changes: {pairs}.")


def await_return(client: Client, run: Run, nodes: Sequence[NodeRecord]) -> dict[str, str]:
    """Wait until each node has its supplies again. Returns why, for those that do not."""
    seconds = run.settings.device_timeout
    missing = {node.name: set(node.supplies) for node in nodes if node.supplies}
    if not (missing and seconds and run.settings.devices):
        return {}

    def all_back() -> bool:
        names = {node.name for node in nodes}
        now = {supply.name: supply.working for one in SUPPLIERS for supply in one.read(client, names) or ()}
        for node in nodes:
            missing.pop(node.name, None)
            if left := {name for name in node.supplies if node.name not in now.get(name, ())}:
                missing[node.name] = left
        return not missing

    client.wait_for(lambda: False, min(STATUS_LAG_SECONDS, seconds))
    unaided = min(REVIVE_AFTER_SECONDS, seconds / 3)
    if client.wait_for(all_back, unaided):
        return {}
    tried = {name: " ".join(filter(None, _revive(client, name))) for name in missing}
    run.warnings += [f"The devices of {name} were slow to return. {what}" for name, what in tried.items() if what]
    client.wait_for(all_back, seconds - unaided)
    return {
        name: f"Its devices did not return within {seconds} s: {listing(sorted(left))}. "
        "If they are gone for good, run again with rollout_device_timeout=0."
        for name, left in missing.items()
    }


def _revive(client: Client, node: str) -> Iterator[str]:
    for supplier in SUPPLIERS:
        try:
            yield supplier.revive(client, node)
        except (Forbidden, Refused) as refusal:  # they may still return by themselves
            yield str(refusal)


def _servers(supply: Supply, fleet: Mapping[str, NodeState]) -> frozenset[str]:
    return frozenset(name for name in supply.working or supply.nodes if name in fleet)


def _of_unfinished(fleet: Mapping[str, NodeState]) -> Iterator[Supply]:
    for node in fleet.values():
        if node.journal and node.unfinished:
            alone = frozenset([node.name])
            yield from (Supply(name, alone, alone) for name in node.journal.supplies)
