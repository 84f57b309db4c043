"""What can be told of a user's role from its files, without running it."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError

from ....module_utils.errors import Failure
from ....module_utils.schema import Json
from ...internals import Playbook, decrypted_text, plain
from ..plan.contract import TASK_FILES
from .names import JINJA_HEADER, is_template, names_in_template, names_in_yaml, strings, words
from .task_lists import Include, include_of, listed, tags_of, walk

EXTENSIONS = (".yml", ".yaml", ".json", "")
PARTS = ("defaults", "files", "filter_plugins", "handlers", "library", "meta", "tasks", "templates", "vars")
MOST_TEXT_BYTES = 1 << 20
DELIMITER_OPTIONS = {"variable_start_string", "block_start_string", "comment_start_string", "line_statement_prefix"}


class RoleFiles:
    def __init__(self, playbook: Playbook, path: Path) -> None:
        self._playbook = playbook
        self.path = path
        self._meta: dict[str, Json] = {}  # A run asks for the argument spec several times as it opens.

    def find(self, part: str, name: str) -> Path | None:
        for extension in EXTENSIONS:
            file = self.path / part / f"{name}{extension}"
            if file.is_file():
                return file
        return None

    def meta(self, name: str) -> Json:
        file = self.find("meta", name)
        if file is None:
            return {}
        if name not in self._meta:
            self._meta[name] = plain(self._playbook.load(file)) or {}
        return self._meta[name]

    def decrypted(self, *parts: str) -> dict[Path, str]:
        """Returns the files in these folders as a task would read them."""
        texts = {}
        for file in self._small_files(parts):
            try:
                texts[file] = decrypted_text(self._playbook, file)
            except AnsibleError:
                continue  # No task of this run can read it either, as with the vault of another environment.
        return texts

    def digest(self) -> str:
        """Journals keep this, so another result for the same files would make an open change a new one."""
        return digest_of_files(self.path, self._files(PARTS))

    @cached_property
    def loadable_files(self) -> dict[Path, Path]:
        """All that Ansible may load from the role's own folders, by the paths that their links lead to."""
        plugins = [folder.name for folder in self.path.glob("*_plugins")]
        return {file.resolve(): file for file in self._files({*PARTS, *plugins, "module_utils"})}

    def main_files(self, part: str) -> list[Path]:
        """`defaults` and `vars` have a file main.yml, or a folder main."""
        file = self.find(part, "main")
        return [file] if file else self._files([f"{part}/main"])

    def names(self, *parts: str) -> set[str]:
        """Returns the names of the variables that the files in these folders may read."""
        texts = self.decrypted(*parts)
        # A task, or a template that includes another, can choose delimiters that the file itself does not show.
        has_other_delimiters = any(DELIMITER_OPTIONS & words(text) for text in texts.values())
        names: set[str] = set()
        for file, text in texts.items():
            is_yaml = file.suffix in EXTENSIONS and not file.is_relative_to(self.path / "templates")
            if is_yaml:
                names |= names_in_yaml(text)
            elif has_other_delimiters and not text.startswith(JINJA_HEADER):
                names |= words(text)
            else:
                names |= names_in_template(text)
        return names

    def notified(self, name: str) -> tuple[str, ...]:
        """Returns the role's handlers that this task file can notify. It refuses an include that is sure to fail."""
        known = set()
        for file in self._files(["handlers"]):
            for handler in self._tasks_from(file, set()):
                known.update(listed(handler.get("name")))
                known.update(listed(handler.get("listen")))
        topics = []
        for task in self._tasks_from(self.find("tasks", name), set()):
            for written in listed(task.get("notify")):
                topic = written.rpartition(" : ")[2]  # The role's name may stand before the handler's.
                if topic in known and topic not in topics and not is_template(topic):
                    topics.append(topic)
        return tuple(topics)

    def tags(self, name: str) -> list[set[str]]:
        """Returns the tags of each task of this file that has any and is meant to run."""
        found = [tags_of(task) for task in self._tasks_from(self.find("tasks", name), set())]
        return [tags for tags in found if tags and "never" not in tags]

    def includes(self, name: str) -> bool:
        """Tells whether one of the role's tasks includes its task file of this name."""
        target = self.find("tasks", name)
        if target is None:
            return False
        has_computed_include = False
        is_mentioned = False
        for file, task in self.every_task("tasks"):
            if target.name in strings(task):
                is_mentioned = True
            include = include_of(task)
            if include is None:
                continue
            if self._is_include_of(include, file, target):
                return True
            if is_template(include.file):
                has_computed_include = True
                if target.stem in strings(task):  # as in "{{ item }}.yml" with a loop
                    is_mentioned = True
        # The name can reach an include through a loop or a variable.
        return has_computed_include and is_mentioned

    def _is_include_of(self, include: Include, including: Path, target: Path) -> bool:
        if include.role is not None:
            # The role may be named by its path, with its collection, or by a variable.
            is_own = is_template(include.role) or Path(include.role).name.rpartition(".")[2] == self.path.name
            return is_own and include.file in (target.name, target.stem)
        if is_template(include.file):
            return include.file.endswith(f"/tasks/{target.name}")  # as in {{ role_path }}/tasks/commit.yml
        found = self.locate(include.file, including)
        return found is not None and found.samefile(target)

    def every_task(self, *parts: str) -> Iterator[tuple[Path, Json]]:
        """Nothing may ever include one of these files, so one that cannot be loaded is passed over."""
        for file in self._files(parts):
            try:
                tasks = self._load_tasks(file)
            except AnsibleError:
                continue
            for task, _certain in walk(tasks):
                yield file, task

    def _tasks_from(self, file: Path | None, seen: set[Path], certain: bool = True) -> Iterator[Json]:
        """Yields the tasks of a file and of the files that it includes."""
        if file is None or file.resolve() in seen:
            return
        seen.add(file.resolve())
        for task, task_is_certain in walk(self._load_tasks(file), certain):
            yield task
            include = include_of(task)
            if include is None or include.role is not None or not include.file:
                continue
            if is_template(include.file):
                # It may be any of the files that the rollout does not run itself.
                for candidate in self._files(["tasks"]):
                    if candidate.stem not in TASK_FILES:
                        yield from self._tasks_from(candidate, seen, certain=False)
                continue
            included = self.locate(include.file, file)
            if included is None and task_is_certain:
                raise Failure(
                    f"{file} includes {include.file}, which does not exist. Correct that. Nothing was changed."
                )
            yield from self._tasks_from(included, seen, task_is_certain)

    def locate(self, name: str, including: Path) -> Path | None:
        playbook_folders = [playbook.parent for playbook in self._playbook.named]
        for folder in (including.parent, self.path / "tasks", self.path, *playbook_folders, Path.cwd()):
            if (folder / name).is_file():
                return folder / name
        return None

    def _load_tasks(self, file: Path) -> Any:
        """The result is not made plain, since that would need the password of each vaulted value in it."""
        if file.suffix not in EXTENSIONS:
            return None
        return self._playbook.load(file)

    def _small_files(self, parts: Iterable[str]) -> list[Path]:
        return [file for file in self._files(parts) if file.stat().st_size <= MOST_TEXT_BYTES]

    def _files(self, parts: Iterable[str]) -> list[Path]:
        return sorted(file for part in parts for file in files_in(self.path / part))


def files_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*") if file.is_file() and not _is_litter(file))


def digest_of_files(folder: Path, files: Iterable[Path]) -> str:
    whole = hashlib.sha256()
    for file in files:
        try:
            with file.open("rb") as content:
                checksum = hashlib.file_digest(content, "sha256").hexdigest()
        except OSError:
            checksum = "unreadable"  # No task can read it either, and Ansible says so if one tries.
        whole.update(f"{file.relative_to(folder)} {checksum}".encode())
    return whole.hexdigest()


def _is_litter(file: Path) -> bool:
    """ansible-galaxy writes the time into its file, whenever it installs a role."""
    return file.name in (".DS_Store", ".galaxy_install_info") or file.name.endswith((".swp", ".pyc", "~"))
