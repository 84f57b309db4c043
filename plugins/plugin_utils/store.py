"""Values that the processes of one playbook leave for each other, so that they are in no host's variables."""

from __future__ import annotations

import fcntl
import hashlib
import pickle
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path

    def has(self, kind: str) -> bool:
        return self._file(kind).exists()

    def get(self, kind: str, host: str = "") -> Any:
        return _read(self._file(kind, host))

    def put(self, kind: str, value: Any, host: str = "") -> None:
        file = self._file(kind, host)
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f".{file.name}")
        draft.write_bytes(pickle.dumps(value))
        draft.replace(file)

    def put_each(self, kind: str, by_host: Mapping[str, Any]) -> None:
        """A file for each, so that a host's task does not read those of all the others."""
        for host, value in by_host.items():
            self.put(kind, value, host)

    def take_all(self, kind: str) -> list[Any]:
        files = list((self.path / kind).glob("[!.]*"))
        values = list(map(_read, files))
        for file in files:
            file.unlink()
        return values

    @contextmanager
    def turn(self, kind: str) -> Iterator[None]:
        """For a value that several processes update."""
        (self.path / kind).mkdir(parents=True, exist_ok=True)
        with (self.path / kind / ".turn").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def shared(self, kind: str, seconds: float, read: Callable[[], Any]) -> Any:
        """For processes that poll the same thing: one reads it every so many seconds. None before the first answer.

        Nobody waits for another's read, since in an outage each would then sit out its patience in turn.
        """
        with self.turn(kind):
            if due := time.monotonic() >= (self.get(kind, "due") or 0):
                self.put(kind, time.monotonic() + seconds, "due")
        if due:
            value = read()
            with self.turn(kind):
                self.put(kind, value)
        return self.get(kind)

    def drop(self, kind: str, host: str = "") -> None:
        self._file(kind, host).unlink(missing_ok=True)

    def clear(self, kind: str = "") -> None:
        shutil.rmtree(self.path / kind, ignore_errors=True)

    def _file(self, kind: str, host: str = "") -> Path:
        return self.path / kind / hashlib.sha256(host.encode()).hexdigest()


def _read(path: Path) -> Any:
    try:
        return pickle.loads(path.read_bytes())
    except FileNotFoundError:
        return None
