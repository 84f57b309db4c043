"""What each pool has to do, from its members and from what the hosts have reported."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from .. import stored
from ..api.labels import DNS_SUBDOMAIN
from ..cluster.nodes import is_cordoned
from ..errors import Failure, listing
from ..schema import Json
from . import storage, templates
from .claims import CLAIMED, JOINED, LEAVING, Claim
from .members import COMPONENT, REMOVED, Member
from .settings import Pool

OUTSIDE_LIMIT = "outside --limit"
AGENT = "it is an Agent, and those are never joined over SSH; scale its NodePool"


@dataclass(frozen=True)
class Report:
    """What one host's variables, and the host itself, say."""

    machine: str = ""  # empty if the host was not asked, or did not answer
    refusal: str = ""  # by its variables
    held: bool = False
    unreachable: str = ""
    problems: Sequence[str] = ()  # for joining at all
    rejected: Mapping[str, str] = field(default_factory=dict)  # templates that it cannot take, and why
    claim: str = ""  # the uid of the claim under which it was joined
    owner: str = ""  # that claim's pool and cluster
    kubelet: Json | None = None  # the template's settings that are in effect
    package_manager: str = ""

    def objection(self, pool: Pool, claim: Claim | None = None) -> str:
        """Why the host cannot join, under this claim or a new one."""
        if reason := self.refusal or self.unreachable:
            return reason
        if claim and claim.machine != self.machine:
            return "it is no longer the machine that was claimed"
        if self.claim and self.claim != (claim.uid if claim else ""):
            return f"it was joined by {self.owner}"
        return "; ".join(filter(None, [*self.problems, self.rejected.get(pool.template.name)]))


@dataclass(frozen=True)
class Roster:
    """The inventory, as far as the pools concern it."""

    candidates: Mapping[str, Sequence[str]]  # by pool, in the inventory's order, whatever --limit says
    node_names: Mapping[str, str]  # by host
    hosts: Mapping[str, str]  # by Node name
    within_limit: Collection[str]

    def host_of(self, claim: Claim) -> str:
        return claim.host if self.node_names.get(claim.host) == claim.node else self.hosts.get(claim.node, "")


@dataclass
class Plan:
    pool: Pool
    in_service: list[Claim] = field(default_factory=list)
    join: list[Claim] = field(default_factory=list)
    update: list[Claim] = field(default_factory=list)  # by the rollout
    remove: list[Claim] = field(default_factory=list)  # by the rollout
    release: dict[Claim, str] = field(default_factory=dict)  # not in service, and why each goes
    passed_over: dict[str, str] = field(default_factory=dict)
    missing: int = 0
    notes: list[str] = field(default_factory=list)


def with_shared_holds(reports: Mapping[str, Report]) -> dict[str, Report]:
    """A machine that is held under one name is held under all."""
    holders = {report.machine: host for host, report in reports.items() if report.held and report.machine}
    shared = dict(reports)
    for host, report in reports.items():
        if not report.refusal:
            holder = holders.get(report.machine)
            if holder:
                shared[host] = replace(report, refusal=f"it is the same machine as {holder}, {reports[holder].refusal}")
    return shared


def needs_hosts(pool: Pool, members: Iterable[Member]) -> bool:
    """A full pool leaves the spare hosts alone."""
    return sum(member.in_service and member.claim.phase != LEAVING for member in members) < pool.replicas


