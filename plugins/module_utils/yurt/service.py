"""What belongs to the hub on its host, beside its unit: its program, its data and its link."""

from __future__ import annotations

import os
import stat
import tarfile
import zlib
from pathlib import Path

from ..errors import Failure
from ..host.kubelet import FLAGS
from ..host.machine import Machine
from ..host.systemd import flag
from .layout import ADOPTED, CACHE, DATA, DROP_IN, DUMMY_LINK, HUB_KUBECONFIG, PROGRAM, UNIT


def unpacked(path: Path) -> bytes:
    """A release archive holds linux-<architecture>/yurthub. Anything but gzip is the program itself."""
    content = path.read_bytes()
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                if member.isfile() and Path(member.name).name == "yurthub":
                    found = archive.extractfile(member)
                    if found:
                        return found.read()
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise Failure(f"The file from yurthub_source is no tar.gz archive: {error}.") from None
    raise Failure("The archive from yurthub_source holds no file named yurthub. Give the yurthub archive of a release.")


def back_up(machine: Machine) -> None:
    """Another tool's hub, before it is adopted. It stays for good."""
    partial = f"{ADOPTED}.partial"
    machine.remove(partial)
    machine.make_folder(partial, 0o700)
    for top in map(machine.path, (PROGRAM, UNIT, f"{UNIT}.d", DATA, HUB_KUBECONFIG, FLAGS)):
        for path in (top, *top.rglob("*")):
            copy = f"{partial}/{path.relative_to(machine.root)}"
            if path.is_symlink() and path != top:
                machine.link(copy, os.readlink(path))
            elif path.is_file():
                machine.write(copy, path.read_bytes(), stat.S_IMODE(path.stat().st_mode))
    machine.move(partial, ADOPTED)


def remove_data(machine: Machine) -> None:
    """Its certificates and its cache. Either folder may be a mount point or a link, which then stays."""
    for folder in (DATA, CACHE):
        for entry in list(machine.path(folder).glob("*")):
            machine.remove(f"{folder}/{entry.name}")
        machine.remove_if_empty(folder)


def remove_link(machine: Machine) -> None:
    """While the drop-in still names it. The hub deletes its link as it exits, but often exits first."""
    name = flag(machine.text(DROP_IN).split(), "--dummy-if-name") or DUMMY_LINK
    code, shown = machine.run(["ip", "-oneline", "link", "show", "dev", name, "type", "dummy"])
    if code == 0 and shown.strip():
        machine.run(["ip", "link", "delete", "dev", name])
