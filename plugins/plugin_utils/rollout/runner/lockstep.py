"""Find what in a user's roles and hooks needs the nodes of a batch to take each task together."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ....module_utils.schema import Json
from .inputs import Inputs
from .parts import ROLE, TASKS
from .task_lists import actions_of

KEYWORDS = ("run_once", "throttle", "any_errors_fatal")
# Ansible refuses these two where each host goes at its own pace.
MODULES = ("pause", "add_host")
HARMLESS_META = ("flush_handlers", "noop", "reset_connection", "clear_facts", "end_role")
VARIABLES = frozenset({"ansible_play_batch", "ansible_play_hosts", "play_hosts"})
# These files of a role run before the first batch.
BEFORE_BATCHES = ("load", "stage")
AFTER_BATCHES = "the hook finished"


def obstacle(given: Mapping[str, Inputs]) -> str:
    """Return why the nodes cannot flow with these roles and hooks, or an empty string if they can."""
    for name, inputs in given.items():
        found = "" if name == AFTER_BATCHES else _in_inputs(inputs)
        if found:
            return f"{name} {found}"
    return ""


def _in_inputs(inputs: Inputs) -> str:
    shared = sorted(VARIABLES & inputs.names)
    if shared:
        is_direct = any(shared[0] in part.names for part in inputs.loaded)
        return f"reads {shared[0]}" if is_direct else f"reads {shared[0]} through a variable"
    for part in inputs.loaded:
        is_component = part in inputs.start and part.role is not None
        for file, task in part.tasks:
            found = "" if is_component and file.stem in BEFORE_BATCHES else _in_task(task)
            if found:
                return found
    for reference in inputs.unread:
        if reference.kind == ROLE:
            return f"uses the role {reference.written}, which cannot be read beforehand"
        if reference.kind == TASKS:
            return f"includes {reference.written}, which cannot be read beforehand"
    return ""


def _in_task(task: Json) -> str:
    found = _keyword_in(task)
    if found:
        return found
    for module, arguments in actions_of(task):
        if module in MODULES:
            return f"uses {module}"
        if module == "meta" and str(arguments).strip() not in HARMLESS_META:
            return f"uses meta: {arguments}"
        if isinstance(arguments, dict) and _keyword_in(arguments.get("apply")):
            return _keyword_in(arguments["apply"])
    return ""


def _keyword_in(task: Any) -> str:
    for keyword in KEYWORDS:
        if isinstance(task, dict) and task.get(keyword):
            return f"uses {keyword}"
    return ""
