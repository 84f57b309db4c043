"""What a user's role is given: its files, and each host's values of the variables that it names."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from ....module_utils.stored import digest
from ...internals import plain
from .role_files import RoleFiles

WORD = re.compile(r"[A-Za-z_]\w*")
READ = ("defaults", "handlers", "tasks", "templates", "vars")
FACT = re.compile(
    r"\bansible_(?!(check_mode|diff_mode|managed|host|port|user|connection|version|verbosity|limit)\b"
    r"|play_|loop|become|ssh_|failed_|python_interpreter|role_|parent_|run_tags|skip_tags)\w+"
)
# These describe the cluster or the run, and move while the rollout makes progress.
NO_INPUT = re.compile(
    r"(ansible|k8s|rollout|awx|tower|inventory|_rollout)_.*|groups|group_names|omit|playbook_dir|vars"
)


class Inputs:
    def __init__(self, role: RoleFiles) -> None:
        text = role.text(*READ)
        self._files, self._named = role.digest(), set(WORD.findall(text))
        # A secret may be among the values, so these digests never leave the run as they are.
        self.by_host: dict[str, str] = {}
        # Gathering costs a second on each host. Of another role that it uses, nothing is known.
        self.needs_facts = bool(
            FACT.search(text) or role.meta("main").get("dependencies") or re.search("(include|import)_role", text)
        )

    def add(self, host: str, written: Mapping[str, Any]) -> None:
        values = _values(self._named, written)
        self.by_host[host] = digest([self._files, values])
        self.needs_facts |= any(map(FACT.search, values.values()))


def _values(named: set[str], variables: Mapping[str, Any]) -> dict[str, str]:
    """As written, with the variables that those name in turn: a lookup could give another value each time."""
    values: dict[str, str] = {}
    waiting = [name for name in variables if name in named]
    while waiting:
        name = waiting.pop()
        if name in values or name not in variables or NO_INPUT.fullmatch(name) or _is_result(variables[name]):
            continue
        values[name] = json.dumps(plain(variables[name]), sort_keys=True)
        waiting += WORD.findall(values[name]) if "{" in values[name] else []
    return values


def _is_result(value: Any) -> bool:
    return isinstance(value, Mapping) and ("changed" in value or "needed" in value)
