"""The role's variables, checked and typed."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..errors import Failure, listing
from ..host.downloads import checksum_table
from ..host.runtime import DISTRIBUTIONS
from ..schema import FLAG, MAPPING, TEXT, Json, answered, boolean, coerce, list_of, map_of, object_of, text
from .releases import Shim, version_key

DOWNLOADS = "https://github.com/kata-containers/kata-containers/releases/download/{version}/{file}"

QUANTITY = {**TEXT, "pattern": r"^[0-9]+(\.[0-9]+)?(m|k|[MGT]|[KMGT]i)?$"}
OVERRIDE = {"config": MAPPING, "snapshotter": TEXT, "overhead": object_of(cpu=QUANTITY, memory=QUANTITY)}
TOLERATION = object_of(key=TEXT, operator=TEXT, value=TEXT, effect=TEXT)
SCHEMA: Json = {
    "state": {**TEXT, "enum": ["present", "absent"]},
    "source": TEXT,
    "fetch_on": {**TEXT, "enum": ["controller", "host"]},
    "cache_dir": TEXT,
    "overrides": map_of(object_of(**OVERRIDE)),
    "tolerations": list_of(TOLERATION),
    "allow_downgrade": FLAG,
    "adopt": FLAG,
    "check_virtualization": FLAG,
    "min_free_mb": {"type": "integer", "minimum": 0},
    "distribution": {**TEXT, "enum": ["auto", *DISTRIBUTIONS]},
    "runtime_config": {**TEXT, "pattern": "^/"},
    "runtime_socket": {**TEXT, "pattern": "^(/|unix:///)"},
    "timeout": {"type": "integer", "minimum": 1},
    "probe_image": TEXT,
    "probe_command": list_of(TEXT),
    "probe_namespace": TEXT,
    "register": FLAG,
}


@dataclass(frozen=True)
class Settings:
    """One field per variable, less the prefix kata_, with the role's default."""

    state: str = "present"
    version: str = ""
    shims: list[str] = field(default_factory=list)
    checksums: dict[str, str] = field(default_factory=dict)
    source: str = DOWNLOADS
    fetch_on: str = "controller"
    cache_dir: str = "~/.cache/nodesmith/archives"
    overrides: dict[str, Json] = field(default_factory=dict)
    tolerations: list[Json] = field(default_factory=list)
    allow_downgrade: bool = False
    adopt: bool = False
    check_virtualization: bool = True
    min_free_mb: int = 10240
    distribution: str = "auto"
    runtime_config: str = ""
    runtime_socket: str = ""
    timeout: int = 120
    probe_image: str = ""
    probe_command: list[str] = field(default_factory=list)
    probe_namespace: str = "default"
    operator: bool | None = None
    register: bool = True

    def override(self, shim: Shim, key: str) -> Any:
        return self.overrides.get(shim.name, {}).get(key)


def parse(given: Mapping[str, Any]) -> Settings:
    given = answered(given)
    values = {name: coerce(given[name], schema, f"kata_{name}") for name, schema in SCHEMA.items() if name in given}
    if version := text(given.get("version", ""), "kata_version").removeprefix("v"):
        version_key(version)
    operator = given.get("operator", "auto")
    return Settings(
        **{**values, "overrides": {name: _override(name, o) for name, o in values.get("overrides", {}).items()}},
        version=version,
        shims=_shims(given.get("shims", [])),
        checksums=checksum_table(given.get("checksums", {}), "kata_checksums"),
        operator=None if operator == "auto" else boolean(operator, "kata_operator, unless it is auto,"),
    )


def _shims(given: Any) -> list[str]:
    items = coerce(given, list_of(TEXT), "kata_shims")
    names = sorted({name.removeprefix("kata-") for item in items for name in item.replace(",", " ").split()})
    for name in names:
        if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,56}[a-z0-9])?", name):
            raise Failure(f"kata_shims: '{name}' is not the name of a shim. Give names such as qemu or clh-runtime-rs.")
    return names


def _override(shim: str, given: Json) -> Json:
    where = f"kata_overrides.{shim}"
    unknown = sorted(set(given) - set(OVERRIDE)) + sorted(set(given.get("overhead", {})) - {"cpu", "memory"})
    if unknown:
        raise Failure(
            f"{where} has the unknown key {listing(unknown)}. Use config, snapshotter or overhead (cpu, memory)."
        )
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