def plan(pool: Pool, members: Sequence[Member], roster: Roster, reports: Mapping[str, Report]) -> Plan:
    selected = set(roster.candidates[pool.name])

    def objection(member: Member) -> str:
        host = roster.host_of(member.claim)
        if host not in reports:
            return ""
        if host not in selected:
            return "it no longer matches the pool's hosts"
        if member.name_taken:
            return "another machine has its Node's name"
        return reports[host].refusal if member.in_service else reports[host].objection(pool, member.claim)

    def worth_keeping(member: Member) -> tuple[bool, ...]:
        begun = member.unfinished
        return (
            not (begun and begun.hash == REMOVED),
            member.in_service,
            roster.host_of(member.claim) not in roster.within_limit,
            not objection(member),
            member.ready,
            not is_cordoned(member.node or {}),
        )

    going = {one.claim: "an earlier run began to release it" for one in members if one.claim.phase == LEAVING}
    for member in members:
        why = "" if member.in_service else objection(member)
        if why:
            going[member.claim] = why
    oldest_first = sorted(members, key=lambda one: (one.claim.created, one.claim.node))
    ranked = sorted((one for one in oldest_first if one.claim not in going), key=worth_keeping, reverse=True)
    going.update({one.claim: "the pool has too many" for one in ranked[pool.replicas :]})

    result = Plan(
        pool, [one.claim for one in oldest_first if one.in_service], missing=max(0, pool.replicas - len(ranked))
    )
    for member in oldest_first:
        claim, host = member.claim, roster.host_of(member.claim)
        report = reports.get(host, Report())
        if note := _note(member, host, report, claim in going):
            result.notes.append(f"{claim.host}: {note}")
        if host not in roster.within_limit:
            continue
        if claim in going and member.in_service:
            result.remove.append(claim)
        elif claim in going:
            result.release[claim] = going[claim]
        else:
            down = member.in_service and not member.ready  # a join could only wait for it
            if (claim.phase != JOINED or not member.node) and report.machine and not down:
                result.join.append(claim)
            if member.in_service and _differs(pool, member, report):
                result.update.append(claim)
    return result


def why_not(pool: Pool, host: str, roster: Roster, report: Report | None, nodes: Collection[str]) -> str:
    """Apart from claims, which change while hosts are being claimed."""
    node = roster.node_names[host]
    if host not in roster.within_limit:
        return OUTSIDE_LIMIT
    if not report:
        return "it was not asked, since the pool was full when the run began"
    if reason := report.objection(pool):
        return reason
    if len(node) > 63 or not re.fullmatch(DNS_SUBDOMAIN, node):
        return f"{node!r} cannot be a Node's name; set k8s_node_name to up to 63 lower-case letters, digits, '-' or '.'"
    return f"the cluster has a Node {node} already" if node in nodes else ""


def digest(pools: Iterable[Pool], claims: Iterable[Claim]) -> str:
    """With the machines that go, or those that stay: a hold or a --limit would choose others than the approved ones."""
    wanted = sorted((pool.template.name, pool.replicas) for pool in pools)
    return stored.digest([wanted, sorted(claim.machine for claim in claims)])


def refuse_unapproved(plans: Sequence[Plan]) -> None:
    """Joins and releases come before the rollout, so the digest of its plan says nothing of them."""
    work = {
        "join": [claim.host for one in plans for claim in one.join],
        "release": [claim.host for one in plans for claim in one.release],
    }
    if steps := [f"{verb} {listing(hosts)}" for verb, hosts in work.items() if hosts]:
        raise Failure(
            f"rollout_expect_plan covers only template changes and scale-down, and this run would also "
            f"{' and '.join(steps)}. Nothing was changed. Do that first, without rollout_expect_plan and with "
            "--limit for those hosts; then make the plan again."
        )


def referred_templates(members: Iterable[Member], open_changes: Collection[str]) -> set[str]:
    """Return the names of the templates that Nodes have, and of those to which a rollout can still take them back."""
    names = set()
    for member in members:
        names.add(member.template)
        record = member.record
        if record and (record.unfinished or record.change in open_changes):
            entry = record.entry(COMPONENT)
            if entry:
                names.update((entry.before, entry.after))
    return names


def _differs(pool: Pool, member: Member, report: Report) -> bool:
    on_host = bool(report.machine) and report.kubelet != pool.template.kubelet
    unsettled = on_host or member.unfinished or member.damage
    return bool(unsettled or (member.node and templates.node_patch(pool.template, member.node)))


def _note(member: Member, host: str, report: Report, going: bool) -> str:
    claim = member.claim
    forget = f"kubectl -n {storage.NAMESPACE} delete configmap {claim.name}"
    if not host:
        return f"the inventory has no host for its Node {claim.node}. Add it, or if it is gone for good: {forget}"
    if member.in_service and not (member.ready or member.unfinished):
        return f"its Node is NotReady, so no rollout takes it. To give it up: kubectl delete node {claim.node}"
    if going and report.unreachable and not member.in_service and claim.phase != CLAIMED:
        return f"it stays claimed until it can be reset. If it is gone for good: {forget}"
    return report.unreachable if not going else ""
