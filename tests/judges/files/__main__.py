"""Judge the undo of files on random hosts: `python -m tests.judges.files FIRST COUNT`, as root.

With a COUNT of 1 it prints all that happened in that case.
"""

import argparse
import gc
import os
import sys
import time
from collections import Counter

from tests.judges.files.cases import judge_seeds


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.judges.files", description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, help="how many cases")
    options = parser.parse_args()
    if os.geteuid() != 0:
        parser.error("It needs root, to give each case mounts and a root folder of its own.")
    sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    gc.freeze()  # or each fork would copy every page that the collector visits
    endings, kinds, hard, verdicts = Counter(), Counter(), Counter(), Counter()
    failed, kills, began = [], 0, time.monotonic()
    for seed, outcome in judge_seeds(range(options.first, options.first + options.count)):
        endings[outcome.ending] += 1
        kinds.update(outcome.kinds)
        hard.update(outcome.hard or ["nothing"])
        verdicts.update(outcome.verdicts)
        kills += outcome.kills
        if options.count == 1:
            print(outcome)
        if outcome.faults:
            failed.append(seed)
            print(f"seed {seed}: {': '.join(outcome.faults[0])}")
    print(f"{options.count} cases in {time.monotonic() - began:.0f} s, with {kills} kills in the undo")
    for title, counts in {"Endings": endings, "Kinds": kinds, "Hard": hard, "Faults": verdicts}.items():
        print(f"{title}: {', '.join(f'{name} {count}' for name, count in counts.most_common()) or 'none'}")
    return f"{len(failed)} cases failed." if failed else 0


if __name__ == "__main__":
    sys.exit(main())
