"""What differs from the wanted state, for the playbook drift."""

from __future__ import annotations

from collections.abc import Mapping

from ....module_utils.cluster.fleet import NodeState
from ....module_utils.errors import listing
from ....module_utils.text import grouped, one_line
from ..plan.contract import Findings
from ..plan.run import Run
from ..plan.work import SKIPPED, is_needed
from .report import MOST_ROWS


def differences(run: Run, fleet: Mapping[str, NodeState], found: Findings) -> dict[str, list[str]]:
    """Return what differs on each node. A node that could not be read is listed too, since it may have drifted."""
    differing = {}
    for name, node in run.nodes.items():
        if name not in found:
            lines = [] if node.outcome == SKIPPED else [f"not read: {node.reason}"]
        else:
            record = fleet[name].journal
            lines = [
                f"{component}: {change.summary or change.hold or f'wants {change.after or change.hash}'}"
                for component, change in found[name].items()
                if is_needed(record, run.components[component], change)
            ]
            if record and record.unfinished:
                lines.append(f"a change is unfinished, in the phase {record.phase}")
        if lines:
            differing[name] = lines
    return differing


def describe(differing: Mapping[str, list[str]], found: Findings, *, detail: bool) -> list[str]:
    if not differing:
        return [f"No drift: {len(found)} nodes are as wanted."]
    lines = []
    for said, names in grouped((tuple(said), name) for name, said in differing.items()).items():
        lines += [listing(names, MOST_ROWS), *(f"  {one_line(line)}" for line in said)]
        if not detail:
            continue
        for name in names:
            changes = (change for change in found.get(name, {}).values() if change.needed)
            lines += [f"    {name}: {one_line(line)}" for change in changes for line in change.detail.splitlines()]
    return lines
