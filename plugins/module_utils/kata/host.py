"""The steps that change a host. The controller decides (plan.py); this side writes, and can go back."""

from __future__ import annotations

import platform
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from .. import stored
from ..errors import Failure, listing
from ..host import cri
from ..host.runtime import Runtime, vital_signs
from ..host.subject import Subject
from ..host.systemd import Unit
from ..host.undo_record import Record, UndoStore
from ..schema import Json
from ..waiting import retry_while
from . import host_records, inspection, preflight, store, toml_text
from .host_records import BACKUPS, HOME, STATE
from .preflight import UNIT, UNIT_FILE
from .releases import ACTIVE, RELEASES, Shim

UNDO_SECONDS = 120


class Kata(Subject):
    """Its notes have the `state` and vital `signs` from before, and `adopted`, `runtime` and `restart`."""

    name = "kata"
    released_files = (host_records.RELEASED_UNDO,)

    @property
    def state(self) -> Json:
        return host_records.installed(self.machine)

    def inspect(self, **asked: Any) -> Json:
        return inspection.inspect(self.machine, self.undo.notes if self.unfinished else {}, **asked)

    def read(self, patterns: list[str]) -> Json:
        return inspection.read(self.machine, patterns)

    def stage(self, release: Json, virtualization: bool = False) -> Json:
        if virtualization:
            preflight.refuse(preflight.virtualization_problems(self.machine, platform.machine(), load=True))
        if release:
            store.add(self.machine, **release)
        return {"changed": bool(release)}

    def activate(
        self,
        runtime: Json,
        state: Json,
        files: dict[str, str | None],
        seen: dict[str, str | None],
        restart: bool,
        adopt: bool,
        signs: Sequence[str] = (),
    ) -> Json:
        """Make the host match `state`, which is empty for a removal. `seen` is what the plan took each file to hold."""
        undo, old = self.undo, self.state
        for name, content in seen.items():
            if inspection.content_of(self.machine, name) != content:
                raise Failure(f"{name} changed while this run was reading it. Nothing was written; run again.")
        _refuse_running_pods(Runtime(**runtime), old, state)
        restart = restart or undo.notes.get("restart", False)  # an interrupted try may still owe it
        undo.note(
            **{"state": old, "adopted": adopt, "signs": signs, **undo.notes, "runtime": runtime, "restart": restart}
        )
        for name in files if adopt else ():
            # Not undone: a rollback does not put foreign handlers back into a config that was edited since.
            if self.machine.read(name) is not None and self.machine.read(BACKUPS + name) is None:
                self.machine.write(BACKUPS + name, self.machine.read(name), 0o600)
        if old and old["release"] != state.get("release"):
            # A release that has to be staged again for a rollback comes without them.
            for name in (f"{RELEASES}/{old['release']}/{Shim(shim).overrides}" for shim in old["shims"]):
                if self.machine.path(name).exists():
                    undo.keep(name)
        with undo.restarting(runtime["unit"]) if restart else nullcontext():
            self._switch(state, files)
        return {"changed": True}

    def _switch(self, state: Json, files: dict[str, str | None]) -> None:
        """Nothing leaves before the config that imports it is rewritten, or containerd could not start."""
        undo, foreign = self.undo, store.foreign(self.machine)
        if state:
            undo.write(STATE, stored.encode(state, host_records.FORMAT), 0o600)
        if state and not foreign:
            undo.link(ACTIVE, store.link_to(state["release"]))
        for name in sorted(files, key=lambda name: files[name] is None):
            around = undo.removing if files[name] is None else undo.installing
            with around(UNIT) if name == UNIT_FILE else nullcontext():
                undo.write(name, files[name])
        if state and foreign:
            undo.move(ACTIVE, store.ADOPTED)
            undo.link(ACTIVE, store.link_to(state["release"]))
        if not state:
            if not foreign:
                undo.link(ACTIVE, None)
            undo.write(STATE, None)

    def verify(self, timeout: int) -> Json:
        state, trial = self.state, self.undo.notes if self.unfinished else {}
        if state and not (store.active(self.machine) == state["release"] and store.complete(self.machine, state)):
            raise Failure(f"{ACTIVE} is not the complete release {state['release']}. Run again to repair it.")
        if not (state or trial):
            return _installed(state)
        runtime = Runtime(**(state or trial)["runtime"])
        return self._await_handlers(runtime, trial.get("state", {}), state, timeout, trial.get("signs", ()))

    def read_back(self, timeout: int) -> Json:
        """As verify, but the change stays unfinished: the probe pods have yet to start."""
        return self.verify(timeout)

    def commit(self) -> Json:
        """Keep the active release and the one before."""
        state = self.state
        self.machine.remove_if_empty(HOME)
        return {"changed": store.prune(self.machine, {state["release"], state["previous"]} if state else set())}

    def way_back(self, of: Json, min_free_mb: int) -> Json:
        """What is installed; or, if the rollback `of` this change needs a release that is gone, how to stage it."""
        old = self.undo.notes["state"] if self.can_undo(of) else {}
        if old and not store.complete(self.machine, old):
            return {"gone": old, **inspection.staging_facts(self.machine, min_free_mb)}
        return _installed(self.state)

    def restore(self, timeout: int) -> Json:
        notes, state = self.undo.notes, self.state
        runtime, old = Runtime(**notes["runtime"]), notes["state"]
        _refuse_running_pods(runtime, state, old)
        if old and not state and store.foreign(self.machine):
            raise Failure(
                f"Another installer has made {ACTIVE} since the uninstall. Move it away, then roll back again."
            )
        self.undo.replay()
        return self._await_handlers(runtime, {} if notes["adopted"] else state, old, timeout)

    def undo_alone(self, **work: Any) -> Json:
        return super().undo_alone(timeout=UNDO_SECONDS)

    def without_our_change(self, name: str, edited: bytes, before: bytes | None) -> bytes | None:
        """Of a runtime's config only the block is ours."""
        now, earlier = (content.decode(errors="surrogateescape") for content in (edited, before or b""))
        if toml_text.BEGIN in now + earlier or name in self.state.get("homes", {}):
            return toml_text.with_block_of(now, earlier).encode(errors="surrogateescape")
        return before

    def released_record(self, undo_store: UndoStore) -> Record | None:
        return host_records.released_undo(self.machine, undo_store)

    def _await_handlers(self, runtime: Runtime, old: Json, new: Json, timeout: int, signs: Sequence[str] = ()) -> Json:
        result = _installed(new)

        def trouble() -> str:
            try:
                live = cri.handlers(runtime.socket)
                if signs and (lost := set(signs) - vital_signs(self.machine, runtime)):
                    return f"This held before the change, and no longer does: {listing(sorted(lost))}."
            except Failure as failure:
                return str(failure)
            if live is None:
                result["unconfirmed"] = f"{runtime.unit} does not report its handlers."
            elif missing := _handlers(new) - set(live):
                return f"{runtime.unit} runs but has not registered the handler {listing(sorted(missing))}."
            elif lingering := (_handlers(old) - _handlers(new)) & set(live):
                return f"{runtime.unit} still has the handler {listing(sorted(lingering))}."
            return ""

        if left := retry_while(timeout, trouble, longest_pause=0.1):
            said = Unit(self.machine, runtime.unit).last_error()
            raise Failure(f"{left} Check that it reads {runtime.config}. The log of {runtime.unit} says: {said}")
        return result


def _handlers(state: Json) -> set[str]:
    return {Shim(name).handler for name in state.get("shims", [])}


def _refuse_running_pods(runtime: Runtime, old: Json, new: Json) -> None:
    leaving = _handlers(old) - _handlers(new)
    if not leaving:
        return
    try:
        running = cri.running_pods(runtime.socket)
    except Failure:
        return  # a runtime that is down must stay repairable
    if pods := sorted(pod for pod, handler in running.items() if handler in leaving):
        raise Failure(
            f"These pods still run here with {listing(sorted(leaving))}, and removing it would kill them: "
            f"{listing(pods)}. Delete or move them, then run again."
        )


def _installed(state: Json) -> Json:
    return {"installed": {key: state[key] for key in ("version", "shims")} if state else {}}
