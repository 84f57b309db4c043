"""What can be told of a user's role from its files, without running it."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ....module_utils.errors import Failure
from ....module_utils.schema import Json
from ...internals import Playbook, plain
from ..plan.contract import TASK_FILES

EXTENSIONS = (".yml", ".yaml", ".json", "")
PARTS = ("defaults", "files", "filter_plugins", "handlers", "library", "meta", "tasks", "templates", "vars")
BLOCKS = ("block", "rescue", "always")
MOST_TEXT_BYTES = 1 << 20


class RoleFiles:
    def __init__(self, playbook: Playbook, path: Path) -> None:
        self._playbook, self.path = playbook, path

    def find(self, part: str, name: str) -> Path | None:
        return next(filter(Path.is_file, (self.path / part / f"{name}{ending}" for ending in EXTENSIONS)), None)

    def meta(self, name: str) -> Json:
        return self._load(self.find("meta", name)) or {}

    def text(self, *parts: str) -> str:
        small = (file for file in self._files(parts) if file.stat().st_size <= MOST_TEXT_BYTES)
        return "\n".join(file.read_text("utf-8", "replace") for file in small)

    def digest(self) -> str:
        whole = hashlib.sha256()
        for file in self._files(PARTS):
            with file.open("rb") as content:
                whole.update(
                    f"{file.relative_to(self.path)} {hashlib.file_digest(content, 'sha256').hexdigest()}".encode()
                )
        return whole.hexdigest()

    def notified(self, name: str) -> tuple[str, ...]:
        """The role's handlers that this task file can notify. It refuses an include that is sure to fail."""
        handlers = [one for file in self._files(["handlers"]) for one in self._tasks(file, set())]
        known = {topic for one in handlers for key in ("name", "listen") for topic in _listed(one.get(key))}
        tasks = self._tasks(self.find("tasks", name), set())
        named = (topic.rpartition(" : ")[2] for task in tasks for topic in _listed(task.get("notify")))
        return tuple(dict.fromkeys(topic for topic in named if topic in known and "{{" not in topic))

    def tags(self, name: str) -> list[set[str]]:
        """Of each task of this file that has any, and is meant to run."""
        found = (
            {tag.strip() for it in _listed(task.get("tags")) for tag in it.split(",")}
            for task in self._tasks(self.find("tasks", name), set())
        )
        return [tags for tags in found if tags and "never" not in tags]

    def _tasks(self, file: Path | None, seen: set[Path], certain: bool = True) -> Iterator[Json]:
        if file and file not in seen and file.suffix in EXTENSIONS:
            seen.add(file)
            yield from self._within(self._load(file), file, seen, certain)

    def _within(self, tasks: Any, file: Path, seen: set[Path], certain: bool) -> Iterator[Json]:
        for task in (one for one in tasks if isinstance(one, dict)) if isinstance(tasks, list) else ():
            yield task
            sure = certain and not any(re.fullmatch("when|loop|with_.*|tags|rescue", key) for key in task)
            for key in BLOCKS:
                yield from self._within(task.get(key), file, seen, sure and key != "rescue")
            for given in (task[key] for key in task if re.search(r"(^|\.)(include|import)_tasks$", key)):
                name = str(given.get("file") if isinstance(given, dict) else given).removeprefix("file=")
                for included in self._included(name, file, sure):
                    yield from self._tasks(included, seen, sure and "{{" not in name)

    def _included(self, name: str, by: Path, certain: bool) -> list[Path]:
        if "{{" in name:
            return [file for file in self._files(["tasks"]) if file.stem not in TASK_FILES]
        starts = (
            by.parent,
            self.path / "tasks",
            self.path,
            *(file.parent for file in self._playbook.named),
            Path.cwd(),
        )
        found = [start / name for start in starts if (start / name).is_file()][:1]
        if certain and not found and " " not in name:
            raise Failure(f"{by} includes {name}, which does not exist. Correct that. Nothing was changed.")
        return found

    def _files(self, parts: Any) -> list[Path]:
        files = (file for part in parts for file in (self.path / part).rglob("*") if file.is_file())
        return sorted(file for file in files if not re.search(r"(\.swp|\.pyc|~|^\.DS_Store)$", file.name))

    def _load(self, file: Path | None) -> Any:
        return plain(self._playbook.load(file)) if file else None


def _listed(value: Any) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value]) if item]
