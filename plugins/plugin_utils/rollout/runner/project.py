"""Find the roles of a rollout, and refuse those that the engine cannot run safely."""

from __future__ import annotations

import importlib
import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from ....module_utils.errors import Failure, listing
from ....module_utils.schema import Json, meant
from ....module_utils.stored import digest
from ...internals import Playbook, plain
from ..plan.contract import TASK_FILES, Component
from ..plan.settings import Settings
from . import home
from .role_files import RoleFiles


class Project:
    def __init__(self, playbook: Playbook) -> None:
        self._playbook = playbook
        self.roles: dict[str, RoleFiles] = {}

    def components(
        self, settings: Settings, tags: Collection[str] = (), skipped: Collection[str] = ()
    ) -> list[Component]:
        found = [self._component(role, "rollout_components") for role in settings.components]
        found += [self._component(role, "rollout_role", settings.id) for role in settings.role]
        found = [self._selected(self._adapted(one, settings), tags, skipped) if one.is_users else one for one in found]
        if not found:
            raise Failure("rollout_role is not set. Name your role, such as -e rollout_role=upgrade -e rollout_id=v2.")
        for component in found:
            if [other.name for other in found].count(component.name) > 1:
                raise Failure(f"Two of the rollout's roles are called {component.name}. Rename one, or name it once.")
            if "inspect" not in component.files and not (component.rollout_id or settings.undoing):
                raise Failure(
                    f"The role {component.name} has no tasks/inspect.yml, so its change needs a name. Run it with -e "
                    f"rollout_role={component.role} -e rollout_id=NAME. Nodes that have finished that id are skipped."
                )
        return found

    def hooks(self, settings: Settings) -> tuple[Json | None, list[str]]:
        """With whole paths, and a digest of each file."""
        paths = {
            moment: [self._hook(moment, name) for name in names] for moment, names in (settings.hooks or {}).items()
        }
        digests = [
            digest([moment, plain(self._playbook.load(path))]) for moment in sorted(paths) for path in paths[moment]
        ]
        return {moment: list(map(str, found)) for moment, found in paths.items()} or None, digests

    def _hook(self, moment: str, name: str) -> Path:
        places = list(dict.fromkeys(it / Path(name).expanduser() for it in (*home.folders(self._playbook), Path.cwd())))
        if not (path := next(filter(Path.is_file, places), None)):
            raise Failure(
                f"rollout_hooks.{moment} names {name}, and there is no file {listing(map(str, places))}. Correct it."
            )
        tasks = self._playbook.load(path)
        if not isinstance(tasks, list) or not all(isinstance(task, dict) and "hosts" not in task for task in tasks):
            raise Failure(
                f"rollout_hooks.{moment} names {path}, which is no list of tasks. Give tasks, without a play."
            )
        return path

    def argument_spec(self, component: Component) -> Json:
        """What the role's main.yml takes. Ansible itself would check it only after the drain."""
        role = self.roles[component.name]
        specs = role.meta("argument_specs") or role.meta("main")
        return ((specs.get("argument_specs") or {}).get("main") or {}).get("options") or {}

    def refuse_misspelt_variables(self, component: Component, names: Collection[str], passed: Collection[str]) -> None:
        """One would silently be its default. Beside the right name it may be the user's, unless `passed` with -e."""
        prefix, known = f"{component.name}_", self.argument_spec(component)
        for name in sorted(name for name in names if name.startswith(prefix) and name not in known):
            if close := meant(name, [other for other in known if name in passed or other not in names], prefix):
                raise Failure(
                    f"{name} is not a variable of the role {component.name}. Did you mean {close}? "
                    "If it is your own, rename it."
                )

    def _adapted(self, component: Component, settings: Settings) -> Component:
        lacks = {"inspect"} - component.files if settings.inspect == "check" else set()
        if settings.undo == "auto":
            lacks |= {"stage", "commit", "rollback"} - component.files
        digest = self.roles[component.name].digest()[:16] if "inspect" in lacks else ""
        adapted = replace(component, files=component.files | lacks, supplied=frozenset(lacks), digest=digest)
        return replace(adapted, is_recorded=settings.undo == "auto")

    def _selected(self, component: Component, tags: Collection[str], skipped: Collection[str]) -> Component:
        """A part of a role is another change than the whole, which a node must not be taken to have."""
        role, chosen = self.roles[component.name], sorted({*tags} - {"untagged"})
        if "tags" not in role.text("tasks", "meta"):
            return component
        for file in sorted(component.files - component.supplied - {"main"}):
            for found in role.tags(file):
                if found & {*skipped} or "tagged" in skipped or not ("all" in chosen or found & {*chosen, "always"}):
                    raise Failure(
                        f"--tags or --skip-tags would leave out tasks of {component.name}'s {file}.yml. Run without."
                    )
        words = [f"+{tag}" for tag in chosen if tag != "all"] + [f"-{tag}" for tag in sorted(skipped)]
        text = role.text("tasks", "meta")
        named = [
            it for it in words if it[1:] == "tagged" or re.search(rf"(?<![\w-]){re.escape(it[1:])}(?![\w-])", text)
        ]
        named += ["+untagged"] * ("all" not in chosen and "untagged" in tags)
        return (
            replace(component, rollout_id=" ".join([component.rollout_id, *named]))
            if component.rollout_id
            else component
        )

    def _component(self, role: str, variable: str, rollout_id: str = "") -> Component:
        in_collection = bool(re.fullmatch(r"\w+\.\w+\.\w+", role))
        places = _in_collection(role) if in_collection else self._places(role)
        path = next((place for place in places if (place / "tasks").is_dir()), None)
        found = RoleFiles(self._playbook, path) if path else None
        files = frozenset(name for name in TASK_FILES if found and found.find("tasks", name))
        if not found or "main" not in files:
            looked = listing(map(str, places)) or "the installed collections"
            raise Failure(
                f"{variable} names the role {role!r}, which has no tasks/main.yml in {looked}. "
                "Correct the name, or give the role's path."
            )
        # A role that was written before the engine knew this name may use it for something else.
        users = not role.startswith("nodesmith.kube.")
        own_commit = "commit" in files and users and _includes_commit(found)
        files -= {"commit"} if own_commit else set()
        self.roles[name := re.sub(r"\W", "_", found.path.name)] = found
        notified = {file: found.notified(file) for file in sorted(files) if users}
        return Component(
            name,
            str(path) if "/" in role else role,
            files,
            variable == "rollout_role",
            rollout_id,
            own_commit,
            path="" if in_collection else str(found.path.absolute()),
            notifies={file: notified[file] for file in ("main", "rollback") if file in notified},
            has_dependencies=len(files) > 1 and bool(found.meta("main").get("dependencies")),
            folder=str(found.path.resolve()),
        )

    def _places(self, role: str) -> list[Path]:
        starts = [*home.folders(self._playbook), Path.cwd()] if "/" in role else []
        folders = [*map(Path, self._playbook.role_folders), *starts]
        return list(dict.fromkeys(folder / Path(role).expanduser() for folder in folders))


def refuse_wrong_arguments(checks: Iterable[Json]) -> None:
    """`checks` are the results of validate_argument_spec, whose errors may quote a value."""
    for check in checks:
        if errors := "; ".join(check.get("argument_errors", ())):
            if check["item"]["secret"]:
                named = [name for name in check["item"]["options"] if name in re.findall(r"\w+", errors)]
                errors = f"no_log hides what is wrong with {listing(named) or 'them'}"
            raise Failure(
                f"Your role's variables do not fit its meta/argument_specs.yml: {errors}. Nothing was changed."
            )


def _in_collection(role: str) -> list[Path]:
    collection, _dot, name = role.rpartition(".")
    try:
        return [
            Path(folder, "roles", name)
            for folder in importlib.import_module(f"ansible_collections.{collection}").__path__
        ]
    except ImportError:
        return []


def _includes_commit(role: RoleFiles) -> bool:
    return bool(re.search(r"""(?m)^[^#\n]*(_tasks|file|tasks_from)[:=] *["']?commit(?![\w-])""", role.text("tasks")))
