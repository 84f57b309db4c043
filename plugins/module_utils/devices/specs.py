"""A Configuration's spec: what Akri's agent needs of it beyond the CRD, and which edits it ignores."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..api.documents import require_modest
from ..api.objects import presentable
from ..errors import Failure
from ..schema import FLAG, MAPPING, NUMBER, TEXT, Json, coerce, list_of, map_of, object_of
from .rules import Details

with suppress(ImportError):  # it comes with the kubernetes package, whose absence the session reports
    import yaml

UDEV = "udev"
HIDDEN = "<hidden>"
MOST_NAME = 56  # with "-" and an Instance's hash, the 63 characters of a resource's name
MOST_DETAILS = 100_000
SOURCES = {"secretKeyRef": "Secret", "configMapKeyRef": "ConfigMap"}

_DETAILS = "spec.discoveryHandler.discoveryDetails"
_SECRET_NAME = re.compile("pass|pwd|secret|token|key|credential", re.IGNORECASE)
_URL_LOGIN = re.compile(r"(?<=://)[^/\s]+(?=@)")  # up to the last @, which a password may have too
_REFERENCE = object_of("name", "key", name=TEXT, key=TEXT, namespace=TEXT, optional=FLAG)
_PROPERTY = object_of(
    "name",
    name={**TEXT, "pattern": r"^[_A-Za-z][_A-Za-z0-9]*\Z"},
    value=TEXT,
    valueFrom=object_of(**dict.fromkeys(SOURCES, _REFERENCE)),
)
SPEC = object_of(
    "discoveryHandler",
    discoveryHandler=object_of("name", name=TEXT, discoveryProperties=list_of(_PROPERTY)),
    capacity={**NUMBER, "minimum": 1},
    brokerSpec=MAPPING,
    brokerProperties=map_of(TEXT),
)


@dataclass(frozen=True)
class Reference:
    property: str
    kind: str
    name: str
    key: str
    namespace: str = ""
    optional: bool = False


def patch_from(given: Json, current: Json) -> Json:
    """Convert the user's merge patch to the CRD's types. Details that mean the same as now keep their text."""
    patch = coerce(given, SPEC, "spec", partial=True)
    handler, earlier = patch.get("discoveryHandler") or {}, current.get("discoveryHandler") or {}
    typed = handler.get("discoveryDetails")
    if typed is not None:
        is_udev = handler.get("name", earlier.get("name")) == UDEV
        meant = _loaded(typed) if isinstance(typed, str) else typed
        meant = Details.read(meant, _DETAILS).values if is_udev else meant
        if meant == _meaning(earlier.get("discoveryDetails")):
            del handler["discoveryDetails"]
        elif is_udev or not isinstance(typed, str):
            handler["discoveryDetails"] = _dumped(meant)
    return patch


def check(spec: Json) -> list[str]:
    """Refuse a spec that Akri cannot use, and return the warnings about one that it can."""
    handler = coerce(spec, SPEC, "spec")["discoveryHandler"]
    if "brokerSpec" in spec and len(list(filter(None, spec["brokerSpec"].values()))) != 1:
        raise Failure("spec.brokerSpec needs one of brokerPodSpec and brokerJobSpec. Set the other, or all, to null.")
    for entry in handler.get("discoveryProperties", []):
        given = len(entry.get("valueFrom", {}).keys() & SOURCES.keys())
        if "value" in entry:
            given += 1
        if given != 1:
            raise Failure(
                f"The discovery property {entry['name']} needs exactly one of value, valueFrom.secretKeyRef "
                "and valueFrom.configMapKeyRef."
            )
    details = udev_details(spec)
    return list(details.warnings) if details else []


def udev_details(spec: Json) -> Details | None:
    handler = spec.get("discoveryHandler") or {}
    if handler.get("name") != UDEV:
        return None
    return Details.read(_loaded(handler.get("discoveryDetails") or "{}"), _DETAILS)


def references(spec: Json) -> Iterator[Reference]:
    for entry in spec["discoveryHandler"].get("discoveryProperties") or []:
        for source in entry.get("valueFrom", {}).keys() & SOURCES.keys():
            given = entry["valueFrom"][source]
            known = {field: given[field] for field in _REFERENCE["properties"] if field in given}
            yield Reference(entry["name"], SOURCES[source], **known)


def ignored_edits(before: Json, after: Json) -> list[str]:
    defaults = {"discoveryHandler": None, "capacity": 1}
    return [field for field, default in defaults.items() if before.get(field, default) != after.get(field, default)]


def redacted(configuration: Json) -> Json:
    return _hide(presentable(configuration), "")


def _hide(value: Any, key: str) -> Any:
    """Hide the secrets in a spec: each discovery property's value, logins in URLs, and what has a secret's name."""
    if isinstance(value, list):
        return [_hide(item, key) for item in value]
    if not isinstance(value, Mapping):
        return _URL_LOGIN.sub(HIDDEN, value) if isinstance(value, str) else value
    if key == "brokerProperties":
        hidden = set(filter(_SECRET_NAME.search, value))
    elif key == "discoveryProperties" or (key == "env" and _SECRET_NAME.search(str(value.get("name")))):
        hidden = {"value"}
    else:
        hidden = set()
    return {name: HIDDEN if name in hidden else _hide(item, name) for name, item in value.items()}


def _meaning(text: str | None) -> Any:
    try:
        return _loaded(text or "")
    except Failure:  # the edit may well be the repair
        return text


def _loaded(text: str) -> Any:
    if len(text) > MOST_DETAILS:
        raise Failure(f"{_DETAILS} may have {MOST_DETAILS} characters at most, and has {len(text)}.")
    try:
        require_modest(text)
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise Failure(
            f"{_DETAILS} is not YAML: {getattr(error, 'problem', None) or 'it cannot be read'}. "
            "Correct it, or give it as a mapping."
        ) from None


def _dumped(details: Any) -> str:
    # Through JSON, since YAML's safe writer does not know Ansible's subclasses of str and dict.
    return yaml.safe_dump(json.loads(json.dumps(details, default=str)), sort_keys=False, width=MOST_DETAILS)
