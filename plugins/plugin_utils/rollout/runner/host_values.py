"""One host's variables, as far as they can be known before a run."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ansible.errors import AnsibleError

from ....module_utils.schema import Json
from ....module_utils.stored import digest
from ...internals import Playbook, plain, templates_in
from ..plan.settings import VARIABLES
from .lookups import OF_VARIABLES, lookups_in
from .names import is_template, names_in_value

# These say where the project lies and which host is meant. They may be resolved, and are no input.
PLACES = frozenset(
    {"inventory_hostname", "inventory_hostname_short", "inventory_dir", "inventory_file", "k8s_node_name"}
    | {"playbook_dir", "role_name", "role_path", "rollout_node"}
)
GROUPS = frozenset({"groups", "group_names"})
# Ansible's and the rollout's own. The settings are part of an approval in their own right.
NO_INPUTS = PLACES | GROUPS | {"environment", "omit", "role_names", "role_uuid", "vars", *VARIABLES}
# These describe a host, the cluster or the run, and may change while the rollout makes progress.
FACTS = frozenset(
    {"hostvars", "play_hosts", "nodesmith_rollout", "k8s_addresses", "k8s_annotations", "k8s_cluster", "k8s_devices"}
    | {"k8s_kata_status", "k8s_kata_version", "k8s_labels", "k8s_network_status", "k8s_taints", "k8s_yurt_status"}
)
FACT_PREFIXES = ("_rollout_", "ansible_", "awx_", "k8s_agent_", "tower_")


@dataclass(frozen=True)
class Written:
    """A value before any templating."""

    digest: str  # empty if it is the result of a task, or lies in a vault that is locked
    names: frozenset[str] = frozenset()
    templates: tuple[str, ...] = ()


class Values:
    """Most hosts share their values, so this reads each value once, and resolves each template once for them."""

    def __init__(self, playbook: Playbook) -> None:
        self._playbook = playbook
        self._written: dict[int, tuple[Any, Written]] = {}  # by the value's id, which lasts while it is kept here
        self._resolved: dict[str, list[Any]] = {}

    def written(self, value: Any) -> Written:
        if id(value) not in self._written:
            self._written[id(value)] = (value, _read(value))
        return self._written[id(value)][1]

    def named(self, names: Iterable[str], variables: Mapping[str, Any]) -> set[str]:
        """Return these names, and those that their variables read in turn."""
        found = set(names)
        waiting = [name for name in variables if name in found]
        while waiting:
            name = waiting.pop()
            if name in NO_INPUTS or is_fact(name):
                continue
            new = self.written(variables[name]).names - found
            found |= new
            waiting += [name for name in new if name in variables]
        return found

    def resolve(self, template: str, variables: Json) -> list[Any]:
        """Return a list of its one value, or an empty one if that needs a fact or differs between two resolutions."""
        names = self.named(names_in_value(template), variables) | {"role_path"}
        given = sorted(names & variables.keys())
        if any(map(is_fact, names)) or not all(self.written(variables[name]).digest for name in set(given) - NO_INPUTS):
            return []
        if any(lookup.plugin in OF_VARIABLES for lookup in lookups_in(template)):
            given = sorted(name for name in variables if not is_fact(name))
        # The groups are the same for all hosts, and too large to compare for each.
        key = digest([template, [(name, self.written(variables[name]).digest) for name in given if name != "groups"]])
        if key not in self._resolved:
            try:
                first, second = (self._playbook.evaluate(template, variables) for _time in range(2))
                self._resolved[key] = [first] if first == second else []
            except AnsibleError:
                self._resolved[key] = []
        return self._resolved[key]


def is_fact(name: str) -> bool:
    return name in FACTS or name.startswith(FACT_PREFIXES)


def of_play(task_variables: Mapping[str, Any], own_host: Mapping[str, Any]) -> Json:
    """Return the variables that a task has beyond those of its host, such as the `vars` of an import_playbook."""
    found = {}
    for name, value in task_variables.items():
        if name in NO_INPUTS or is_fact(name) or (name in own_host and own_host[name] is value):
            continue
        if name not in own_host or _read(own_host[name]) != _read(value):
            found[name] = value
    return found


def scope(host: Mapping[str, Any], defaults: Json, role_variables: Json, extra: Collection[str]) -> Json:
    """Return the variables of a role's task, in Ansible's order of precedence."""
    return {**defaults, **host, **role_variables, **{name: host[name] for name in extra if name in host}}


def _read(value: Any) -> Written:
    if isinstance(value, Mapping) and ("changed" in value or "needed" in value):
        return Written("")
    try:
        content = plain(value)
    except (AnsibleError, ValueError):
        return Written("")
    as_json = json.dumps(content, sort_keys=True)
    return Written(digest(as_json), frozenset(names_in_value(content)), tuple(filter(is_template, templates_in(value))))
