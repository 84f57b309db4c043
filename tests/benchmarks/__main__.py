"""Measure the collection beside its peers and beside itself. docs/performance.md has the method."""

import argparse
import tempfile
from pathlib import Path

from plugins.module_utils.text import table
from tests.benchmarks import (
    calls,
    checks,
    engine,
    history,
    hosts,
    inventory,
    kata,
    labels,
    recording,
    rehearsal,
    upgrade,
)
from tests.benchmarks.bench import Bench

PARTS = {
    "inventory": inventory.rows,
    "calls": calls.rows,
    "hosts": hosts.rows,
    "history": history.rows,
    "labels": labels.rows,
    "plan": engine.plan_rows,
    "node": engine.one_node_rows,
    "rehearsal": rehearsal.rows,
    "rollout": engine.rollout_rows,
    "uneven": engine.uneven_rows,
    "kata": kata.rows,
    "checks": checks.rows,
    "recording": recording.rows,
    "upgrade": upgrade.rows,
}


def show(rows):
    headings = ["WORK", "OURS", "BESIDE", "THEIRS", "RATIO", "TARGET"]
    print("\n".join(table(headings, [row.cells() for row in rows])), flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="how often each side runs (default: 3)")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory(prefix="nodesmith-bench-") as folder:
        for part in options.only:
            print(f"Measuring {part}", flush=True)
            with Bench(Path(folder) / part, options.runs) as bench:
                measured = PARTS[part](bench)
            show(measured)  # now as well, so that a later part's failure does not lose it
            rows += measured
    print(f"\nMedians of {options.runs} runs (least-most)")
    show(rows)


main()
