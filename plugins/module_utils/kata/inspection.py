"""What a plan needs to know of a host. Nothing here changes it."""

from __future__ import annotations

import base64
import glob
import os
import platform
import shutil
from dataclasses import asdict, replace
from pathlib import Path

from ..errors import Failure
from ..host import cri
from ..host.machine import Machine
from ..host.runtime import Runtime, detect, vital_signs
from ..host.system import room_problems, system_problems
from ..schema import Json
from . import host_records, preflight, registration, store


def content_of(machine: Machine, name: str) -> str | None:
    """In base64: a config need not be UTF-8 in its comments, and must come back as it was."""
    content = machine.read(name)
    return None if content is None else base64.b64encode(content).decode()


def read(machine: Machine, patterns: list[str]) -> Json:
    """The files that each path or glob names."""
    found = {}
    for pattern in patterns:
        paths = sorted(glob.glob(str(machine.path(pattern))))
        names = [f"/{Path(path).relative_to(machine.root)}" for path in paths if os.path.isfile(path)]
        found[pattern] = {name: content_of(machine, name) for name in names}
    return {"files": found}


def inspect(
    machine: Machine,
    trial: Json,
    wanted: bool,
    runtime: dict[str, str],
    min_free_mb: int,
    virtualization: bool,
    patterns: list[str],
) -> Json:
    """Everything that a plan needs, except the files that a config imports. `trial` is an unfinished change's notes."""
    state, unfinished = host_records.installed(machine), bool(trial)
    facts = {
        "state": state,
        "unfinished": unfinished,
        "settled_version": trial.get("state", state).get("version", ""),
        "active": store.active(machine),
        "leftovers": bool(store.ours(machine)),
    }
    if not (wanted or state or unfinished):
        return facts
    try:
        found = detect(machine, **runtime)
        found = replace(found, version=cri.version(found.socket))
        handlers, signs = cri.handlers(found.socket), vital_signs(machine, found)
    except Failure as failure:
        if not unfinished:
            raise Failure(
                f"{failure} Kata needs a working runtime; see kata_distribution and kata_runtime_socket."
            ) from None
        found, handlers, signs = Runtime(**trial["runtime"]), [], set()
    architecture = platform.machine()
    problems = system_problems(machine)
    if wanted and virtualization:
        problems += preflight.virtualization_problems(machine, architecture)
    return {
        **facts,
        **read(machine, [*patterns, *registration.patterns(found), *state.get("homes", {})]),
        **staging_facts(machine, min_free_mb),
        "runtime": asdict(found),
        "handlers": handlers,
        "signs": sorted(signs),
        "modules": preflight.kernel_modules(machine, architecture),
        "problems": problems,
        "full": room_problems(machine, os.path.dirname(found.config)),
        "foreign_folder": store.foreign(machine),
        "backup_exists": os.path.lexists(machine.path(store.ADOPTED)),
        "unit_enabled": machine.path(f"/etc/systemd/system/multi-user.target.wants/{preflight.UNIT}").is_symlink(),
        "releases": {folder.name: _shims_in(machine, folder) for folder in store.ours(machine)},
    }


def staging_facts(machine: Machine, min_free_mb: int) -> Json:
    return {
        "architecture": platform.machine(),
        "space_problems": preflight.space_problems(machine, min_free_mb),
        "zstd": bool(shutil.which("zstd")),
    }


def _shims_in(machine: Machine, folder: Path) -> list[str]:
    names = [path.name for path in folder.glob("share/defaults/**/runtimes/*")]
    return [name for name in names if store.complete(machine, {"release": folder.name, "shims": [name]})]
