"""The user's own signals: how rollout_gates is read, and what makes a gate red. Each answer is empty if it is green."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping, Sequence
from statistics import median
from typing import Any
from urllib.parse import urlsplit

from ....module_utils.api import selectors
from ....module_utils.errors import Failure, listing
from ....module_utils.schema import (
    TEXT,
    Json,
    between,
    coerce,
    list_of,
    map_of,
    object_of,
    one_of,
    refuse_unknown,
    text,
)
from .presets import PRESETS

KINDS = ("prometheus", "alerts", "object", "preset")
SECRETS = ("token", "password", "headers")
ALWAYS_FIRING = ("Watchdog", "InfoInhibitor")
_SERVER = {**dict.fromkeys(("url", "token", "username", "password", "ca_file"), TEXT), "headers": map_of(TEXT)}
_COMPARE = object_of("margin", label=TEXT, margin={}, worse=one_of("higher", "lower"))
_OBJECT = dict.fromkeys(("api_version", "kind", "name", "namespace", "condition", "field", "equals"), TEXT)
_GATE = object_of(
    "name",
    name={**TEXT, "maxLength": 60},
    timeout=between(0, 86400),
    namespace=TEXT,
    prometheus=object_of("url", "query", **_SERVER, query=TEXT, min={}, max={}, compare=_COMPARE),
    alerts=object_of("url", **_SERVER, matchers=list_of(TEXT)),
    object=object_of("api_version", "kind", **_OBJECT, selector={}),
    preset=one_of(*PRESETS),
)

Sample = tuple[Mapping[str, str], float]  # a series' labels and its value


def read_gate(given: Any, where: str) -> Json:
    if isinstance(given, dict) and given.get("name"):
        where = f"{where} ({given['name']})"
    refuse_unknown(given, _GATE, where)
    _require_header_values(given, where)
    gate = coerce(given, _GATE, where)
    kinds = [kind for kind in KINDS if kind in gate]
    if len(kinds) != 1:
        raise Failure(f"{where} must have one of {', '.join(KINDS)}, and has {listing(kinds) or 'none'}.")
    if "namespace" in gate and "preset" not in gate:
        raise Failure(f"{where}.namespace is for a preset. An object has a namespace of its own.")
    reader = {"prometheus": _read_query, "alerts": _read_server, "object": _read_object}.get(kinds[0])
    return {**gate, kinds[0]: reader(gate[kinds[0]], f"{where}.{kinds[0]}")} if reader else gate


def without_secrets(gate: Json) -> Json:
    shown = dict(gate)
    for key, part in gate.items():
        if isinstance(part, dict):
            shown[key] = {name: "(hidden)" if name in SECRETS else value for name, value in part.items()}
    return shown


def out_of_bounds(query: Json, samples: Sequence[Sample]) -> str:
    low, high = query.get("min", -math.inf), query.get("max", math.inf)
    return listing(
        (
            f"{_series(labels)} is {value:g}, " + (f"over {high:g}" if value > high else f"under {low:g}")
            for labels, value in samples
            if not low <= value <= high
        ),
        3,
    )


def by_node(compare: Json, samples: Sequence[Sample]) -> dict[str, float]:
    """Each node's worst value. A port after its name is left out, as the label `instance` has one."""
    values: dict[str, float] = {}
    worst = max if compare["worse"] == "higher" else min
    for labels, value in samples:
        if node := labels.get(compare["label"], "").partition(":")[0]:
            values[node] = worst(value, values.get(node, value))
    return values


def peers_value(values: Mapping[str, float], batch: Collection[str], changed: Collection[str]) -> float | None:
    """The median of the unchanged nodes. For the last batch, it is that of the nodes that have passed."""
    others = {node: value for node, value in values.items() if node not in batch}
    peers = [value for node, value in others.items() if node not in changed] or list(others.values())
    return median(peers) if peers else None


def handicap(compare: Json, own: float, peers: float) -> float:
    """By how much a node is worse than its peers, if it is."""
    behind = own - peers if compare["worse"] == "higher" else peers - own
    return behind if behind > 0 else 0


def worse_than_peers(compare: Json, own: float, peers: float, handicap_before: float) -> str:
    margin = compare["margin"]
    allowed = abs(peers) * float(margin[:-1]) / 100 if isinstance(margin, str) else margin
    if handicap(compare, own, peers) <= handicap_before + allowed:
        return ""
    before = f", beyond the {handicap_before:.3g} that it lagged before" if handicap_before else ""
    return f"it has {own:.3g} and its peers {peers:.3g}, which is worse by more than {margin}{before}"


def firing(alerts: Sequence[Json]) -> str:
    names = (one["labels"].get("alertname", "an alert") for one in alerts)
    found = sorted({name for name in names if name not in ALWAYS_FIRING})
    return f"firing: {listing(found, 5)}" if found else ""


