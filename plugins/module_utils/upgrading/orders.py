"""What a run asks of each node: a release, or the revert of a change. The cluster and the variables say that."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from ..api.resources import name_of
from ..cluster import journal, nodes
from ..cluster.ledger import UPGRADE
from ..errors import Failure, listing
from ..host.kubeadm import Release
from ..schema import Json
from . import other_tools, plan
from .settings import Settings

UPGRADED = "upgraded"  # Under this name the component revert leaves the nodes whose upgrade is to go back.


@dataclass(frozen=True)
class Order:
    release: Release | None = None
    reverts: str = ""  # the id of a change
    is_done: bool = False  # An earlier run of this revert has passed the node.

    @property
    def hash(self) -> str:
        return self.reverts or str(self.release)


@dataclass(frozen=True)
class Orders:
    for_all: Order | None = None
    by_node: Mapping[str, Order] = field(default_factory=dict)
    hold: str = ""  # why no worker can begin in this run
    has_begun: bool = False  # Some API server has the release already.
    notes: Sequence[str] = ()

    def of(self, node: str) -> Order | None:
        return self.by_node.get(node, self.for_all)


def refuse_other_tools(found: Sequence[Json]) -> None:
    for node in found:
        tool = other_tools.of_node(node)
        if tool:
            raise Failure(other_tools.refusal(tool, f"The Node {name_of(node)}"))


def of_upgrade(
    settings: Settings, found: Sequence[Json], servers: Mapping[str, Release], in_run: Collection[str], on_failure: str
) -> Orders:
    """`found` has all Nodes of the cluster."""
    if not settings.version:
        has = listing(sorted({str(release) for release in servers.values()})) or "no API server of kubeadm's"
        raise Failure(f"upgrade_version is not set. Add -e upgrade_version=1.MINOR.PATCH; the cluster has {has}.")
    versions = {name_of(node): nodes.kubelet_version(node) for node in found if not nodes.is_hostless(node)}
    kubelets = {name: version for name, version in versions.items() if version}
    step = plan.choose(settings.version, settings.finalize, servers, kubelets)
    if step.is_final and on_failure == "rollback_all":
        raise Failure(f"rollout_on_failure is rollback_all, and this run goes to {step.wanted}. {plan.NO_WAY_BACK}")

    notes = list(step.notes)
    behind = {
        name for name, release in servers.items() if release != step.wanted and release.version <= settings.version
    }
    left_out = sorted(behind - set(in_run))
    if left_out and behind.isdisjoint(in_run) and (step.is_final or step.wanted.emulates):
        notes = [f"No node is upgraded: this run leaves out the API server on {listing(left_out)}, which goes first."]
    elif left_out:
        notes.append(f"This run leaves out the API server on {listing(left_out)}, so the add-ons stay as they are.")
    going = {name_of(node) for node in found if nodes.is_ready(node)}.intersection(in_run)
    return Orders(
        Order(step.wanted),
        hold="" if step.wanted.emulates else plan.skew(step.wanted.version, servers, excused=going),
        has_begun=step.wanted in servers.values(),
        notes=notes,
    )


def of_revert(upgraded: Mapping[str, Json]) -> Orders:
    return Orders(by_node={name: Order(None, one["target"], one["is_done"]) for name, one in upgraded.items()})


def of_recovery(found: Sequence[Json], open_changes: Collection[str], *, takes_all_back: bool) -> Orders:
    """`recover` goes on with what each node's journal names."""
    by_node = {}
    for node in found:
        record = journal.readable(node)
        entry = record.entry(UPGRADE) if record else None
        if not (record and entry):
            continue
        is_final = nodes.is_control_plane(node) and plan.is_final(entry.before, entry.after)
        if takes_all_back and is_final and record.phase == journal.DONE and record.change in open_changes:
            raise Failure(f"{name_of(node)} has finished its upgrade to {entry.after}. {plan.NO_WAY_BACK}")
        by_node[name_of(node)] = Order(None, entry.hash) if entry.takes_back else Order(Release.parse(entry.hash))
    return Orders(by_node=by_node, has_begun=True)
