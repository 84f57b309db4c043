"""The role's variables, checked and typed."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from ..errors import Failure, listing
from ..host.downloads import checksum_table
from ..host.runtime import DISTRIBUTIONS
from ..schema import (
    FLAG,
    MAPPING,
    NUMBER,
    TEXT,
    Json,
    auto_or_boolean,
    coerce,
    list_of,
    map_of,
    object_of,
    one_of,
    read_fields,
    refuse_unknown,
    text,
)
from .releases import RUST_CLH, Shim, version_key

DOWNLOADS = "https://github.com/kata-containers/kata-containers/releases/download/{version}/{file}"

QUANTITY = {**TEXT, "pattern": r"^[0-9]+(\.[0-9]+)?(m|k|[MGT]|[KMGT]i)?$"}
OVERRIDE = object_of(config=MAPPING, snapshotter=TEXT, overhead=object_of(cpu=QUANTITY, memory=QUANTITY))
TOLERATION = object_of(key=TEXT, operator=TEXT, value=TEXT, effect=TEXT)


@dataclass(frozen=True)
class Settings:
    """One field per variable, less the prefix kata_, with the role's default."""

    state: Annotated[str, one_of("present", "absent")] = "present"
    version: Annotated[str, _version] = ""
    shims: Annotated[list[str], _shims] = field(default_factory=list)
    checksums: Annotated[dict[str, str], checksum_table] = field(default_factory=dict)
    source: Annotated[str, TEXT] = DOWNLOADS
    fetch_on: Annotated[str, one_of("controller", "host")] = "controller"
    cache_dir: Annotated[str, TEXT] = "~/.cache/nodesmith/archives"
    overrides: Annotated[dict[str, Json], _overrides] = field(default_factory=dict)
    tolerations: Annotated[list[Json], list_of(TOLERATION)] = field(default_factory=list)
    allow_downgrade: Annotated[bool, FLAG] = False
    adopt: Annotated[bool, FLAG] = False
    check_virtualization: Annotated[bool, FLAG] = True
    min_free_mb: Annotated[int, {**NUMBER, "minimum": 0}] = 10240
    distribution: Annotated[str, one_of("auto", *DISTRIBUTIONS)] = "auto"
    runtime_config: Annotated[str, {**TEXT, "pattern": "^/"}] = ""
    runtime_socket: Annotated[str, {**TEXT, "pattern": "^(/|unix:///)"}] = ""
    timeout: Annotated[int, {**NUMBER, "minimum": 1}] = 120
    probe_image: Annotated[str, TEXT] = ""
    probe_command: Annotated[list[str], list_of(TEXT)] = field(default_factory=list)
    probe_namespace: Annotated[str, TEXT] = "default"
    operator: Annotated[bool | None, auto_or_boolean] = None
    register: Annotated[bool, FLAG] = True

    def override(self, shim: Shim, key: str) -> Any:
        names = RUST_CLH if shim.name in RUST_CLH else [shim.name]
        return next((self.overrides[name].get(key) for name in names if name in self.overrides), None)


def parse(given: Mapping[str, Any]) -> Settings:
    return read_fields(Settings, given, "kata_")


def _version(given: Any, where: str) -> str:
    version = text(given, where).removeprefix("v")
    version_key(version)  # It raises for text that is no version.
    return version


def _shims(given: Any, where: str) -> list[str]:
    items = coerce(given, list_of(TEXT), where)
    names = sorted({name.removeprefix("kata-") for item in items for name in item.replace(",", " ").split()})
    for name in names:
        if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,56}[a-z0-9])?", name):
            raise Failure(f"kata_shims: '{name}' is not the name of a shim. Give names such as qemu or clh-runtime-rs.")
    return names


def _overrides(given: Any, where: str) -> dict[str, Json]:
    return {shim: _override(one, f"{where}.{shim}") for shim, one in coerce(given, map_of(OVERRIDE), where).items()}


def _override(given: Json, where: str) -> Json:
    refuse_unknown(given, OVERRIDE, where)
    config = _tables(given.get("config", {}), f"{where}.config")
    if loose := [key for key, value in config.items() if not isinstance(value, dict)]:
        raise Failure(f"{where}.config: {listing(loose)} belongs in a table, such as hypervisor.qemu or runtime.")
    return {**given, "config": config}


def _tables(given: Mapping[Any, Any], where: str) -> Json:
    """A dotted key is a path, as it is in TOML."""
    tables: Json = {}
    for path, value in _leaves(given, where):
        table = tables
        for key in path[:-1]:
            table = table.setdefault(key, {})
            if not isinstance(table, dict):
                break
        if not isinstance(table, dict) or path[-1] in table:
            raise Failure(f"{where} sets {'.'.join(path)} twice. Keep one.")
        table[path[-1]] = value
    return tables


def _leaves(given: Mapping[Any, Any], where: str) -> list[tuple[list[str], Any]]:
    leaves = []
    for key, value in given.items():
        path = str(key).split(".")
        if isinstance(value, Mapping):
            leaves += [(path + rest, leaf) for rest, leaf in _leaves(value, f"{where}.{key}")]
        elif value is None or (isinstance(value, list) and None in value):
            raise Failure(f"{where}.{key} has no value, and TOML has no null. Give one, or leave the key out.")
        else:
            leaves.append((path, value))
    return leaves