def unfit(wanted: Json, found: Json) -> str:
    if "condition" in wanted:
        conditions = (found.get("status") or {}).get("conditions") or ()
        condition: Json = next((one for one in conditions if one.get("type") == wanted["condition"]), {})
        generation = found["metadata"].get("generation", 0)
        if condition.get("observedGeneration", generation) < generation:
            return f"its condition {wanted['condition']} is about an earlier version of it"
        what, value = f"its condition {wanted['condition']}", condition.get("status")
    else:
        what, value = wanted["field"], found
        for key in wanted["field"].split("."):
            value = value.get(key) if isinstance(value, dict) else None
    if value is None:
        return f"{what} is missing"
    shown = "no plain value" if isinstance(value, (dict, list)) else str(value)
    return "" if shown.lower() == wanted["equals"].lower() else f"{what} is {shown[:100]}, not {wanted['equals']}"


def _series(labels: Mapping[str, str]) -> str:
    return (
        "{" + ", ".join(f"{key}={value}" for key, value in sorted(labels.items())[:5]) + "}" if labels else "the value"
    )


def _read_server(server: Json, where: str) -> Json:
    server = {key: value.strip() if key in ("url", "token") else value for key, value in server.items()}
    if not re.fullmatch(r"https?://[^/@?#\s]+(/[^?#\s]*)?", server["url"]) or not _has_host(server["url"]):
        raise Failure(
            f"{where}.url must be a server's address, such as https://prometheus.example.com. "
            "A login goes into token, or into username and password."
        )
    if not re.fullmatch(r"[!-~]*", server.get("token", "")):
        raise Failure(f"{where}.token has a space or another character that no token has. Give the token alone.")
    if "headers" in server:
        server["headers"] = _read_headers(server["headers"], f"{where}.headers")
        if "authorization" in map(str.lower, server["headers"]) and (server.get("token") or server.get("username")):
            raise Failure(f"{where} has a login, and the header Authorization too. Keep one of them.")
    return {**server, "url": server["url"].rstrip("/")}


def _require_header_values(given: Json, where: str) -> None:
    """The schema would quote headers that are given as text, and drop one that has no value."""
    for kind, part in given.items():
        headers = part.get("headers") if isinstance(part, dict) else None
        if isinstance(headers, str) or (isinstance(headers, dict) and None in headers.values()):
            raise Failure(f"{where}.{kind}.headers must give each name a value, like {{X-Scope-OrgID: platform}}.")


def _read_headers(given: Mapping[str, str], where: str) -> dict[str, str]:
    headers = {}
    for name, value in given.items():
        # A wrong name may hold the value too, so the message does not quote it.
        if not re.fullmatch(r"[A-Za-z0-9_.-]+", name):
            raise Failure(f"{where} has a name that no header has. Write each like X-Scope-OrgID: platform.")
        if not re.fullmatch(r"[ -~]+", value.strip()):
            raise Failure(f"{where}.{name} is empty, or has a line break or a character outside ASCII. Correct it.")
        headers[name] = value.strip()
    return headers


def _has_host(url: str) -> bool:
    try:
        return bool(urlsplit(url).hostname) and urlsplit(url).port != 0
    except ValueError:
        return False


def _read_query(given: Json, where: str) -> Json:
    query = _read_server(given, where)
    query.update({name: _number(query[name], f"{where}.{name}") for name in ("min", "max") if name in query})
    if bool(query.keys() & {"min", "max"}) == ("compare" in query):
        raise Failure(f"{where} needs min or max, or else compare. For both, make two gates.")
    if query.get("min", -math.inf) > query.get("max", math.inf):
        raise Failure(f"{where}.min is above max, so the gate would never be green.")
    if compare := query.get("compare"):
        typed = str(compare["margin"]).strip()
        amount = _number(typed.removesuffix("%"), f"{where}.compare.margin")
        if amount < 0:
            raise Failure(f"{where}.compare.margin is negative. If a lower value is worse, set worse: lower.")
        margin = f"{amount:g}%" if typed.endswith("%") else amount
        query["compare"] = {"label": "node", "worse": "higher", **compare, "margin": margin}
    return query


def _read_object(wanted: Json, where: str) -> Json:
    if ("condition" in wanted) == ("field" in wanted) or ("field" in wanted and "equals" not in wanted):
        raise Failure(f"{where} needs a condition, such as Ready, or else a field and what it equals.")
    if not re.fullmatch(r"([a-z0-9.-]+/)?v[a-z0-9]+", wanted["api_version"]):
        raise Failure(f"{where}.api_version must be like v1 or apps/v1, not {wanted['api_version']!r}.")
    if wanted["kind"].lower() in ("secret", "secrets"):
        raise Failure(f"{where} names a Secret, whose content would be shown when the gate is red. Use another kind.")
    if "selector" in wanted:
        given, at = wanted["selector"], f"{where}.selector"
        wanted = {**wanted, "selector": selectors.as_text(given, at) if isinstance(given, dict) else text(given, at)}
    return {"equals": "True", **wanted}


def _number(value: Any, where: str) -> float:
    try:
        number = float(str(value))
        if math.isfinite(number):
            return number
    except ValueError:
        pass
    raise Failure(f"{where} must be a number, such as 0.01, not {value!r}.")
