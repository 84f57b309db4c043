"""A process beside the playbook. It renews the lock, and if the playbook dies it writes the report and unlocks."""

from __future__ import annotations

import os
import pickle
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from ....module_utils.api.client import Client
from ....module_utils.api.connection import Connection
from ....module_utils.cluster import journal
from ....module_utils.cluster.fleet import FIELD_MANAGER
from ....module_utils.cluster.lock import RENEWALS, Lock
from ....module_utils.errors import Failure, listing
from ..output import report
from ..steps import closing
from . import lifeline, presence
from .folder import WHOLE_RUN, RunFolder

LOOK_SECONDS = 0.1
ABORTED = (
    "ansible-playbook ended early: it was killed, every host of a batch was unreachable, or a task file is broken."
)


def start(folder: RunFolder, connection: Connection, lock: Lock) -> None:
    playbook_folder = folder.path.parent
    output = presence.announce(playbook_folder)
    # Not resolved: the collection may be a link inside the collections folder.
    collections = Path(__file__).absolute().parents[__name__.count(".")]
    keeper = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        env={**os.environ, "PYTHONPATH": os.pathsep.join([str(collections), *sys.path])},
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=output,
        start_new_session=True,
    )
    if keeper.stdin:
        with keeper.stdin:  # through a pipe, so that no credential is on disk or in a command line
            pickle.dump((playbook_folder, folder.outlive_playbook(), connection, lock), keeper.stdin)


def keep(playbook_folder: Path, path: Path, connection: Connection, lock: Lock) -> None:
    folder = RunFolder(path)
    client = Client(connection)
    client.patience, client.read_seconds = 0, lock.seconds / 6
    renewed = time.monotonic()

    def wait_a_moment() -> None:
        nonlocal renewed
        time.sleep(LOOK_SECONDS)
        if time.monotonic() - renewed > lock.seconds / RENEWALS:
            renewed = time.monotonic()
            with suppress(Failure):  # an outage may pass; a lost lock stops the run at its next write
                lock.renew(client)

    with suppress(FileNotFoundError):  # Ansible has removed its folder, so it has ended already
        watch = presence.Watch(playbook_folder)
        while folder.is_open and not watch.playbook_gone():
            wait_a_moment()
        # Workers outlive a killed playbook, and may still be changing a host.
        deadline = time.monotonic() + lock.seconds
        while folder.is_open and not watch.workers_gone() and time.monotonic() < deadline:
            wait_a_moment()
    try:
        if folder.is_open:
            _clean_up_after(folder, client, lock)
    finally:
        path.rename(path.with_name("gone"))  # out of reach of the playbook, which leaves a note there as it ends
        shutil.rmtree(path.parent)


def _clean_up_after(folder: RunFolder, client: Client, lock: Lock) -> None:
    run = folder.load()
    failures = folder.take_failures()
    for node in run.nodes.values():
        if node.host in failures:
            run.fail(node, failures[node.host].message, failures[node.host].public)
    changing = run.in_phase(journal.APPLY, journal.VERIFY, journal.ROLLBACK)
    if on_trial := [node.name for node in changing if lifeline.is_held(folder, node.host)]:
        run.warn(
            f"A timer runs: {listing(on_trial)} will undo its change by itself in about "
            f"{run.settings.confirm_seconds} s, unless a new run goes on with it. "
            "What you edit there until then may be undone too, and is set aside."
        )
    client.patience, client.guard, client.field_manager = lock.seconds, lock.check, FIELD_MANAGER
    error = failures[WHOLE_RUN].message if WHOLE_RUN in failures else ABORTED
    text = closing.close(run, client, error, hosts_lost=error == ABORTED and (folder.path / presence.GAVE_UP).exists())
    with suppress(OSError):  # the terminal may have gone with the playbook
        os.write(2, f"\n{text}\n{report.failure_text(run)}\n".encode())


if __name__ == "__main__":
    keep(*pickle.load(sys.stdin.buffer))
