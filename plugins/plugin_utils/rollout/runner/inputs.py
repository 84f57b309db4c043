"""What a user's role is given: its files, and each host's values of the variables that it names."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

from ....module_utils.stored import digest
from ...internals import plain
from .names import names_in_value, words
from .role_files import RoleFiles

PARTS_WITH_VARIABLES = ("defaults", "handlers", "tasks", "templates", "vars")
# Ansible knows these without gathering facts. Each stands after `ansible_`.
NO_FACTS = ("check_mode", "connection", "diff_mode", "host", "limit", "managed", "port", "user", "verbosity", "version")
NO_FACT_PREFIXES = (
    "become",
    "failed_",
    "loop",
    "parent_",
    "play_",
    "python_interpreter",
    "role_",
    "run_tags",
    "skip_tags",
    "ssh_",
)
# These describe the cluster or the run, and move while the rollout makes progress.
NO_INPUTS = ("group_names", "groups", "omit", "playbook_dir", "vars")
NO_INPUT_PREFIXES = ("_rollout_", "ansible_", "awx_", "inventory_", "k8s_", "rollout_", "tower_")


class Inputs:
    def __init__(self, role: RoleFiles) -> None:
        used = role.names(*PARTS_WITH_VARIABLES)
        self._files_digest = role.digest()
        # The digests that approvals and journals keep cover each variable whose name is a word of the files, even of
        # a comment. With fewer names they would no longer match. The parsers add what the bare text hides.
        self._named = words(role.text(*PARTS_WITH_VARIABLES)) | used
        # A secret may be among the values, so these digests never leave the run as they are.
        self.by_host: dict[str, str] = {}
        # Gathering costs a second on each host. Of another role that it uses, nothing is known.
        self.needs_facts = _has_fact(used) or role.uses_another_role()

    def add(self, host: str, written: Mapping[str, Any]) -> None:
        values = input_values(self._named, written)
        as_json = {name: json.dumps(value, sort_keys=True) for name, value in values.items()}
        self.by_host[host] = digest([self._files_digest, as_json])
        if not self.needs_facts:
            self.needs_facts = _has_fact(names_in_value(list(values.values())))


def input_values(named: set[str], variables: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the named variables and those that they name in turn.

    They stay as they are written, since a lookup could give another value each time.
    """
    values: dict[str, Any] = {}
    waiting = [name for name in variables if name in named]
    while waiting:
        name = waiting.pop()
        if name in values or name not in variables or not _is_input(name, variables[name]):
            continue
        value = plain(variables[name])
        values[name] = value
        as_json = json.dumps(value)
        if "{" in as_json:
            # As with the files, stored digests cover every word.
            waiting.extend(words(as_json) | names_in_value(value))
    return values


def _is_input(name: str, value: Any) -> bool:
    if name in NO_INPUTS or name.startswith(NO_INPUT_PREFIXES):
        return False
    is_result = isinstance(value, Mapping) and ("changed" in value or "needed" in value)
    return not is_result


def _has_fact(names: Iterable[str]) -> bool:
    """The bare prefix counts too, as in hostvars[host]['ansible_' + interface]."""
    suffixes = [name.removeprefix("ansible_") for name in names if name.startswith("ansible_")]
    return any(suffix not in NO_FACTS and not suffix.startswith(NO_FACT_PREFIXES) for suffix in suffixes)
