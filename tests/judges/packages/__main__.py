"""python -m tests.judges.packages FIRST COUNT [apt|dnf]: judge `patch` on so many seeds. It needs root."""

import sys
import time
from collections import Counter

from tests.judges.packages.judge import judge
from tests.judges.packages.roots import ROOTS


def main(first, count, *managers):
    failed = 0
    for manager in managers or ROOTS:
        exercised, agreed, began = Counter(), 0, time.monotonic()
        for seed in range(int(first), int(first) + int(count)):
            try:
                exercised.update(judge(manager, seed))
                agreed += 1
            except Exception as fault:  # the other seeds are still to be judged
                print(f"{manager} {seed}: {type(fault).__name__}: {fault}", flush=True)
        failed += int(count) - agreed
        seen = ", ".join(f"{word}: {number}" for word, number in sorted(exercised.items()))
        print(f"{manager}: {agreed} of {count} agree, in {time.monotonic() - began:.0f} s ({seen})", flush=True)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
