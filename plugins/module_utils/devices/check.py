"""A rollout keeps a node of each device in service, and lets a node back in only with the devices that it had."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from ..api.client import Client
from ..api.errors import Conflict, Forbidden, MissingCrd, Refused
from ..api.module import Task
from ..api.resources import NODES
from ..cluster.checks import WAIT, Check, Domain, Verdict, View
from ..cluster.nodes import slim
from ..errors import listing
from ..schema import Json
from ..text import grouped
from . import agent_pods, slots
from .instances import INSTANCES, Instance, Offer

STATUS_LAG_SECONDS = 2  # a restarted kubelet sends a heartbeat a moment before it reports its devices gone


@dataclass(frozen=True)
class Supply:
    nodes: frozenset[str] = frozenset()  # those that are said to have a device
    working: frozenset[str] = frozenset()  # those of them on which a pod can get it now


def read_supplies(view: View) -> dict[str, Supply] | None:
    """By the Instance's name. None: the cluster has no Akri."""
    try:
        instances = [one for one in view.client.list(INSTANCES, keep=Instance.of) if not one.deleting]
    except MissingCrd:
        return None
    except Forbidden as refusal:
        raise Forbidden(f"{refusal}. To roll out without regard to devices, set rollout_devices=false.") from None
    names = {node for instance in instances for node in instance.nodes}.intersection(view.names)
    if view.fleet:
        offers = {name: Offer.of({"status": view.fleet[name].extended}) for name in names & view.fleet.keys()}
    else:
        offers = {name: Offer.of(node) for name, node in view.client.find_many(NODES, names, keep=slim).items()}
    return {
        str(instance): Supply(
            frozenset(instance.nodes),
            frozenset(it for it in instance.nodes if it in offers and instance.works_on(it, offers[it])),
        )
        for instance in instances
    }


class Devices(Check):
    name = "devices"
    unmet = "Its devices did not return"

    def __init__(self, settings: Json) -> None:
        self._in_use, self._seconds = settings["rollout_devices"], settings["rollout_device_timeout"]
        self._without_akri = False
        # A node that goes down drops out of its Instances. Forgetting it would make the last one look dispensable.
        self._seen: dict[str, Supply] = {}

    def limits(self, view: View) -> list[Domain]:
        live = view.once(self._live)
        for name, supply in self._known(view):
            seen = self._seen.get(name, Supply())
            self._seen[name] = Supply(seen.nodes | supply.nodes, seen.working | supply.working)
        alike: dict[tuple[frozenset[str], frozenset[str]], list[str]] = {}
        for name, servers in self._servers(view):
            if len(servers) > 1:
                now = live.get(name, Supply())
                lacking = servers - (now.working if self._seen[name].working else now.nodes)
                alike.setdefault((servers, lacking), []).append(name)
        return [
            Domain(f"rollout_devices for {listing(names, 3)}", servers, len(servers) - 1, lacking, counts_running=False)
            for (servers, lacking), names in alike.items()
        ]

    def warnings(self, view: View, planned: Collection[str]) -> list[str]:
        alone = sorted((*nodes, name) for name, nodes in self._servers(view) if len(nodes) == 1)
        pairs = listing((f"{node} for {name}" for node, name in alone if node in planned), 20)
        return [f"A device is out of service while its only node changes: {pairs}."] if pairs else []

    def baseline(self, view: View, node: str) -> Json:
        had = view.once(self._by_node).get(node)
        return {"working": sorted(set(had))} if had else {}

    def drained(self, view: View) -> None:
        """Akri never frees a slot that a pod took by the Instance's name, so its replacement would find none."""
        if not self._in_use or self._without_akri:
            return
        try:
            slots.free(Task({}, view.client), slots.left_behind(view.client, view.names))
        except (Forbidden, Refused, Conflict) as refusal:
            view.warn(
                "Evicted pods have left device slots behind, which no other node can use until devices_repair "
                f"frees them. With rbac/grants/devices.yml a rollout frees them itself. {refusal}",
                about="slots",
            )

    def seconds(self, baselines: Collection[Json], soaked: bool) -> float:
        return self._seconds if self._in_use and any(baselines) else 0

    def begin(self, view: View) -> float:
        return STATUS_LAG_SECONDS

    def judge(self, view: View, node: str, before: Json) -> Verdict:
        now = view.once(read_supplies) or {}
        if missing := [name for name in before.get("working", ()) if node not in now.get(name, Supply()).working]:
            remedy = "If they are gone for good, run again with rollout_device_timeout=0."
            return Verdict(WAIT, f"{listing(missing)}. {remedy}")
        return Verdict()

    def nudge(self, client: Client, node: str) -> str:
        slow = f"The devices of {node} were slow to return."
        try:
            pods = listing(agent_pods.restart(client, node))
        except (Forbidden, Refused) as refusal:  # they may still return by themselves
            return f"{slow} {refusal}"
        if pods:
            return f"{slow} Akri's agent does not notice a kubelet's restart, so its pod {pods} was restarted."
        return (
            f"{slow} Akri's agent needs a restart after the kubelet's, "
            f"but no DaemonSet pod there has {agent_pods.SELECTOR}."
        )

    def _live(self, view: View) -> dict[str, Supply]:
        live = read_supplies(view) if self._in_use and not self._without_akri else None
        self._without_akri = live is None
        return live or {}

    def _known(self, view: View) -> Iterator[tuple[str, Supply]]:
        """Yield the supplies that exist now, and those that unfinished nodes had before their change."""
        yield from view.once(self._live).items()
        if self._without_akri:
            return
        for node in view.fleet.values():
            if node.journal and node.unfinished:
                alone = Supply(frozenset([node.name]), frozenset([node.name]))
                yield from ((name, alone) for name in node.journal.baselines.get(self.name, {}).get("working", ()))

    def _by_node(self, view: View) -> dict[str, list[str]]:
        return grouped((node, name) for name, supply in self._known(view) for node in supply.working)

    def _servers(self, view: View) -> Iterable[tuple[str, frozenset[str]]]:
        for name, supply in self._seen.items():
            yield name, frozenset(node for node in supply.working or supply.nodes if node in view.fleet)
