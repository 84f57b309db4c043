"""Add tables to someone else's TOML file, and take them out again byte for byte. Runs on the controller."""

from __future__ import annotations

import importlib
import re
from typing import Any

from ..errors import Failure

BEGIN = "# BEGIN nodesmith.kube.kata: changes up to the END line are overwritten"
END = "# END nodesmith.kube.kata"
# The block owns the line break before it, so a file without a final one comes back without it.
BLOCK = re.compile(rf"(?:\r?\n|\A){re.escape(BEGIN)}\r?\n(.*?){re.escape(END)}(?:\r?\n|\Z)", re.DOTALL)


def library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise Failure(f"The control host lacks the Python package {name}. Run: pip install {name}") from None


def parse(text: str, path: str) -> dict[str, Any]:
    try:
        return library("tomllib").loads(text.removeprefix("\ufeff"))
    except ValueError as error:
        raise Failure(f"{path} is not valid TOML: {error}. Repair it first.") from None


def dump(tables: dict[str, Any]) -> str:
    return library("tomlkit").dumps(tables)


def nested(keys: tuple[str, ...], value: Any) -> dict[str, Any]:
    for key in reversed(keys):
        value = {key: value}
    return value


def merged(base: dict[str, Any], more: dict[str, Any]) -> dict[str, Any]:
    both = {
        key: merged(base[key], value)
        for key, value in more.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return {**base, **more, **both}


def lookup(tables: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    for key in keys:
        tables = tables.get(key, {})
        if not isinstance(tables, dict):
            return {}
    return tables


def without_block(text: str) -> str:
    def gap(match: re.Match[str]) -> str:
        joins_lines = match.start() > 0 and match.end() < len(text) and text[match.start() - 1] != "\n"
        return _line_break(text) if joins_lines else ""

    return BLOCK.sub(gap, text)


def with_block(text: str, tables: dict[str, Any]) -> str:
    """`text` with these tables in its block, which stays where it is if it holds them already."""
    block = dump(tables)
    if [body.replace("\r\n", "\n") for body in BLOCK.findall(text)] == [block]:
        return text
    return without_block(text) + f"\n{BEGIN}\n{block}{END}\n".replace("\n", _line_break(text))


def with_block_of(text: str, other: str) -> str:
    return without_block(text) + "".join(f"\n{match[0].strip()}\n" for match in BLOCK.finditer(other))


def _line_break(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def without(text: str, path: str, tables: list[tuple[str, ...]], imports: list[str]) -> str:
    """Delete tables and imports that stand outside a block, and keep everything else."""
    expected = parse(text, path)
    document = library("tomlkit").parse(text.removeprefix("\ufeff"))
    for content in (expected, document):
        for keys in tables:
            lookup(content, keys[:-1]).pop(keys[-1], None)
        for name in imports:
            content["imports"].remove(name)
    edited = document.as_string()
    if _values(parse(edited, path)) != _values(expected):
        raise Failure(f"{path}: cannot take out the old Kata settings without touching others. Remove them by hand.")
    return edited


def _values(tables: dict[str, Any]) -> dict[str, Any]:
    """Without the tables that hold nothing."""
    inner = {key: _values(value) if isinstance(value, dict) else value for key, value in tables.items()}
    return {key: value for key, value in inner.items() if value != {}}
