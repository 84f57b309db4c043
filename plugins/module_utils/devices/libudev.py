"""The host's libudev. Akri uses the same library, so its patterns need no second implementation."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from typing import Any

from ..errors import Failure
from .rules import Rule, Term

_FILTERS = {"KERNEL": "sysname", "SUBSYSTEM": "subsystem", "TAG": "tag", "ATTR": "sysattr", "ENV": "property"}


class Udev:
    def __init__(self) -> None:
        try:
            self._library = ctypes.CDLL("libudev.so.1")
        except OSError as error:
            raise Failure(f"Discovery needs libudev: {error}. Install libudev1 or systemd-libs.") from None
        self._context = self.pointer("new")

    def pointer(self, function: str, *arguments: int | str) -> int:
        return self._call(function, ctypes.c_void_p, arguments) or 0

    def text(self, function: str, *arguments: int | str) -> str | None:
        found = self._call(function, ctypes.c_char_p, arguments)
        return None if found is None else found.decode(errors="replace")

    def scan(self, rule: Rule) -> Iterator[Device]:
        """Yield the devices that the rule's shell patterns let through. Each is valid only until the next comes."""
        enumerator = self.pointer("enumerate_new", self._context)
        for term in rule:
            if not term.expression:
                self._narrow(enumerator, term)
        code = self._call("enumerate_scan_devices", ctypes.c_int, (enumerator,))
        if code < 0:
            raise Failure(f"libudev cannot scan /sys: {os.strerror(-code)}. Check that it is mounted.")
        entry = self.pointer("enumerate_get_list_entry", enumerator)
        while entry:
            path = self.text("list_entry_get_name", entry) or ""
            if device := self.pointer("device_new_from_syspath", self._context, path):  # else just unplugged
                yield Device(self, device)
                self.pointer("device_unref", device)
            entry = self.pointer("list_entry_get_next", entry)
        self.pointer("enumerate_unref", enumerator)

    def _narrow(self, enumerator: int, term: Term) -> None:
        if term.field == "DEVPATH":
            function, values = "enumerate_add_syspath", ["/sys" + term.value]
        else:
            function = f"enumerate_add_{'match' if term.equal else 'nomatch'}_{_FILTERS[term.field]}"
            values = [term.key, term.value] if term.key else [term.value]
        code = self._call(function, ctypes.c_int, (enumerator, *values))
        if code < 0:
            raise Failure(
                f"libudev refuses {term.field} {term.value!r} on this host ({os.strerror(-code)}), "
                "which would end Akri's scan. Remove that term."
            )

    def _call(self, name: str, result: Any, arguments: tuple[int | str, ...]) -> Any:
        function = getattr(self._library, f"udev_{name}")
        function.restype = result
        return function(*(it.encode() if isinstance(it, str) else ctypes.c_void_p(it) for it in arguments))


class Device:
    def __init__(self, udev: Udev, pointer: int) -> None:
        self._udev, self._pointer = udev, pointer

    def get(self, what: str, *key: str) -> str | None:
        return self._udev.text(f"device_get_{what}", self._pointer, *key)

    def lineage(self) -> Iterator[Device]:
        """Itself, then its ancestors."""
        pointer = self._pointer
        while pointer:
            yield Device(self._udev, pointer)
            pointer = self._udev.pointer("device_get_parent", pointer)
