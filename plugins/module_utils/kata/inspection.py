"""What a plan needs to know of a host. Nothing here changes it."""

from __future__ import annotations

import glob
import os
import platform
import shutil
from dataclasses import asdict, replace
from pathlib import Path

from ..errors import Failure
from ..host import cri
from ..host.machine import Machine
from ..host.system import system_problems
from ..schema import Json
from . import host_records, preflight, registration, runtimes, snapshots, store
from .host_records import STATE, UNDO
from .releases import RELEASES, Shim
from .runtimes import Runtime


def read(machine: Machine, patterns: list[str]) -> Json:
    """The files that each path or glob names."""
    found = {}
    for pattern in patterns:
        paths = sorted(glob.glob(str(machine.path(pattern))))
        names = [f"/{Path(path).relative_to(machine.root)}" for path in paths if os.path.isfile(path)]
        found[pattern] = {name: snapshots.content_of(machine, name) for name in names}
    return {"files": found}


def inspect(
    machine: Machine, wanted: bool, runtime: dict[str, str], min_free_mb: int, virtualization: bool, patterns: list[str]
) -> Json:
    """Everything that a plan needs, except the files that a config imports."""
    state, undo = host_records.read(machine, STATE), host_records.read(machine, UNDO)
    unfinished = bool(undo) and not undo["finished"]
    releases = machine.path(RELEASES)
    facts = {
        "state": state,
        "unfinished": unfinished,
        "settled_version": (undo["state"] if unfinished else state).get("version", ""),
        "active": store.active(machine),
        "leftovers": releases.exists(),
    }
    if not (wanted or state or unfinished):
        return facts
    try:
        found = runtimes.detect(machine, **runtime)
        found = replace(found, version=cri.version(found.socket))
        handlers, signs = cri.handlers(found.socket), runtimes.vital_signs(machine, found)
    except Failure as failure:
        if not unfinished:
            raise Failure(
                f"{failure} Kata needs a working runtime; see kata_distribution and kata_runtime_socket."
            ) from None
        found, handlers, signs = Runtime(**undo["runtime"]), [], set()
    architecture = platform.machine()
    problems = system_problems(machine)
    if wanted and virtualization:
        problems += preflight.virtualization_problems(machine, architecture)
    return {
        **facts,
        **read(machine, [*patterns, *registration.patterns(found), *state.get("homes", {})]),
        "runtime": asdict(found),
        "handlers": handlers,
        "signs": sorted(signs),
        "architecture": architecture,
        "modules": preflight.kernel_modules(machine, architecture),
        "problems": problems,
        "space_problems": preflight.space_problems(machine, min_free_mb),
        "foreign_folder": store.foreign(machine),
        "backup_exists": os.path.lexists(machine.path(store.ADOPTED)),
        "zstd": bool(shutil.which("zstd")),
        "unit_enabled": machine.path(f"/etc/systemd/system/multi-user.target.wants/{preflight.UNIT}").is_symlink(),
        "releases": {folder.name: _shims_in(machine, folder) for folder in releases.glob("[0-9]*")},
    }


def _shims_in(machine: Machine, folder: Path) -> list[str]:
    names = [path.name for path in folder.glob("share/defaults/**/runtimes/*")]
    return [name for name in names if store.complete(machine, folder.name, [Shim(name)])]
