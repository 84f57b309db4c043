"""The private folder through which one run's steps, hosts and keeper talk."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from ....module_utils.api.client import Client
from ....module_utils.cluster.lock import Lock
from ....module_utils.errors import Interrupted
from ....module_utils.schema import Json
from ...store import Store
from ..plan.run import HostFailure, Run
from .presence import PLAYBOOK, RUN, Watch

OUTAGE_SECONDS = 120  # giving up sooner would strand a batch over a restart of the API server

WHOLE_RUN = ""  # in place of a host, for a failure that is no single host's


class Orphaned(Interrupted):
    """This worker has outlived its playbook."""


class RunFolder(Store):
    @classmethod
    def of_playbook(cls, playbook_folder: Path) -> RunFolder:
        return cls(playbook_folder / RUN)

    @property
    def is_open(self) -> bool:
        return self.has("run")

    @property
    def is_locked(self) -> bool:
        """Whether the run holds the cluster's lock, and so has a keeper."""
        return self.has("lock")

    def create(self) -> None:
        if self.path.is_symlink():  # an earlier rollout of the same playbook
            self.path.unlink()
        self.clear()

    def outlive_playbook(self) -> Path:
        """Move out of Ansible's temporary folder, which goes when the playbook ends. The keeper removes the new one."""
        lasting = Path(shutil.move(self.path, tempfile.mkdtemp(prefix="nodesmith-")))
        self.path.symlink_to(lasting)
        return lasting

    def close(self) -> None:
        self.drop("lock")
        self.drop("run")

    def load(self) -> Run:
        return self.get("run")

    def save(self, run: Run) -> None:
        self.put("run", run)
        if run.locked:  # apart, since every API task asks for it
            self.put("lock", (run.cluster, run.lock))

    def guard(self, client: Client) -> None:
        """During a rollout, have the client sit out outages, and check before each write and wait that it may act."""
        held: tuple[str, Lock] | None = self.get("lock")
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
        """A function that raises once a playbook with a rollout has ended."""
        if not (self.path.parent / PLAYBOOK).exists():
            return lambda: None
        watch = Watch(self.path.parent)

        def check() -> None:
            if watch.playbook_gone():
                raise Orphaned("ansible-playbook has ended.")

        return check

    def assign(self, assignments: Mapping[str, Json]) -> None:
        self.clear("work")
        self.put_each("work", assignments)

    def assignment(self, host: str) -> Json:
        return self.get("work", host) or {}

    def record_failure(self, host: str, failure: HostFailure) -> None:
        self.drop("work", host)
        self.put("failures", (host, failure), host)

    def take_failures(self) -> dict[str, HostFailure]:
        return dict(self.take_all("failures"))
