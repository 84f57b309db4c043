"""The releases on a host: one folder each, and /opt/kata as the link to the active one."""

from __future__ import annotations

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from ..errors import Failure, listing
from ..host.downloads import fetch
from ..host.machine import Machine
from ..schema import Json
from . import selinux
from .releases import ACTIVE, CONFIGS, RELEASES, Shim
from .unpack import unpack

ADOPTED = "/opt/kata.before-nodesmith"
INCOMING, PARTIAL, DAMAGED = (f"{RELEASES}/.{name}" for name in ("incoming", "partial", "damaged"))
OWN_NAMES = r"(\.old-)?[0-9]+\.[0-9]+\.[0-9]+.*-[0-9a-f]{8}|\.(incoming|partial|damaged)"


def active(machine: Machine) -> str:
    """The name of the active release; empty if /opt/kata is absent or someone else's."""
    link = machine.path(ACTIVE)
    target = Path(os.readlink(link)) if link.is_symlink() else Path()
    return target.name if target.parent.name == Path(RELEASES).name else ""


def foreign(machine: Machine) -> bool:
    return os.path.lexists(machine.path(ACTIVE)) and not active(machine)


def link_to(release: str) -> str:
    return f"{Path(RELEASES).name}/{release}"


def complete(machine: Machine, state: Json) -> bool:
    """Whether the `release` of this state is there, with all its `shims`."""
    return not _lacking(machine.path(RELEASES) / state["release"], [Shim(name) for name in state["shims"]])


def add(machine: Machine, release: str, version: str, shims: list[str], archives: list[Json]) -> None:
    """Unpack a release. Its folder appears only once it is whole and checked.

    An archive has a `source` to fetch, or the `path` that the controller copied it to.
    """
    final, folder = f"{RELEASES}/{release}", machine.path(PARTIAL)
    _tidy(machine)
    machine.make_folder(PARTIAL)
    try:
        for archive in archives:
            path = archive.get("path") or fetch(archive["source"], archive["sha256"], machine.path(INCOMING))
            unpack(Path(path), archive["compression"], archive["name"], folder)
        _copy_configs(folder.resolve())
        selinux.label(machine, folder)
        _check(machine, folder, version, [Shim(name) for name in shims])
        machine.sync(PARTIAL)
        if machine.path(final).exists():
            machine.move(final, DAMAGED)
        machine.move(PARTIAL, final)
    finally:
        _tidy(machine)


def _tidy(machine: Machine) -> None:
    for leftover in (INCOMING, PARTIAL, DAMAGED):
        machine.remove(leftover)
    machine.remove_if_empty(RELEASES)


def _copy_configs(folder: Path) -> None:
    for packaged in [
        *folder.glob(f"{CONFIGS}/configuration-*.toml"),
        *folder.glob(f"{CONFIGS}/runtime-rs/configuration-*.toml"),
    ]:
        shim = Shim(packaged.stem.removeprefix("configuration-"))
        if shim.rust != (packaged.parent.name == "runtime-rs") or not packaged.exists():
            continue
        for path in (packaged, folder / shim.config, folder / shim.overrides):
            if not path.resolve().is_relative_to(folder):
                raise Failure(f"The archive's {path.relative_to(folder)} leads outside opt/kata. Use another archive.")
        (folder / shim.overrides).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(packaged, folder / shim.config)


def _check(machine: Machine, folder: Path, version: str, shims: list[Shim]) -> None:
    stated = (folder / "VERSION").read_text().strip() if (folder / "VERSION").exists() else version
    if stated != version:
        raise Failure(f"The archive holds Kata {stated}, not {version}. Correct kata_version or kata_source.")
    if lacking := _lacking(folder, shims):
        offered = [Shim(path.name) for path in sorted(folder.glob(f"{CONFIGS}/**/runtimes/*"))]
        names = [shim.name for shim in offered if not _lacking(folder, [shim])]
        raise Failure(
            f"The archive of Kata {version} lacks the shim {listing(lacking)}; it has {listing(names, 30) or 'none'}. "
            "Correct kata_shims or kata_source."
        )
    for program in sorted({shim.program for shim in shims}):
        code, output = machine.run([str(folder / program), "--version"])
        if code:
            raise Failure(
                f"{program} of Kata {version} does not run on this host: {output.strip()}. Use another archive."
            )


def _lacking(folder: Path, shims: list[Shim]) -> list[str]:
    return [shim.name for shim in shims if not ((folder / shim.program).is_file() and (folder / shim.config).is_file())]


def ours(machine: Machine) -> list[Path]:
    """The releases, and what is left of a killed try. Whatever else lies beside them is someone else's."""
    found = machine.path(RELEASES).resolve().glob("*")
    return [path for path in found if re.fullmatch(OWN_NAMES, path.name) and path.is_dir() and not path.is_symlink()]


def prune(machine: Machine, keep: set[str]) -> bool:
    """Delete the other releases, except those that a process still runs from."""
    running: set[Path] = set()
    for program in machine.path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            running.update(Path(os.readlink(program / "exe")).parents)
    unused = [path for path in ours(machine) if path.name not in keep and path not in running]
    for path in unused:
        # Half a release must not pass for a whole one.
        shutil.rmtree(path if path.name.startswith(".") else path.rename(path.with_name(f".old-{path.name}")))
    machine.remove_if_empty(RELEASES)
    if unused and not ours(machine):
        selinux.forget(machine)
    return bool(unused)
