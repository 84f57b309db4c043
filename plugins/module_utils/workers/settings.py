"""The worker_* variables, read as people type them."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any

from .. import schema
from ..api.labels import label_changes, label_key
from ..cluster.nodes import CONTROL_PLANE_LABELS
from ..errors import Failure
from ..schema import MAPPING, TEXT, Json, between, boolean, coerce, list_of, meant, object_of, refuse_unknown, text
from .templates import Taint, Template

EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
OWN_PREFIX = "nodesmith.kube/"
RESERVED_LABELS = ("kubernetes.io/hostname", *CONTROL_PLANE_LABELS)
# The pool sets the first ones itself. kubeadm join looks for the kubelet by the cluster's values of the others.
RESERVED_KUBELET = (
    *("apiVersion", "kind", "providerID", "registerNode", "registerWithTaints"),
    *("containerRuntimeEndpoint", "healthzBindAddress", "healthzPort"),
)
MOST_TEMPLATE_BYTES = 64_000

_POOL = object_of(
    "name", "replicas", "hosts", name=TEXT, replicas=between(0, 5000), hosts=list_of(TEXT), template=MAPPING
)
_TEMPLATE = object_of(labels=MAPPING, taints={"type": "array"}, kubelet=MAPPING)
_TAINT = object_of("key", "effect", key=TEXT, value=TEXT, effect={**TEXT, "enum": EFFECTS})


@dataclass(frozen=True)
class Pool:
    name: str
    replicas: int
    patterns: tuple[str, ...]
    template: Template


@dataclass(frozen=True)
class HostSettings:
    approved: Annotated[bool, boolean] = False
    hold: Annotated[str, _hold] = ""
    node_ip: Annotated[str, _addresses] = ""
    cri_socket: Annotated[str, lambda value, where: text(value, where).removeprefix("unix://")] = ""
    packages: Annotated[tuple[str, ...], _words] = ()
    open_ports: Annotated[tuple[str, ...], _ports] = ()
    ignore_preflight_errors: Annotated[tuple[str, ...], _words] = ()
    timeout: Annotated[int, positive] = 300

    @property
    def refusal(self) -> str:
        if self.hold:
            return f"held back: {self.hold}"
        return "" if self.approved else "not approved; set worker_approved"


VARIABLES = ("worker_pools", "worker_join_batch", *(f"worker_{one.name}" for one in fields(HostSettings)))


def read_pools(given: Any) -> list[Pool]:
    listed = coerce(given or [], list_of(MAPPING), "worker_pools")
    pools = [_pool(item, f"worker_pools[{index}]") for index, item in enumerate(listed)]
    names = [pool.name for pool in pools]
    if twice := [name for name in names if names.count(name) > 1]:
        raise Failure(f"worker_pools has two pools named {twice[0]}. Rename one.")
    return pools


def read_host(given: Mapping[str, Any]) -> HostSettings:
    return schema.read_fields(HostSettings, given, "worker_")


def positive(value: Any, where: str) -> int:
    return coerce(value, between(1, 10**5), where)


def refuse_near_misses(names: Iterable[str]) -> None:
    """A misspelt hold would silently be none. Other worker_* names are the user's own."""
    for name in sorted(name for name in names if name.startswith("worker_") and name not in VARIABLES):
        if close := meant(name, VARIABLES, "worker_", 0.75):
            raise Failure(f"{name} is not a variable of the role worker. Did you mean {close}?")


def refuse_unknown_terms(pool: Pool, terms: Iterable[str], known: Collection[str]) -> None:
    """Ansible only warns, and a misspelt exclusion would hand the pool the very hosts that it was to spare."""
    for name in (term.lstrip("!&") for term in terms):
        if name not in known and not re.search(r"^~|[*?[]", name):
            raise Failure(
                f"The hosts of the pool {pool.name} name {name!r}, which is no group or host of the inventory. "
                "Correct it, pass the inventory that has it with -i, or declare it as an empty group."
            )


def _pool(given: Json, where: str) -> Pool:
    refuse_unknown(given, _POOL, where)
    pool = coerce(given, _POOL, where)
    name, patterns = pool["name"].strip(), tuple(filter(None, map(str.strip, pool["hosts"])))
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?", name):
        raise Failure(f"{where}.name must have up to 40 lower-case letters, digits and inner hyphens, not {name!r}.")
    if not patterns:
        raise Failure(f"{where}.hosts is empty. Give a host pattern, such as a group's name.")
    return Pool(name, pool["replicas"], patterns, _template(name, pool.get("template", {}), f"{where}.template"))


def _template(pool: str, given: Json, where: str) -> Template:
    refuse_unknown(given, _TEMPLATE, where)
    parts = coerce(given, _TEMPLATE, where)
    labels = {key: value or "" for key, value in label_changes(given.get("labels") or {}).items()}
    taints = sorted({_taint(one, f"{where}.taints[{index}]") for index, one in enumerate(parts.get("taints", ()))})
    kubelet = parts.get("kubelet", {})
    reserved = [key for key in (*labels, *(taint.key for taint in taints)) if key.startswith(OWN_PREFIX)]
    reserved += [key for key in labels if key in RESERVED_LABELS] + [key for key in kubelet if key in RESERVED_KUBELET]
    if reserved:
        raise Failure(f"{where} sets {reserved[0]}, which a template may not. Remove it.")
    for first, second in zip(taints, taints[1:]):
        if first.slot == second.slot:
            raise Failure(f"{where}.taints has {first.slot} with two values. Keep one.")
    template = Template(pool, labels, tuple(taints), kubelet)
    if len(template.encode()) > MOST_TEMPLATE_BYTES:
        raise Failure(f"{where} has more than {MOST_TEMPLATE_BYTES} bytes. Shorten it.")
    return template


def _taint(given: Any, where: str) -> Taint:
    if isinstance(given, str):
        found = re.fullmatch(r"(?P<key>[^=:]+)(=(?P<value>[^:]*))?:(?P<effect>.*)", given.strip())
        if not found:
            raise Failure(f"{where} must be key=value:Effect, or a mapping of those three, not {given!r}.")
        given = found.groupdict()
    taint = coerce(given, _TAINT, where)
    refuse_unknown(taint, _TAINT, where)
    key = label_key(taint["key"], where)
    return Taint(key, taint["effect"], label_changes({key: taint.get("value")})[key] or "")


def _hold(value: Any, where: str) -> str:
    reason = text(value, where).strip()
    if reason.lower() in schema.FALSE:
        return ""
    if reason.lower() in schema.TRUE:
        return f"{where} is set"
    return reason


def _words(value: Any, where: str) -> tuple[str, ...]:
    items = coerce(value if isinstance(value, list) else [value], list_of(TEXT), where)
    return tuple(word for item in items for word in re.split(r"[\s,]+", item) if word)


def _addresses(value: Any, where: str) -> str:
    try:
        return ",".join(str(ipaddress.ip_address(word)) for word in _words(value, where))
    except ValueError:
        raise Failure(f"{where} must be an IP address, or one of each family, not {value!r}.") from None


def _ports(value: Any, where: str) -> tuple[str, ...]:
    ports = _words(value, where)
    for port in ports:
        found = re.fullmatch(r"([0-9]{1,5})(?:-([0-9]{1,5}))?/(?:tcp|udp)", port)
        if not (found and 0 < int(found[1]) <= int(found[2] or found[1]) < 65536):
            raise Failure(f"{where} has {port!r}. Write a port as 10250/tcp, and a range as 30000-32767/udp.")
    return ports
