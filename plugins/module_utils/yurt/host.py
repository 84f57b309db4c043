"""The steps that change a host. Each may be repeated, and tolerates what is already missing.

A change alternates between these and the API server (see host_mode), so `activate` only opens the record.
Its notes: `hub`, whether kubelet was on one before; the Node's earlier `labels`; `pods`, whether kubelet was switched.
"""

from __future__ import annotations

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from .. import stored
from ..errors import Failure, listing
from ..host import cri
from ..host.downloads import fetch
from ..host.firewalld import Firewalld, Opening
from ..host.kubelet import AUTHORITY, FLAGS, Kubelet
from ..host.machine import DiskFull, Machine
from ..host.subject import Subject
from ..host.systemd import Unit
from ..host.undo_record import ACTIVATED, COMMITTED, Record, UndoStore, checksum_of
from ..schema import Json
from ..waiting import retry_while
from . import inspection, layout, node_requests, records, redirect, service
from .layout import BOOTSTRAP_FILE, DOWNLOADS, DROP_IN, HUB_KUBECONFIG, OWN, PROGRAM, SERVICE, STAGED, STATE, UNIT

CRASHES = 2  # one exit can be the hub's own four-minute wait for a certificate


class Hub(Subject):
    name = "yurthub"
    released_files = (records.RELEASED_UNDO, records.RELEASED_COPIES)

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.unit, self.kubelet = Unit(machine, SERVICE), Kubelet(machine)

    def released_record(self, undo_store: UndoStore) -> Record | None:
        return records.released_undo(self.machine, undo_store)

    def inspect(self, node: str, namespace: str) -> Json:
        return inspection.inspect(self.machine, self.undo.record, node, namespace)

    def stage(self, arguments: list[str], source: str = "", sha256: str = "") -> Json:
        """Have the program that will run judge its arguments."""
        machine = self.machine
        if source:
            try:
                machine.write(STAGED, service.unpacked(fetch(source, sha256, machine.path(DOWNLOADS))), 0o755)
            finally:
                machine.remove(DOWNLOADS)
                machine.remove_if_empty(OWN)
        code, said = machine.run([str(machine.path(STAGED if source else PROGRAM)), *arguments, "--version"])
        if code:
            machine.remove(STAGED)
            cause = re.search(r".*(unknown flag|invalid argument).*", said)
            raise Failure(
                f"yurthub does not run here with these arguments: {cause[0] if cause else said.strip()[-300:]}. "
                "Check yurthub_extra_args, and that the file is for this architecture."
            )
        return {}

    def activate(self, labels: Json, adopt: bool) -> Json:
        machine, noted = self.machine, self.undo.notes  # by an earlier try: the host no longer shows what was there
        if adopt and not machine.path(layout.ADOPTED).exists():
            service.back_up(machine)
        had_hub = redirect.is_marked(machine) and machine.path(UNIT).exists() and machine.path(PROGRAM).exists()
        self.undo.note(
            hub=noted.get("hub", had_hub), pods=noted.get("pods", False), labels={**labels, **noted.get("labels", {})}
        )
        return {}

    def install(self, state: Json, arguments: list[str], staged: bool, fresh: bool, token: str = "") -> Json:
        undo, program = self.undo, self.machine.read(STAGED if staged else PROGRAM)
        if program is None:
            raise Failure("The program has vanished since it was staged. Run again.")
        with undo.installing(SERVICE):
            if records.read(self.machine).get("identity") != state["identity"]:
                undo.call("drop_data")  # the earlier hub cannot use the certificates of this one
            if fresh:
                self.drop_data()
            self._record({**state, "program": checksum_of(program)})
            undo.write(PROGRAM, program, 0o755)
            undo.write(UNIT, layout.UNIT_TEXT)
            undo.write(DROP_IN, layout.drop_in(arguments))
            self._hand_over(token)
        return {}

    def await_hub(self, seconds: float, namespace: str) -> Json:
        """`trouble` is empty once the hub is ready."""

        def trouble() -> str:
            if int(self.unit.show("NRestarts")["NRestarts"]) >= CRASHES:
                raise Failure(f"yurthub keeps exiting: {self.unit.last_error()}")
            return node_requests.hub_trouble()

        if cause := retry_while(seconds, trouble):
            return {"trouble": cause, "missing_rights": node_requests.missing_rights(self.machine, namespace)}
        self.machine.remove(BOOTSTRAP_FILE)  # from now on the hub renews its certificate with its certificate
        return {"trouble": ""}

    def switch(self, node: str, to_hub: bool, seconds: float, restart: bool = False) -> Json:
        """Point kubelet at the hub or at the API server, and see it connect."""
        self._point_kubelet(to_hub, restart)
        self._await_kubelet(node, to_hub, seconds)
        return {}

    def restart_pods(self, grace_seconds: dict[str, int], seconds: float) -> Json:
        """Containers keep the API address that they were started with. `grace_seconds` is by namespace/name."""
        if self.undo.notes["pods"]:
            _restart_containers(self.kubelet.runtime_socket(), grace_seconds, seconds)
        return {"restarted": self.undo.notes["pods"]}

    def remove(self, keep_program: bool = False) -> Json:
        """Only once kubelet has left the hub. Drop-ins of the user's own stay."""
        with self.undo.removing(SERVICE):
            service.remove_data(self.machine)
            service.remove_link(self.machine)
            for name in (HUB_KUBECONFIG, DROP_IN, UNIT):
                self.undo.write(name, None)
            if not keep_program:
                self.undo.write(PROGRAM, None)
                self._record(None)
        self.machine.remove_if_empty(f"{UNIT}.d", Path(HUB_KUBECONFIG).parent, OWN)
        return {}

    def ask_api(self, path: str, patch: Json | None) -> Json:
        status, said = node_requests.as_node(self.machine, path, patch)
        return {"status": status, "said": said}

    def label(self, node: str, labels: Json, seconds: float) -> Json:
        """As the node: yurt-manager's webhook refuses the edge label to administrators."""

        def trouble() -> str:
            patch = {"metadata": {"labels": labels}}
            status, said = node_requests.as_node(self.machine, f"{node_requests.NODES}/{node}", patch)
            if 400 <= status < 500 and status not in (409, 429):
                raise Failure(f"The API server refused the labels of {node}: {node_requests.message(said)}")
            return "" if status == 200 else node_requests.message(said)

        if cause := retry_while(seconds, trouble):
            raise Failure(f"The host could not write the labels of {node} within {seconds:g} s: {cause}")
        return {}

    def verify(self, node: str, on_hub: bool, seconds: float) -> Json:
        if on_hub and (cause := retry_while(seconds, node_requests.hub_trouble)):
            raise Failure(f"yurthub is not ready: {cause}. Its log says: {self.unit.last_error()}")
        self._await_kubelet(node, on_hub, seconds)
        self.machine.remove(STAGED)
        return {}

    def reopen(self, component: Json) -> Json:
        """The first step of a rollback. Returns the record's notes; none if that change never began here."""
        self.machine.remove(STAGED)
        if not self.can_undo(component):
            return {}
        with suppress(DiskFull):
            self.undo.mark(ACTIVATED)
        return self.undo.notes

    def restore(self) -> Json:
        """Put the earlier hub back. A kubelet that was switched stays with the API server until that hub is ready."""
        if self.undo.notes["pods"]:
            self._point_kubelet(to_hub=False)  # with no wait: the revert may have failed because it cannot work there
        self.undo.replay()
        by_token = "--bootstrap-file" in self.machine.text(DROP_IN)
        certified = self.machine.path(layout.CLIENT_CERTIFICATE).exists()
        return {"state": records.read(self.machine), "needs_token": by_token and not certified}

    def undo_alone(self, **work: Any) -> Json:
        """The record stays: its notes say what the next run still owes to the Node and its pods."""
        if self.undo.record and self.undo.record.phase != COMMITTED:
            self.restore()
        return {}

    def revive(self, token: str = "") -> Json:
        """Also an earlier hub that was stopped, or has lost its certificates: kubelet is about to need it."""
        self._hand_over(token)
        self.unit.must("enable")
        self.unit.restart()
        return {}

    def forget(self) -> Json:
        """The last step of a rollback."""
        self.undo.forget()
        return {}

    def drop_data(self) -> None:
        self.unit.stop()
        service.remove_data(self.machine)

    def match_firewall(self) -> None:
        """Open the ports that the stored state names, and no others."""
        # What pods send to the hub is input to the host. Their links are in no zone, and so in the default one.
        if (firewall := Firewalld(self.machine, layout.FIREWALL_PRIORITY)).running:
            zone, rules = firewall.default_zone(), records.read(self.machine).get("firewall", ())
            firewall.take(firewall.steps([Opening(zone, pods, port, "tcp") for pods, port in rules]))

    def _record(self, state: Json | None) -> None:
        self.undo.call("match_firewall")
        self.undo.write(STATE, stored.encode(state, records.FORMAT) if state else None)
        self.match_firewall()

    def _hand_over(self, token: str) -> None:
        """Past the undo record, whose copies outlast the token's use."""
        if token:
            server, authority = redirect.api_server(self.machine), self.machine.read(AUTHORITY) or b""
            self.machine.write(BOOTSTRAP_FILE, layout.bootstrap_kubeconfig(server, authority, token), 0o600)

    def _point_kubelet(self, to_hub: bool, restart: bool = False) -> None:
        """The record has a note of this, and no copy of the flags.

        A copy would undo what kubeadm has written since, and would lead kubelet to a hub that is not ready yet.
        """
        flags = self.machine.read(FLAGS)
        wanted = redirect.redirected(flags or b"") if to_hub else flags and redirect.direct(flags)
        if to_hub:
            self.undo.write(HUB_KUBECONFIG, layout.kubelet_kubeconfig())
        if restart or wanted != flags or redirect.uses_hub(self.machine) != to_hub:
            if not self.undo.notes.get("pods"):
                self.undo.note(pods=True)
            self.machine.write_even_if_full(FLAGS, wanted)
            with suppress(Failure):  # the wait says more about a failure than the exit code
                self.kubelet.restart()

    def _await_kubelet(self, node: str, through_hub: bool, seconds: float) -> None:
        def trouble() -> str:
            unconnected = redirect.trouble(self.machine, through_hub)
            return unconnected or (node_requests.trouble_through_hub(node) if through_hub else "")

        if cause := retry_while(seconds, trouble):
            raise Failure(
                f"kubelet did not work {'through the hub' if through_hub else 'with the API server'} "
                f"within {seconds:g} s: {cause}. Its log says: {self.kubelet.last_error()}"
            )


def _restart_containers(socket: str, grace_seconds: dict[str, int], seconds: float) -> None:
    def running() -> dict[str, tuple[str, str]]:
        return {
            container: (
                f"{labels.get('io.kubernetes.pod.namespace')}/{labels.get('io.kubernetes.pod.name')}",
                labels.get("io.kubernetes.container.name", ""),
            )
            for container, labels in cri.running_containers(socket).items()
        }

    def stop(container: str) -> None:
        with suppress(Failure):  # it may have ended meanwhile; the wait finds one that did not
            cri.stop_container(socket, container, grace_seconds[old[container][0]])

    def trouble() -> str:
        back = {names for container, names in running().items() if container not in old}
        pods = cri.running_pods(socket)
        return listing(sorted({names[0] for names in old.values() if names not in back and names[0] in pods}))

    old = {container: names for container, names in running().items() if names[0] in grace_seconds}
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(stop, old))
    if waiting := retry_while(seconds, trouble):
        raise Failure(f"These pods did not run again within {seconds:g} s of their restart: {waiting}.")
