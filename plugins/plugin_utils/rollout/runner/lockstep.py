"""Find what in a user's roles and hooks needs the nodes of a batch to take each task together."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from ....module_utils.errors import Failure
from ....module_utils.schema import Json
from ...internals import Playbook
from ..plan.contract import Component
from .inputs import PARTS_WITH_VARIABLES, input_values
from .names import is_template, names_in_value
from .project import Project
from .role_files import RoleFiles
from .task_lists import actions_of, include_of, walk

KEYWORDS = ("run_once", "throttle", "any_errors_fatal")
# Ansible refuses these two where each host goes at its own pace.
MODULES = ("pause", "add_host")
HARMLESS_META = ("flush_handlers", "noop", "reset_connection", "clear_facts", "end_role")
VARIABLES = frozenset({"ansible_play_batch", "ansible_play_hosts", "play_hosts"})
# These files run before the first batch.
BEFORE_BATCHES = ("load", "stage")


def obstacle(
    playbook: Playbook,
    project: Project,
    components: Iterable[Component],
    hooks: Json | None,
    hosts_variables: Iterable[Mapping[str, Any]],
) -> str:
    """Return why the nodes cannot flow, or an empty string if they can. The variables are as they are written."""
    search = _Search(playbook, project)
    for component in components:
        if component.is_users:
            found = search.in_role(project.roles[component.name], except_files=BEFORE_BATCHES)
            if found:
                return f"{component.name} {found}"
    for moment, files in (hooks or {}).items():
        for file in files:
            found = "" if moment == "finished" else search.in_file(Path(file))
            if found:
                return f"the hook {moment} {found}"
    if not search.names:
        return ""
    for variables in hosts_variables:
        for name, value in input_values(search.names, variables).items():
            shared = sorted(VARIABLES & names_in_value(value))
            if shared:
                return f"the variable {name} reads {shared[0]}"
    return ""


class _Search:
    def __init__(self, playbook: Playbook, project: Project) -> None:
        self._playbook = playbook
        self._project = project
        self._searched: set[Path] = set()
        self.names: set[str] = set()  # of the variables that the searched files read

    def in_role(self, role: RoleFiles, except_files: Collection[str] = ()) -> str:
        if self._was_searched(role.path):
            return ""
        self.names |= role.names(*PARTS_WITH_VARIABLES)
        shared = sorted(VARIABLES & self.names)
        if shared:
            return f"reads {shared[0]}"
        for dependency in role.meta("main").get("dependencies") or ():
            found = self._in_dependency(dependency)
            if found:
                return found
        for file, task in role.every_task("tasks", "handlers"):
            found = "" if file.stem in except_files else self._in_task(task, file, role)
            if found:
                return found
        return ""

    def in_file(self, file: Path) -> str:
        if self._was_searched(file):
            return ""
        tasks = self._playbook.load(file)
        self.names |= names_in_value(tasks)
        shared = sorted(VARIABLES & self.names)
        if shared:
            return f"reads {shared[0]}"
        for task, _certain in walk(tasks):
            found = self._in_task(task, file, None)
            if found:
                return found
        return ""

    def _in_task(self, task: Json, file: Path, role: RoleFiles | None) -> str:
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
        include = include_of(task)
        if include is None:
            return ""
        if include.role is not None:
            return self._in_named_role(include.role)
        if role and is_template(include.file) and _stays_in_its_role(include.file):
            return ""  # The role's own files are all searched.
        included = role.locate(include.file, file) if role else file.parent / include.file
        if included is None or not included.is_file():
            return f"includes {include.file}, which cannot be read beforehand"
        return self.in_file(included)

    def _in_dependency(self, dependency: Any) -> str:
        if not isinstance(dependency, dict):
            return self._in_named_role(str(dependency))
        self.names |= names_in_value(dependency)
        return _keyword_in(dependency) or self._in_named_role(str(dependency.get("role") or dependency.get("name")))

    def _in_named_role(self, name: str) -> str:
        try:
            role = self._project.find_role(name, "")
        except Failure:
            return f"uses the role {name}, which cannot be read beforehand"
        return self.in_role(role)

    def _was_searched(self, path: Path) -> bool:
        """Note it as searched, since includes may lead in a circle."""
        was_searched = path.resolve() in self._searched
        self._searched.add(path.resolve())
        return was_searched


def _stays_in_its_role(template: str) -> bool:
    """Whether variables choose only a part of the file's name, as in `setup-{{ ansible_os_family }}.yml`."""
    path = PurePosixPath(re.sub(r"^{{\s*role_path\s*}}/", "", template))
    is_folder_fixed = not (path.is_absolute() or ".." in path.parts or is_template(str(path.parent)))
    return is_folder_fixed and path.suffix in (".yml", ".yaml")


def _keyword_in(task: Any) -> str:
    for keyword in KEYWORDS:
        if isinstance(task, dict) and task.get(keyword):
            return f"uses {keyword}"
    return ""
