"""Claim hosts for a pool while other runs may be doing the same. No lock is involved."""

from __future__ import annotations

import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from ..api.client import Client
from ..errors import Failure
from . import claims
from . import plan as planning
from .claims import CLAIMED, LEAVING, Claim
from .members import Census
from .plan import Plan, Report, Roster
from .settings import Pool

MOST_CLASHES = 20


def settle(
    client: Client, pools: Sequence[Pool], roster: Roster, reports: Mapping[str, Report], check_mode: bool
) -> list[Plan]:
    """Plan each pool, give up the claims that lead nowhere, and make new ones."""
    census = Census.take(client)
    plans = [planning.plan(pool, census.of_pool(pool.name), roster, reports) for pool in pools]
    ledger = (_Rehearsal if check_mode else _Ledger)(client, [member.claim for member in census.members])
    for plan in plans:
        for claim in plan.release:
            ledger.give_up(claim)
    for plan in plans:
        if plan.missing:
            _fill(ledger, plan, roster, reports, census.nodes)
    return plans


class _Ledger:
    """Every claim in the cluster, as last read."""

    def __init__(self, client: Client, known: list[Claim]) -> None:
        self._client, self.known = client, known

    def refresh(self) -> None:
        self.known = claims.read_all(self._client)

    def create(self, claim: Claim) -> Claim | None:
        return claims.create(self._client, claim)

    def give_up(self, claim: Claim) -> None:
        """Unless another run has got further with it."""
        if claim.phase == CLAIMED:
            claims.release(self._client, claim)
            return
        with suppress(claims.ClaimLost):
            claims.update(
                self._client, claim, lambda now: replace(now, phase=LEAVING) if now.phase == claim.phase else now
            )

    def count(self, pool: str) -> int:
        return sum(claim.pool == pool and claim.phase != LEAVING for claim in self.known)


class _Rehearsal(_Ledger):
    def refresh(self) -> None:
        """What it holds is all that there is."""

    def create(self, claim: Claim) -> Claim | None:
        self.known.append(replace(claim, revision=sys.maxsize))
        return claim

    def give_up(self, claim: Claim) -> None:
        self.known.remove(claim)
        if claim.phase != CLAIMED:
            self.known.append(replace(claim, phase=LEAVING))


def _fill(ledger: _Ledger, plan: Plan, roster: Roster, reports: Mapping[str, Report], nodes: Collection[str]) -> None:
    pool, clashes = plan.pool, 0
    ledger.refresh()
    while clashes < MOST_CLASHES:
        plan.missing = max(0, pool.replicas - ledger.count(pool.name))
        free, plan.passed_over = _match(pool, ledger.known, roster, reports, nodes)
        if not (free and plan.missing):
            return
        made = [claim for claim in map(ledger.create, free[: plan.missing]) if claim]
        ledger.refresh()
        surplus = _surplus(pool, ledger.known)
        kept = [claim for claim in made if claim.machine not in surplus]
        plan.join += kept
        if undone := set(made) - set(kept):
            for claim in undone:
                ledger.give_up(claim)
            ledger.refresh()
        if not kept:
            clashes += 1
    raise Failure(f"Other runs keep claiming hosts for the pool {pool.name}. Run again when they have ended.")


def _surplus(pool: Pool, held: Sequence[Claim]) -> set[str]:
    """The machines that two runs have claimed for one place, or one name. The later claim sees that, and steps back."""
    names, members, surplus = set(), 0, set()
    for claim in sorted(held, key=lambda claim: (claim.phase == CLAIMED, claim.revision)):
        counts = claim.pool == pool.name and claim.phase != LEAVING
        if claim.node in names or (counts and members >= pool.replicas):
            surplus.add(claim.machine)
        names.add(claim.node)
        members += counts
    return surplus


def _match(
    pool: Pool, held: Sequence[Claim], roster: Roster, reports: Mapping[str, Report], nodes: Collection[str]
) -> tuple[list[Claim], dict[str, str]]:
    """The claims that could be made, and why not on the other hosts."""
    by_machine, by_node = {claim.machine: claim for claim in held}, {claim.node: claim for claim in held}
    free, passed_over = [], {}
    for host in roster.candidates[pool.name]:
        node, report = roster.node_names[host], reports.get(host)
        machine = report.machine if report else ""
        other = by_machine.get(machine) or by_node.get(node)
        if other and roster.host_of(other) == host:
            if other.pool != pool.name:
                passed_over[host] = f"claimed by the pool {other.pool}"
            elif other.phase == LEAVING:
                passed_over[host] = (report and report.objection(pool, other)) or "it is being released"
        elif other and other.machine == machine:
            passed_over[host] = f"it is the same machine as {other.host}"
        elif other:
            passed_over[host] = f"{other.host} has the Node name {node} too"
        elif reason := planning.why_not(pool, host, roster, report, nodes):
            passed_over[host] = reason
        else:
            free.append(Claim(machine, pool.name, host, node))
            by_machine[machine] = by_node[node] = free[-1]
    return free, passed_over
