"""The private folder through which the plays of workers.yml talk, so the plan is in no host's variables."""

from __future__ import annotations

import hashlib
import pickle
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .internals import playbook_folder


class PoolFolder:
    def __init__(self) -> None:
        self._path = playbook_folder() / "nodesmith-pools"

    def clear(self) -> None:
        shutil.rmtree(self._path, ignore_errors=True)

    def put(self, kind: str, value: Any, host: str = "") -> None:
        self._path.mkdir(exist_ok=True)
        self._file(kind, host).write_bytes(pickle.dumps(value))

    def put_each(self, kind: str, by_host: Mapping[str, Any]) -> None:
        """A file for each, so that a host's task does not read those of all the others."""
        for host, value in by_host.items():
            self.put(kind, value, host)

    def get(self, kind: str, host: str = "") -> Any:
        file = self._file(kind, host)
        return pickle.loads(file.read_bytes()) if file.exists() else None

    def _file(self, kind: str, host: str) -> Path:
        return self._path / f"{kind}-{hashlib.sha256(host.encode()).hexdigest()}"
