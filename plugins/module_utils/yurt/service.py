"""The hub as a service of its host: its unit, its data, its link, and its opening in firewalld."""

from __future__ import annotations

import shutil
from contextlib import suppress

from ..errors import Failure
from ..host.firewalld import Firewalld, Opening
from ..host.machine import Machine
from ..schema import Json
from . import layout, records
from .layout import STATE


def is_active(machine: Machine) -> bool:
    return machine.run(["systemctl", "is-active", "yurthub"])[0] == 0


def is_enabled(machine: Machine) -> bool:
    return machine.run(["systemctl", "is-enabled", "yurthub"])[0] == 0


def stop(machine: Machine, wipe: bool) -> None:
    """With `wipe`, its certificates and its cache go too."""
    machine.run(["systemctl", "stop", "yurthub"])
    if is_active(machine):
        raise Failure("yurthub.service does not stop. Look at: systemctl status yurthub")
    for folder in map(machine.path, (layout.DATA, layout.CACHE) if wipe else ()):
        # Their content first: either may be a mount point or a link, which then stays.
        for entry in list(folder.iterdir()) if folder.is_dir() else ():
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()
        with suppress(OSError):
            folder.rmdir()


def remove_link(machine: Machine) -> None:
    """While the drop-in still names it. The hub deletes its link as it exits, but often exits first."""
    name = layout.flag(machine.text(layout.DROP_IN).split(), "dummy-if-name") or layout.DUMMY_LINK
    code, shown = machine.run(["ip", "-oneline", "link", "show", "dev", name, "type", "dummy"])
    if code == 0 and shown.strip():
        machine.run(["ip", "link", "delete", "dev", name])


def record(machine: Machine, state: Json) -> None:
    """Store what is installed, and open the ports that it names. An empty state takes both away."""
    # What pods send to the hub is input to the host. Their links are in no zone, and so in the default one.
    if (firewall := firewalld(machine)).running:
        zone = firewall.default_zone()
        firewall.take(firewall.steps([Opening(zone, pods, port, "tcp") for pods, port in state.get("firewall", ())]))
    if state:
        records.write(machine, STATE, state)
    else:
        machine.write(STATE, None)


def firewalld(machine: Machine) -> Firewalld:
    return Firewalld(machine, priority=layout.POD_PORT)
