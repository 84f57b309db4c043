"""The kernel's settings."""

from __future__ import annotations

import os
import re
import stat
from contextlib import suppress

from .aspect import Altered, Aspect, State, each

HOME = "/proc/sys"
# The kernel moves these by itself, or acts when they are read or written; and some are keys.
_NO_SETTING = re.compile(
    r"kernel/(ns_last_pid|tainted|random/.*|perf_(event_max_sample_rate|cpu_time_max_percent)|\w+_next_id)"
    r"|vm/(stat_refresh|drop_caches|compact_memory)|fs/binfmt_misc/.*|.*/(stable_secret|tcp_fastopen_key)"
)


class Sysctls(Aspect):
    def read(self) -> State:
        home, state = self.machine.path(HOME), {}
        for folder, _folders, files in os.walk(home):
            for path in (os.path.join(folder, file) for file in files):
                with suppress(OSError):
                    name = os.path.relpath(path, home)
                    if os.stat(path).st_mode & stat.S_IWUSR and not _NO_SETTING.fullmatch(name):
                        state[name] = self.machine.text(f"{HOME}/{name}")
        return state

    def compare(self, before: State, after: State) -> Altered:
        """A setting comes and goes with its module or its interface."""
        return {name: both for name, both in super().compare(before, after).items() if None not in both}

    def put_back(self, altered: Altered) -> list[str]:
        """One that has another value by now stays."""

        def write(name: str) -> None:
            before, after = altered[name]
            if self.machine.text(f"{HOME}/{name}") == after:
                self.machine.path(f"{HOME}/{name}").write_text(before)

        # One for all interfaces also sets that of each.
        return each(sorted(altered, key=lambda name: not re.search("/all/|ip_forward$", name)), write)
