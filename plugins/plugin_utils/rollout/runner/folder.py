"""The private folder through which one run's steps, hosts and keeper talk, so the plan is in no host's variables."""

from __future__ import annotations

import hashlib
import pickle
import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ....module_utils.api.client import Client
from ....module_utils.cluster.lock import Lock
from ....module_utils.errors import Interrupted
from ....module_utils.schema import Json
from ..plan.run import HostFailure, Run
from .presence import Watch

OUTAGE_SECONDS = 120  # giving up sooner would strand a batch over a restart of the API server

WHOLE_RUN = ""  # in place of a host, for a failure that is no single host's


class Orphaned(Interrupted):
    """This worker has outlived its playbook."""


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def of_playbook(cls, playbook_folder: Path) -> RunFolder:
        return cls(playbook_folder / "nodesmith-run")

    @property
    def is_open(self) -> bool:
        return (self.path / "run").exists()

    @property
    def is_locked(self) -> bool:
        """Whether the run holds the cluster's lock, and so has a keeper."""
        return (self.path / "lock").exists()

    def create(self) -> None:
        if self.path.is_symlink():  # an earlier rollout of the same playbook
            self.path.unlink()
        shutil.rmtree(self.path, ignore_errors=True)
        for part in ("work", "failures"):
            (self.path / part).mkdir(parents=True)

    def outlive_playbook(self) -> Path:
        """Move out of Ansible's temporary folder, which goes when the playbook ends. The keeper removes the new one."""
        lasting = Path(shutil.move(self.path, tempfile.mkdtemp(prefix="nodesmith-")))
        self.path.symlink_to(lasting)
        return lasting

    def close(self) -> None:
        (self.path / "lock").unlink(missing_ok=True)
        (self.path / "run").unlink(missing_ok=True)

    def load(self) -> Run:
        return _read(self.path / "run")

    def save(self, run: Run) -> None:
        _write(self.path / "run", run)
        if run.locked:  # apart, since every API task asks for it
            _write(self.path / "lock", (run.cluster, run.lock))

    def guard(self, client: Client) -> None:
        """During a rollout, have the client sit out outages, and check before each write and wait that it may act."""
        held: tuple[str, Lock] | None = _read(self.path / "lock")
        if not held:
            return
        client.patience = OUTAGE_SECONDS
        require_playbook, own_cluster = self.orphan_check(), client.cluster_id == held[0]

        def check(client: Client) -> None:
            require_playbook()
            if own_cluster:
                held[1].check(client)

        client.guard = check

    def orphan_check(self) -> Callable[[], None]:
        """For a worker of a rollout: a function that raises once the playbook has ended."""
        watch = Watch(self.path.parent)

        def check() -> None:
            if watch.playbook_gone():
                raise Orphaned("ansible-playbook has ended.")

        return check

    def remember_stop(self, request: str) -> None:
        """For the playbook's later rollouts."""
        _write(self.path.with_name("nodesmith-stop"), request)

    def earlier_stop(self) -> str | None:
        return _read(self.path.with_name("nodesmith-stop"))

    def assign(self, assignments: Mapping[str, Json]) -> None:
        for stale in (self.path / "work").iterdir():
            stale.unlink()
        for host, assignment in assignments.items():
            _write(self._of_host("work", host), assignment)

    def assignment(self, host: str) -> Json:
        return _read(self._of_host("work", host)) or {}

    def save_inspected(self, by_component: Mapping[str, Json]) -> None:
        _write(self.path / "inspected", by_component)

    def inspected(self, component: str) -> Json:
        return (_read(self.path / "inspected") or {}).get(component, {})

    def record_failure(self, host: str, failure: HostFailure) -> None:
        self._of_host("work", host).unlink(missing_ok=True)
        _write(self._of_host("failures", host), (host, failure))

    def take_failures(self) -> dict[str, HostFailure]:
        files = list((self.path / "failures").glob("[!.]*"))
        failures = dict(map(_read, files))
        for file in files:
            file.unlink()
        return failures

    def _of_host(self, part: str, host: str) -> Path:
        return self.path / part / hashlib.sha256(host.encode()).hexdigest()


def _read(path: Path) -> Any:
    try:
        return pickle.loads(path.read_bytes())
    except FileNotFoundError:
        return None


def _write(path: Path, value: Any) -> None:
    draft = path.with_name(f".{path.name}")
    draft.write_bytes(pickle.dumps(value))
    draft.replace(path)
