"""Read a list of tasks as Ansible's loader returns it: its blocks, its includes and its keywords."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ansible.errors import AnsibleError

from ....module_utils.schema import Json
from ...internals import free_form_arguments

TASK_INCLUDES = ("include_tasks", "import_tasks")
ROLE_INCLUDES = ("include_role", "import_role")
# With one of these, a task may be left out, or its failure may be caught.
CONDITIONS = ("when", "loop", "tags", "rescue")


@dataclass(frozen=True)
class Include:
    file: str  # as it is written, or empty if the task names none
    role: str | None = None  # of include_role and import_role


def walk(tasks: Any, certain: bool = True) -> Iterator[tuple[Json, bool]]:
    """Yields each task and block at any depth, and whether it is certain to run with nothing to catch its failure."""
    if not isinstance(tasks, list):
        return
    for task in tasks:
        if not isinstance(task, dict):
            continue
        is_conditional = any(key in CONDITIONS or str(key).startswith("with_") for key in task)
        task_is_certain = certain and not is_conditional
        yield task, task_is_certain
        yield from walk(task.get("block"), task_is_certain)
        yield from walk(task.get("rescue"), certain=False)
        yield from walk(task.get("always"), task_is_certain)


def include_of(task: Json) -> Include | None:
    for module, given in actions_of(task):
        if module not in TASK_INCLUDES + ROLE_INCLUDES:
            continue
        arguments = arguments_of(task, given)
        if module in TASK_INCLUDES:
            return Include(str(arguments.get("file") or arguments.get("_raw_params") or ""))
        role = arguments.get("name") or arguments.get("role") or ""
        return Include(str(arguments.get("tasks_from") or ""), str(role))
    return None


def actions_of(task: Json) -> Iterator[tuple[str, Any]]:
    """Yields each key that may be the task's module, without its collection, and its arguments as they are written."""
    for action, given in _possible_actions(task):
        yield action.rpartition(".")[2], given


def arguments_of(task: Json, given: Any) -> Json:
    """`given` stands after the module's name."""
    return {**_arguments(task.get("args")), **_arguments(given)}


def tags_of(task: Json) -> set[str]:
    tags: set[str] = set()
    for item in listed(task.get("tags")):
        tags.update(tag.strip() for tag in item.split(","))
    return tags


def listed(value: Any) -> list[str]:
    """Keywords such as `notify` take one value or a list."""
    items = value if isinstance(value, list) else [value]
    return [str(item) for item in items if item]


def _possible_actions(task: Json) -> Iterator[tuple[str, Any]]:
    """A task names its module as a key, or in the value of `action`."""
    for key, value in task.items():
        if key not in ("action", "local_action"):
            yield str(key), value
        elif isinstance(value, dict):
            module, _space, rest = str(value.get("module")).partition(" ")
            yield module, {**_arguments(rest), **value}
        else:
            module, _space, rest = str(value).partition(" ")
            yield module, rest


def _arguments(given: Any) -> Json:
    if isinstance(given, dict):
        return given
    if not isinstance(given, str):
        return {}
    try:
        return free_form_arguments(given.strip())
    except (AnsibleError, ValueError):
        return {}  # Ansible reports this when it loads the task.
