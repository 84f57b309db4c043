"""Take values as people type them in YAML or in a survey, and check them against an OpenAPI schema."""

from __future__ import annotations

import datetime
import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, get_type_hints

from .errors import Failure

T = TypeVar("T")
Json = dict[str, Any]
TRUE, FALSE = ("true", "yes", "on", "y", "1"), ("false", "no", "off", "n", "0")
TEXT: Json = {"type": "string"}
FLAG: Json = {"type": "boolean"}
NUMBER: Json = {"type": "integer"}
MAPPING: Json = {"type": "object"}


def object_of(*required: str, **fields: Json) -> Json:
    return {**MAPPING, "properties": fields, **({"required": list(required)} if required else {})}


def list_of(item: Json) -> Json:
    return {"type": "array", "items": item}


def map_of(value: Json) -> Json:
    return {**MAPPING, "additionalProperties": value}


def one_of(*choices: str) -> Json:
    return {**TEXT, "enum": list(choices)}


def between(least: int, most: int) -> Json:
    return {**NUMBER, "minimum": least, "maximum": most}


def answered(given: Mapping[str, Any]) -> Json:
    """A null or an empty answer leaves the default, since that is what a survey gives for a blank field."""
    stripped = {name: value.strip() if isinstance(value, str) else value for name, value in given.items()}
    return {name: value for name, value in stripped.items() if value not in (None, "")}


def read_fields(kind: type[T], given: Mapping[str, Any], prefix: str) -> T:
    """A role's variables, given without their prefix. Each field is Annotated with its schema, or with its reader."""
    given, values = answered(given), {}
    for name, hint in get_type_hints(kind, include_extras=True).items():
        if name in given:
            how, where = hint.__metadata__[0], prefix + name
            values[name] = how(given[name], where) if callable(how) else coerce(given[name], how, where)
    return kind(**values)


def meant(name: str, known: Iterable[str], prefix: str = "", likeness: float = 0.8) -> str:
    """The known name of which this is a near miss, if any. Their common prefix would make all of them alike."""
    rests = [other.removeprefix(prefix) for other in known]
    return "".join(prefix + close for close in difflib.get_close_matches(name.removeprefix(prefix), rests, 1, likeness))


def text(value: Any, where: str) -> str:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, (int, datetime.date)) and not isinstance(value, datetime.datetime):
        return str(value)
    if isinstance(value, float):
        raise Failure(
            f"{where} was read as the number {value}, which loses digits such as the 0 of 1.10. Put it in quotes."
        )
    raise Failure(f"{where} must be text, not {_described(value)}. Put it in quotes.")


def integer(value: Any, where: str) -> int:
    if not isinstance(value, bool) and re.fullmatch(r"[+-]?[0-9]{1,20}(\.0)?", str(value).strip()):
        return int(str(value).strip().removesuffix(".0"))
    raise Failure(f"{where} must be a whole number, not {_described(value)}.")


def boolean(value: Any, where: str) -> bool:
    word = str(value).strip().lower()
    if word not in TRUE + FALSE:
        raise Failure(f"{where} must be true or false, not {_described(value)}.")
    return word in TRUE


def auto_or_boolean(value: Any, where: str) -> bool | None:
    return None if value == "auto" else boolean(value, f"{where}, unless it is auto,")


def coerce(value: Any, schema: Mapping[str, Any], where: str, *, partial: bool = False) -> Any:
    """The value in the schema's types, or a Failure that names the field.

    A `partial` value is a merge patch: its mappings may lack required fields, and null removes one. Fields that the
    schema does not know pass through, since the value's reader may be newer; `refuse_unknown` finds misspelt ones.
    """
    kind = schema.get("type")
    if kind == "object":
        return _mapping(value, schema, where, partial)
    if kind == "array":
        if isinstance(value, (str, Mapping)):
            value = [value]
        if not isinstance(value, (list, tuple)):
            raise Failure(f"{where} must be a list, not {_described(value)}.")
        return [coerce(item, schema.get("items", {}), f"{where}[{index}]") for index, item in enumerate(value)]
    convert = {"string": text, "integer": integer, "boolean": boolean}.get(kind or "")
    if convert:
        value = convert(value, where)
        _check_bounds(value, schema, where)
    return value


def refuse_unknown(value: Any, schema: Json, where: str) -> None:
    """Refuse fields that the schema lacks, in a value that has no later reader to find a misspelt one."""
    if "items" in schema and isinstance(value, list):
        for index, item in enumerate(value):
            refuse_unknown(item, schema["items"], f"{where}[{index}]")
    if "properties" in schema and isinstance(value, Mapping):
        for name, item in value.items():
            if name not in schema["properties"]:
                raise Failure(
                    f"{where} has the unknown field {name}. The fields are {', '.join(schema['properties'])}."
                )
            refuse_unknown(item, schema["properties"][name], f"{where}.{name}")


def _mapping(value: Any, schema: Mapping[str, Any], where: str, partial: bool) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise Failure(f"{where} must be a mapping, not {_described(value)}.")
    fields = schema.get("properties", {})
    others = schema.get("additionalProperties") or {}
    result: dict[str, Any] = {}
    for key, item in value.items():
        name = text(key, f"A key of {where}")
        if item is not None:
            result[name] = coerce(item, fields.get(name, others), f"{where}.{name}", partial=partial)
        elif partial:
            result[name] = None
    if not partial:
        for name in schema.get("required", []):
            if name not in result and "default" not in fields.get(name, {}):
                raise Failure(f"{where} lacks the required field {name}. Add it.")
    return result


def _check_bounds(value: Any, schema: Mapping[str, Any], where: str) -> None:
    if "enum" in schema and value not in schema["enum"]:
        raise Failure(f"{where} must be one of {', '.join(map(str, schema['enum']))}, not {value!r}.")
    if "minimum" in schema and value < schema["minimum"]:
        raise Failure(f"{where} must be at least {schema['minimum']}, not {value}.")
    if "maximum" in schema and value > schema["maximum"]:
        raise Failure(f"{where} must be at most {schema['maximum']}, not {value}.")
    if "maxLength" in schema and len(value) > schema["maxLength"]:
        raise Failure(f"{where} may have {schema['maxLength']} characters at most, and has {len(value)}.")
    if "pattern" in schema and not re.search(schema["pattern"], value):
        raise Failure(f"{where} must match {schema['pattern']}, and {value!r} does not.")


def _described(value: Any) -> str:
    if isinstance(value, Mapping):
        return "a mapping"
    if isinstance(value, (list, tuple)):
        return "a list"
    return "null" if value is None else repr(value)[:60]
