"""A run's private folder. It has the engine's socket, and what the tasks on one host leave for each other."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from ....module_utils.api.client import Client
from ....module_utils.cluster.lock import Lock
from ....module_utils.errors import Interrupted
from ...store import Store
from ..steps.engine import OUTAGE_SECONDS
from .presence import PLAYBOOK, RUN, Watch

STOP = "nodesmith-stop"  # in the playbook's own folder, since a request to stop also holds for its later rollouts


class RunFolder(Store):
    @classmethod
    def of_playbook(cls, playbook_folder: Path) -> RunFolder:
        return cls(playbook_folder / RUN)

    @classmethod
    def create(cls, playbook_folder: Path) -> RunFolder:
        """Ansible's temporary folder goes when the playbook ends, so that has only a link to this one."""
        path = Path(tempfile.mkdtemp(prefix="nodesmith-"), "run")
        path.mkdir()
        link = playbook_folder / RUN
        link.unlink(missing_ok=True)  # It is that of an earlier rollout of the same playbook.
        link.symlink_to(path)
        return cls(path)

    @property
    def socket(self) -> Path:
        """The link is resolved, since a socket's path may have only about 100 characters."""
        return self.path.resolve() / "engine"

    @property
    def is_open(self) -> bool:
        return self.socket.exists()

    def close(self) -> None:
        self.drop("lock")
        self.socket.unlink(missing_ok=True)

    def remove(self) -> None:
        # First it gets out of reach of the playbook, which leaves a note there as it ends.
        self.path.rename(self.path.with_name("gone"))
        shutil.rmtree(self.path.parent)

    def put_lock(self, cluster: str, lock: Lock) -> None:
        self.put("lock", (cluster, lock))

    def guard(self, client: Client) -> None:
        """During a rollout, have the client sit out outages, and check before each write and wait that it may act."""
        held: tuple[str, Lock] | None = self.get("lock")
        if not held:
            return
        cluster, lock = held
        client.patience = OUTAGE_SECONDS
        require_playbook = self.orphan_check()
        is_own_cluster = client.cluster_id == cluster

        def check(client: Client) -> None:
            require_playbook()
            if is_own_cluster:
                lock.check(client)

        client.guard = check

    def orphan_check(self) -> Callable[[], None]:
        """Return a function that raises once a playbook with a rollout has ended."""
        if not (self.path.parent / PLAYBOOK).exists():
            return lambda: None
        watch = Watch(self.path.parent)

        def check() -> None:
            if watch.playbook_gone():
                raise Interrupted("ansible-playbook has ended.")

        return check
