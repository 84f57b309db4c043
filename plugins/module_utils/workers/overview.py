"""The pools and their plans, as data and for people."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ..api.client import Client
from ..errors import listing
from ..schema import Json
from ..text import grouped, one_line, table
from . import templates
from .members import Census
from .plan import OUTSIDE_LIMIT, Plan

MOST_ROWS = 200


def pools(client: Client, census: Census) -> dict[str, Json]:
    stored = templates.stored_names(client)
    names = {*stored.values(), *(member.claim.pool for member in census.members)}
    found: dict[str, Json] = {
        name: {"name": name, "ready": 0, "members": [], "templates": []} for name in sorted(names)
    }
    for template, pool in sorted(stored.items()):
        found[pool]["templates"].append(template)
    for member in sorted(census.members, key=lambda one: one.claim.node):
        claim = member.claim
        found[claim.pool]["ready"] += member.ready
        found[claim.pool]["members"].append(
            {
                "host": claim.host,
                "node": claim.node,
                "claim": claim.name,
                "provider_id": claim.provider_id,
                "phase": claim.phase,
                "ready": member.ready,
                "template": member.template,
            }
        )
    return found


def describe_pool(name: str, pool: Json | None, replicas: int) -> list[str]:
    found = pool or {"ready": 0, "members": []}
    rows = [
        [one["host"], one["node"], one["phase"], "yes" if one["ready"] else "no", one["template"]]
        for one in found["members"][:MOST_ROWS]
    ]
    lines = table(["HOST", "NODE", "PHASE", "READY", "TEMPLATE"], rows) if rows else []
    return [f"Pool {name}: {found['ready']} ready, {replicas} wanted", *(f"  {line}" for line in lines)]


def describe_plan(plan: Plan) -> Iterator[str]:
    pool = plan.pool
    yield f"Pool {pool.name}: {pool.replicas} wanted, template {pool.template.name}"
    for title, claims in (("join", plan.join), ("update", plan.update), ("drain and reset", plan.remove)):
        if claims:
            yield "  " + one_line(f"{title}: {listing((claim.host for claim in claims), 50)}")
    yield from _grouped("release", {claim.host: why for claim, why in plan.release.items()})
    if plan.missing:
        yield f"  {plan.missing} too few"
        yield from _grouped("passed over", plan.passed_over)
    yield from (f"  {one_line(note)}" for note in plan.notes)


def shortage(plan: Plan) -> str:
    """Empty under a --limit that leaves hosts out, since those may well do."""
    if not plan.missing or OUTSIDE_LIMIT in plan.passed_over.values():
        return ""
    pool = plan.pool
    reasons = "; ".join(line.strip() for line in _grouped("passed over", plan.passed_over))
    pattern = ",".join(pool.patterns)
    return f"The pool {pool.name} lacks {plan.missing} of its {pool.replicas} workers: " + (
        f"{reasons}." if reasons else f"no other host matches {pattern!r}. Add hosts, or lower its replicas."
    )


def _grouped(title: str, reasons: Mapping[str, str]) -> Iterator[str]:
    hosts = grouped((reason, host) for host, reason in reasons.items())
    return ("  " + one_line(f"{title}: {listing(names, 50)} ({reason})") for reason, names in hosts.items())
