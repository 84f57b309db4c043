"""The steps that change a host. The controller decides (plan.py); this side writes, and can go back."""

from __future__ import annotations

import base64
import platform
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from ..errors import Failure, listing
from ..host import cri
from ..host.downloads import fetch
from ..host.machine import Machine
from ..schema import Json
from . import host_records, inspection, preflight, runtimes, snapshots, store
from .host_records import BACKUPS, HOME, STATE, UNDO
from .releases import ACTIVE, RELEASES, Shim
from .runtimes import Runtime
from .unpack import unpack

INCOMING = f"{RELEASES}/.incoming"


def prepare(machine: Machine, virtualization: bool, release: Json) -> Json:
    """Begin a change: load the modules, forget how to undo the one before, and stage the release, if any."""
    if virtualization:
        preflight.refuse(preflight.virtualization_problems(machine, platform.machine(), load=True))
    if host_records.read(machine, UNDO).get("finished"):
        machine.write(UNDO, None)
    return stage(machine, **release) if release else {}


def stage(machine: Machine, release: str, version: str, shims: list[str], archives: list[Json]) -> Json:
    """An archive has a `source` to fetch, or the `path` that the controller copied it to."""

    def fill(folder: Path) -> None:
        try:
            for archive in archives:
                path = archive.get("path") or fetch(archive["source"], archive["sha256"], machine.path(INCOMING))
                unpack(Path(path), archive["compression"], archive["name"], folder)
        finally:
            shutil.rmtree(machine.path(INCOMING), ignore_errors=True)

    store.add(machine, release, version, [Shim(name) for name in shims], fill)
    return {"changed": True}


def apply(
    machine: Machine,
    change: str,
    runtime: Json,
    state: Json,
    files: dict[str, str | None],
    seen: dict[str, str | None],
    restart: bool,
    adopt: bool,
    signs: Sequence[str] = (),
) -> Json:
    """Make the host match `state`, which is empty for a removal. `seen` is what the plan took each file to hold."""
    for name, content in seen.items():
        if snapshots.content_of(machine, name) != content:
            raise Failure(f"{name} changed while this run was reading it. Nothing was written; run again.")
    old, undo = host_records.read(machine, STATE), host_records.read(machine, UNDO)
    _refuse_running_pods(Runtime(**runtime), old, state)
    if not undo or undo["finished"]:
        undo = {
            "state": old,
            "active": store.active(machine),
            "adopted": adopt,
            "moved": store.foreign(machine),
            "files": {},
            "signs": signs,
        }
    undo.update(change=change, finished=False, runtime=runtime, restart=restart or undo.get("restart", False))
    undo["files"] = snapshots.take(machine, undo["files"], files)
    host_records.write(machine, UNDO, undo)
    if adopt:
        for name in files:
            if machine.read(name) is not None and machine.read(BACKUPS + name) is None:
                machine.write(BACKUPS + name, machine.read(name), 0o600)
    if state:
        host_records.write(machine, STATE, state)
        store.activate(machine, state["release"])
    _write_files(machine, files, undo)
    if not state:
        store.deactivate(machine)
        host_records.write(machine, STATE, {})
    return {"changed": True}


def verify(machine: Machine, timeout: int, last_check: bool = False) -> Json:
    state, undo = host_records.read(machine, STATE), host_records.read(machine, UNDO)
    if state and not (
        store.active(machine) == state["release"]
        and store.complete(machine, state["release"], [Shim(name) for name in state["shims"]])
    ):
        raise Failure(f"{ACTIVE} is not the complete release {state['release']}. Run again to repair it.")
    if not (state or undo):
        return finish(machine) if last_check else _installed(state)
    runtime, signs = Runtime(**(state or undo)["runtime"]), () if undo.get("finished") else undo.get("signs", ())
    result = _await_handlers(machine, runtime, undo.get("state", {}), state, timeout, signs)
    return {**result, **finish(machine)} if last_check else result


def finish(machine: Machine) -> Json:
    """The change works. Keep its release and the one before."""
    state, undo = host_records.read(machine, STATE), host_records.read(machine, UNDO)
    host_records.write(machine, UNDO, {**undo, "finished": True} if state and undo else {})
    pruned = store.prune(machine, {state["release"], state["previous"]} if state else set())
    with suppress(OSError):
        machine.path(HOME).rmdir()
    return {"changed": pruned, **_installed(state)}


def rollback(machine: Machine, change: str, timeout: int) -> Json:
    state, undo = host_records.read(machine, STATE), host_records.read(machine, UNDO)
    if not undo or (undo["finished"] and undo["change"] != change):
        return _installed(state)  # that change wrote nothing here
    runtime, old = Runtime(**undo["runtime"]), undo["state"]
    _refuse_running_pods(runtime, state, old)
    host_records.write(machine, UNDO, {**undo, "finished": False})
    if undo["active"]:
        store.activate(machine, undo["active"])
    elif undo["moved"]:
        store.give_back(machine)
    _write_files(machine, snapshots.originals(machine, undo["files"]), undo)
    if not undo["active"]:
        store.deactivate(machine)
    host_records.write(machine, STATE, old)
    result = _await_handlers(machine, runtime, {} if undo["adopted"] else state, old, timeout)
    host_records.write(machine, UNDO, {})
    return {"changed": True, **result}


def _write_files(machine: Machine, files: dict[str, str | None], undo: Json) -> None:
    unit = files.get(preflight.UNIT_FILE, "")
    if unit is None and machine.read(preflight.UNIT_FILE):
        machine.must(["systemctl", "disable", "--now", preflight.UNIT])
    # Removals come last: an import that names a missing file would keep containerd from starting.
    for name in sorted(files, key=lambda name: files[name] is None):
        content = files[name]
        machine.write(name, None if content is None else base64.b64decode(content), undo["files"][name]["mode"])
    if preflight.UNIT_FILE in files:
        machine.must(["systemctl", "daemon-reload"])
    if unit:
        machine.must(["systemctl", "enable", preflight.UNIT])
        machine.must(["systemctl", "restart", preflight.UNIT])
    if undo["restart"]:
        runtimes.restart(machine, Runtime(**undo["runtime"]))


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


def _await_handlers(
    machine: Machine, runtime: Runtime, old: Json, new: Json, timeout: int, signs: Sequence[str] = ()
) -> Json:
    deadline = time.monotonic() + timeout
    while True:
        try:
            live = cri.handlers(runtime.socket)
            if signs and (lost := set(signs) - runtimes.vital_signs(machine, runtime)):
                raise Failure(f"This held before the change, and no longer does: {listing(sorted(lost))}.")
            if live is None:
                return {**_installed(new), "unconfirmed": f"{runtime.unit} does not report its handlers."}
            if missing := _handlers(new) - set(live):
                raise Failure(f"{runtime.unit} runs but has not registered the handler {listing(sorted(missing))}.")
            if lingering := (_handlers(old) - _handlers(new)) & set(live):
                raise Failure(f"{runtime.unit} still has the handler {listing(sorted(lingering))}.")
            return _installed(new)
        except Failure as failure:
            if time.monotonic() > deadline:
                raise Failure(
                    f"{failure} Check that it reads {runtime.config}. {runtimes.last_words(machine, runtime)}"
                ) from None
        time.sleep(0.1)


def _installed(state: Json) -> Json:
    return {"installed": {key: state[key] for key in ("version", "shims")} if state else {}}


STEPS: dict[str, Callable[..., Json]] = {
    step.__name__: step
    for step in (inspection.inspect, inspection.read, prepare, stage, apply, verify, finish, rollback)
}
