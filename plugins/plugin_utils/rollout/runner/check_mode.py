"""What a role's files say about its check mode: whether that may run before a drain, and what it cannot see."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ....module_utils.schema import FALSE, TRUE, Json
from ....module_utils.text import one_line
from .inputs import Inputs
from .names import strings, words
from .task_lists import actions_of, arguments_of

VARIABLE = "ansible_check_mode"
BLOCK_KEYS = ("block", "rescue", "always")
CONTROL_HOST = ("localhost", "127.0.0.1")
READING_MODULES = ("assert", "debug", "fail", "find", "getent", "set_fact", "setup", "slurp", "stat", "wait_for")
READING_SUFFIXES = ("_facts", "_info")
# Only the author knows whether one of these changes something, and says so with changed_when.
COMMANDS = ("command", "raw", "script", "shell")


def obstacle(inputs: Inputs) -> str:
    """Return why the role's check mode must not run on all nodes at once, or an empty string if it may."""
    if "rollout_component" in inputs.names:
        return "it reads rollout_component, which has its values only after the plan"
    for part in inputs.loaded:
        for ending in part.early_endings():
            return f"it uses meta: {ending}"
        for _file, task in part.tasks:
            if _leaves_check_mode(task) and not _only_reads(task):
                return f"{_title(task)} has check_mode: false, and may change the host"
            if _asks_a_person(task):
                return f"{_title(task)} waits for a person"
    return ""


def blind_spots(inputs: Inputs) -> tuple[str, ...]:
    """Return what behaves otherwise in check mode, so that it is not seen there as it will run."""
    hidden = []
    found = []
    for part in inputs.loaded:
        for _file, task in part.tasks:
            own = {key: value for key, value in task.items() if key not in BLOCK_KEYS}
            if any(VARIABLE in words(text) for text in strings(own)):
                found.append(f"{_title(task)} (it reads {VARIABLE})")
            if "changed_when" in task and not (_is_command(task) or _only_reads(task)):
                hidden.append(f"{_title(task)} (its changed_when hides what it would do)")
    if VARIABLE in inputs.names and not found:
        found.append(f"what a variable or a template makes of {VARIABLE}")
    return tuple(dict.fromkeys([*found, *hidden]))


def _is_command(task: Json) -> bool:
    return any(module in COMMANDS for module, _given in actions_of(task))


def _leaves_check_mode(task: Json) -> bool:
    for keywords in (task, *_applied_keywords(task)):
        if "check_mode" in keywords and str(keywords["check_mode"]).lower() not in TRUE:
            return True
    return False


def _applied_keywords(task: Json) -> Iterator[Json]:
    for _module, given in actions_of(task):
        applied = arguments_of(task, given).get("apply")
        if isinstance(applied, dict):
            yield applied


def _only_reads(task: Any) -> bool:
    """A task on the control host counts too, since it changes no node."""
    if not isinstance(task, dict):
        return True
    if task.get("delegate_to") in CONTROL_HOST or "local_action" in task:
        return True
    if "block" in task:
        return all(_only_reads(inner) for key in BLOCK_KEYS for inner in task.get(key) or ())
    if _is_command(task):
        return str(task.get("changed_when")).lower() in FALSE
    for module, given in actions_of(task):
        if module in READING_MODULES or module.endswith(READING_SUFFIXES):
            return True
        if module == "uri":
            arguments = arguments_of(task, given)
            return arguments.get("method", "GET") in ("GET", "HEAD") and "dest" not in arguments
    return False


def _asks_a_person(task: Json) -> bool:
    for module, given in actions_of(task):
        if module == "pause":
            return not {"seconds", "minutes"} & arguments_of(task, given).keys()
    return False


def _title(task: Json) -> str:
    return one_line(task["name"]) if task.get("name") else "a task without a name"
