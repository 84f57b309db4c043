"""What Akri's udev handler would find on this host."""

from __future__ import annotations

import signal
from collections.abc import Mapping

from ..errors import Failure
from ..schema import Json
from .instances import local_instance_name
from .libudev import Device, Udev
from .rules import Details, Term

LABEL_PREFIX = "device.nodesmith.kube/"
MOST_MATCH_SECONDS = 0.25  # of the processor's time
_GETTERS = {
    "DEVPATH": "devpath",
    "KERNEL": "sysname",
    "SUBSYSTEM": "subsystem",
    "DRIVER": "driver",
    "ATTR": "sysattr_value",
    "ENV": "property_value",
}


def discover(udev: Udev, configuration: str, details: Details, node: str) -> list[Json]:
    found = dict(
        _with_device_node(device)
        for rule in details.rules
        for device in udev.scan(rule)
        if all(_holds(term, device) for term in rule if term.expression)
    )
    return [
        {
            "configuration": configuration,
            "instance": local_instance_name(configuration, devpath, node),
            "devpath": devpath,
            "devnodes": devnodes,
        }
        for devpath, devnodes in grouped(found, details.values.get("groupRecursive", False)).items()
    ]


def grouped(found: Mapping[str, str | None], recursive: bool) -> dict[str, list[str]]:
    """Akri takes any prefix of a path for an ancestor, so it folds tty10 into tty1 too."""
    groups: dict[str, list[str]] = {}
    root = ""
    for devpath, devnode in sorted(found.items()):
        if not (recursive and root and devpath.startswith(root)):
            root = devpath
        groups.setdefault(root, []).extend([devnode] if devnode else [])
    return groups


def _holds(term: Term, device: Device) -> bool:
    field = term.field.removesuffix("S")
    devices = [device] if field == term.field else device.lineage()
    return any(_fits_in_time(term, text) for one in devices for text in _texts(one, field, term.key)) == term.equal


def _fits_in_time(term: Term, text: str) -> bool:
    """Akri's regular expressions take linear time. Python's backtrack, and could take years."""

    def give_up(*_signal: object) -> None:
        raise Failure(
            f"The regular expression {term.value!r} of {term.field} takes over {MOST_MATCH_SECONDS} s for one device. "
            "Write it with fewer * and ?."
        )

    earlier = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, MOST_MATCH_SECONDS)
    try:
        return term.fits(text)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)


def _texts(device: Device, field: str, key: str) -> list[str]:
    if field == "TAG":
        tags = device.get("property_value", "TAGS")
        return [] if tags is None else tags.split(":")
    text = device.get(_GETTERS[field], *filter(None, [key]))
    return [] if text is None else [text]


def _with_device_node(device: Device) -> tuple[str, str | None]:
    chosen = next((one for one in device.lineage() if one.get("devnode")), device)
    return chosen.get("devpath") or "", chosen.get("devnode")
