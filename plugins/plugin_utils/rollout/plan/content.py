"""Whether a node needs a user's role: by what check mode finds, and by the content that the node has finished.

A role's content is its files and its values. A task is restless if check mode still reports it right after the role
has run, as it does a restart. Such a task shows nothing about the host.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ....module_utils.cluster.journal import Content, Journal
from .contract import Change, Component


def needed_roles(
    record: Journal | None, changes: Mapping[str, Change], components: Mapping[str, Component]
) -> set[str]:
    """Roles without an inspect.yml go together, as in one play. One may build on another's files and facts."""
    needed = {name for name, change in changes.items() if is_needed(record, components[name], change)}
    ordinary = {name for name in changes if not components[name].has_own_inspection}
    if needed & ordinary:
        needed |= {name for name in ordinary if not is_of_earlier_release(record, components[name], changes[name])}
    return needed


def is_needed(record: Journal | None, component: Component, change: Change) -> bool:
    if component.rollout_id and not _has_finished_id(record, component, change):
        return change.needed or not component.has_own_inspection
    if is_of_earlier_release(record, component, change):
        return False
    if not component.keeps_content or not _has_this_content(record, component, change):
        return change.needed
    return bool(drifted_tasks(record, component, change))


def is_of_earlier_release(record: Journal | None, component: Component, change: Change) -> bool:
    """Whether the node has finished this id with a content that nobody has noted. It then stays finished."""
    return _has_finished_id(record, component, change) and finished_content(record, component) is None


def drifted_tasks(record: Journal | None, component: Component, change: Change) -> list[str]:
    """Return the tasks that would change a node although it has finished this very content."""
    finished = finished_content(record, component)
    if finished is None or finished.digest != change.content or finished.restless is None:
        return []
    # A later id may have undone this one's work on purpose.
    if finished != finished_content(record, replace(component, rollout_id="")):
        return []
    return list(dict.fromkeys(task for key, task in change.differing.items() if key not in finished.restless))


def unjudged_tasks(record: Journal | None, component: Component, change: Change) -> list[str]:
    """Return the tasks of which nobody can tell whether the host is as they want it."""
    tasks = list(change.unjudged)
    if not is_needed(record, component, change):
        tasks += [f"{task} (it may report a change in every run)" for task in change.differing.values()]
    return list(dict.fromkeys(tasks))


def finished_content(record: Journal | None, component: Component) -> Content | None:
    """Return what the node has last finished under the role's id. Without an id it is the last of that role."""
    for content in reversed(record.contents if record else ()):
        if content.role == component.name and component.rollout_id in ("", content.rollout_id):
            return content
    return None


def with_restless(record: Journal, component: Component, restless: tuple[str, ...]) -> Journal:
    finished = finished_content(record, component)
    contents = (replace(one, restless=restless) if one is finished else one for one in record.contents)
    return replace(record, contents=tuple(contents))


def _has_finished_id(record: Journal | None, component: Component, change: Change) -> bool:
    return record is not None and component.mark(change.hash) in record.finished


def _has_this_content(record: Journal | None, component: Component, change: Change) -> bool:
    finished = finished_content(record, component)
    return finished is not None and finished.digest == change.content
