"""The releases on a host: one folder each, and /opt/kata as the link to the active one."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..errors import Failure, listing
from ..host.machine import Machine
from . import selinux
from .releases import ACTIVE, CONFIGS, RELEASES, Shim

ADOPTED = "/opt/kata.before-nodesmith"


def active(machine: Machine) -> str:
    """The name of the active release; empty if /opt/kata is absent or someone else's."""
    link = machine.path(ACTIVE)
    target = Path(os.readlink(link)) if link.is_symlink() else Path()
    return target.name if target.parent.name == Path(RELEASES).name else ""


def foreign(machine: Machine) -> bool:
    return os.path.lexists(machine.path(ACTIVE)) and not active(machine)


def complete(machine: Machine, release: str, shims: list[Shim]) -> bool:
    return not _lacking(machine.path(RELEASES) / release, shims)


def add(machine: Machine, release: str, version: str, shims: list[Shim], fill: Callable[[Path], None]) -> None:
    """Let `fill` unpack a release. Its folder appears only once it is whole and checked."""
    final = machine.path(RELEASES) / release
    partial, damaged = final.with_name(".partial"), final.with_name(".damaged")
    for leftover in (partial, damaged):
        shutil.rmtree(leftover, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        fill(partial)
        _copy_configs(partial.resolve())
        selinux.label(machine, partial)
        _check(machine, partial, version, shims)
        if final.exists():
            final.rename(damaged)
        partial.rename(final)
    finally:
        for leftover in (partial, damaged):
            shutil.rmtree(leftover, ignore_errors=True)
        with suppress(OSError):
            final.parent.rmdir()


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


def activate(machine: Machine, release: str) -> None:
    link = machine.path(ACTIVE)
    if foreign(machine):
        link.rename(machine.path(ADOPTED))
    temporary = link.with_name(".kata-next")
    temporary.unlink(missing_ok=True)
    temporary.symlink_to(f"{Path(RELEASES).name}/{release}")
    temporary.replace(link)


def deactivate(machine: Machine) -> None:
    if active(machine):
        machine.path(ACTIVE).unlink()


def give_back(machine: Machine) -> None:
    """Put an adopted installation back in its place."""
    if os.path.lexists(machine.path(ADOPTED)):
        deactivate(machine)
        machine.path(ADOPTED).rename(machine.path(ACTIVE))


def prune(machine: Machine, keep: set[str]) -> bool:
    """Delete the other releases, except those that a process still runs from."""
    folder = machine.path(RELEASES).resolve()
    running: set[Path] = set()
    for program in machine.path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            running.update(Path(os.readlink(program / "exe")).parents)
    unused = [path for path in folder.glob("*") if path.name not in keep and path not in running]
    for path in unused:
        # Half a release must not pass for a whole one.
        shutil.rmtree(path if path.name.startswith(".") else path.rename(path.with_name(f".old-{path.name}")))
    with suppress(OSError):
        folder.rmdir()
    if unused and not folder.exists():
        selinux.forget(machine)
    return bool(unused)
