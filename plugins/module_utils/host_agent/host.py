"""Install, update and remove the agent. Its networks have a way back of their own: see transactions.py."""

from __future__ import annotations

import json
from contextlib import suppress

from ..errors import Failure
from ..host.subject import Subject
from ..host.values import MAX_CONFIRM_SECONDS
from ..schema import Json
from ..waiting import retry_while
from . import client, state
from .firewall import Firewall
from .installation import PROGRAM, Installation
from .protocol import UNIT
from .server import SETTINGS


class HostAgent(Subject):
    name = "host_agent"

    def await_trial(self) -> None:
        """Wait until no config is on trial, since a restart would undo one that someone may be about to confirm."""
        pending = retry_while(MAX_CONFIRM_SECONDS, lambda: client.public(client.status(self.machine))["pending"], 1)
        if pending:
            raise Failure(f"The config {pending['hash']} is still on trial. Confirm it or roll it back, and run again.")

    def activate(self, wanted: Installation | None) -> Json:
        if not wanted:
            self._remove()
            return {}
        machine = self.machine
        if not self.undo.notes:
            self.undo.note(first=not client.is_installed(machine) and machine.read(state.FILE) is None)
        wanted.firewall.open(wanted.underlay)
        with self.undo.installing(UNIT.name):
            for name, content in wanted.files.items():
                self.undo.write(name, content, 0o644)
        return {}

    def verify(self, wanted: Installation | None) -> Json:
        """The role checks its networks: a fault in those may be older than this agent, and be the config's to mend."""
        if wanted and client.call(self.machine, "Status")["digest"] != wanted.digest:
            raise Failure(f"{UNIT.name} does not run the new agent. Look for a drop-in: systemctl cat {UNIT.name}")
        return {}

    def restore(self) -> Json:
        machine, notes, service = self.machine, self.undo.notes, client.service(self.machine)
        if notes.get("removed"):
            service.stop()  # it reads its state only as it starts
            machine.make_folder(state.FOLDER, 0o700)
        elif notes.get("first"):
            self._drop_networks()
        self.undo.replay()
        if client.is_installed(machine):
            with suppress(ValueError, KeyError):  # settings that were damaged before the change name no underlay
                earlier = Installation(machine, json.loads(machine.text(SETTINGS)))
                earlier.firewall.open(earlier.underlay)
            service.must("start")  # also one that was stopped: only a running agent can take its networks back
        else:
            Firewall(machine).close()
            if notes.get("first"):
                machine.remove(state.FOLDER)
        return {}

    def _remove(self) -> None:
        machine = self.machine
        self.undo.note(removed=True)
        self.undo.keep(state.FILE)
        self._drop_networks()
        with self.undo.removing(UNIT.name):
            Firewall(machine).close()
            for path in machine.path(state.FOLDER).glob("*.json"):
                self.undo.write(state.FOLDER / path.name, None)
            machine.remove(state.FOLDER)
            for name in (PROGRAM, SETTINGS, UNIT):
                self.undo.write(name, None)

    def _drop_networks(self) -> None:
        """While there is an agent to remove them."""
        if client.is_installed(self.machine) and state.load(self.machine) != state.State():
            client.service(self.machine).must("start")
            client.call(self.machine, "RollBack", hash="")
