"""The role's variables, checked and typed."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from ..api.labels import DNS_SUBDOMAIN
from ..errors import Failure, listing
from ..host.downloads import ARCHITECTURES, checksum_table
from ..host.systemd import flag
from ..schema import FLAG, NUMBER, TEXT, Json, answered, coerce, list_of

RELEASES = "https://github.com/openyurtio/openyurt/releases/download/{version}/{file}"
OLDEST = (1, 7)  # the first release with a yurthub archive, and with today's flags

SCHEMA: dict[str, Json] = {
    **dict.fromkeys(("pool", "version", "source", "cache_dir", "token"), TEXT),
    **dict.fromkeys(("api_servers", "extra_args", "pod_ranges"), list_of(TEXT)),
    **dict.fromkeys(("dummy_interface", "prepare_cluster", "approve_certificates"), FLAG),
    **dict.fromkeys(("allow_control_plane", "adopt"), FLAG),
    **{key: {**NUMBER, "minimum": 1} for key in ("timeout", "delegate_timeout")},
    "namespace": {**TEXT, "pattern": r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\Z"},
    "state": {**TEXT, "enum": ("present", "absent")},
    "mode": {**TEXT, "enum": ("auto", "host", "delegate")},
    "fetch_on": {**TEXT, "enum": ("controller", "host")},
    "bootstrap_mode": {**TEXT, "enum": ("kubeletcertificate", "token")},
}
SET_BY_VARIABLE = {
    "nodepool-name": "yurthub_pool",
    "server-addr": "yurthub_api_servers",
    "namespace": "yurthub_namespace",
    "enable-dummy-if": "yurthub_dummy_interface",
    "bootstrap-mode": "yurthub_bootstrap_mode",
    "bootstrap-file": "yurthub_token",
    "join-token": "yurthub_token",
}
FIXED = (
    *("node-name", "working-mode", "root-dir", "disk-cache-path", "hub-cert-organizations"),
    *("bind-address", "bind-proxy-address", "serve-port", "proxy-port", "version", "help"),
)


@dataclass(frozen=True)
class Settings:
    state: str = "present"
    pool: str = ""
    mode: str = "auto"
    version: str = ""
    checksums: Mapping[str, str] = field(default_factory=dict)
    source: str = RELEASES
    fetch_on: str = "controller"
    cache_dir: str = "~/.cache/nodesmith/archives"
    bootstrap_mode: str = "kubeletcertificate"
    token: str = field(default="", repr=False)
    api_servers: tuple[str, ...] = ()
    namespace: str = "kube-system"
    dummy_interface: bool = True
    pod_ranges: tuple[str, ...] = ()
    extra_args: tuple[str, ...] = ()
    prepare_cluster: bool = False
    approve_certificates: bool = False
    allow_control_plane: bool = False
    adopt: bool = False
    timeout: int = 180
    delegate_timeout: int = 900

    def release(self, machine_type: str) -> tuple[str, str]:
        """Where the file for this architecture is, and its checksum."""
        architecture = ARCHITECTURES.get(machine_type, machine_type)
        name = f"yurthub-{self.version}-linux-{architecture}.tar.gz"
        source = self.source.replace("{version}", self.version).replace("{arch}", architecture).replace("{file}", name)
        last = (urlsplit(source).path if "://" in source else source).rpartition("/")[2]
        if last in self.checksums or last.endswith(".tar.gz"):
            name = last
        elif "{file}" not in self.source:
            source = f"{source.rstrip('/')}/{name}"
        if name not in self.checksums:
            raise Failure(
                f"yurthub_checksums has no checksum for {name}; it has {listing(self.checksums) or 'none'}. "
                "Add it, from the release's sha256sums.txt."
            )
        return source, self.checksums[name]


def parse(given: Mapping[str, Any]) -> Settings:
    given = answered(given)
    if "token" in given and not re.fullmatch(r"[a-z0-9]{6}\.[a-z0-9]{16}", str(given["token"])):
        raise Failure("yurthub_token is no bootstrap token. Give what `kubeadm token create` prints.")
    values = {name: coerce(given[name], schema, f"yurthub_{name}") for name, schema in SCHEMA.items() if name in given}
    values.update({name: tuple(map(str.strip, items)) for name, items in values.items() if isinstance(items, list)})
    if values.get("version"):
        values["version"] = _version(values["version"])
    values["api_servers"] = tuple(
        _server(server.strip()) for servers in values.get("api_servers", ()) for server in servers.split(",")
    )
    settings = Settings(checksums=checksum_table(given.get("checksums") or {}, "yurthub_checksums"), **values)
    if settings.pool and (len(settings.pool) > 63 or not re.fullmatch(DNS_SUBDOMAIN, settings.pool)):
        raise Failure(
            f"yurthub_pool: {settings.pool!r} cannot name a NodePool. Use at most 63 lower-case letters, digits, "
            "'-' or '.', with a letter or digit at each end."
        )
    for argument in settings.extra_args:
        _check_argument(argument)
    try:
        for pods in settings.pod_ranges:
            ipaddress.ip_network(pods)
        for address in filter(None, (flag(settings.extra_args, name) for name in ("dummy-if-ip", "node-ip"))):
            ipaddress.ip_address(address)
    except ValueError as error:
        raise Failure(f"yurthub_pod_ranges or yurthub_extra_args has a wrong address: {error}. Correct it.") from None
    return settings


def _version(given: str) -> str:
    match = re.fullmatch(r"v?(([0-9]{1,4})\.([0-9]{1,4})\.[0-9]{1,4}(-[0-9A-Za-z.]{1,30})?)", given)
    if not match:
        raise Failure(f"yurthub_version: {given!r} is not a version. Give all three numbers, such as v1.7.0.")
    if (int(match[2]), int(match[3])) < OLDEST:
        raise Failure(f"yurthub_version: {given} is too old. Use v1.7.0 or later.")
    return f"v{match[1]}"


def _server(given: str) -> str:
    if not re.fullmatch(r"https://([-\w.]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?/?", given):
        raise Failure(f"yurthub_api_servers: {given!r} is not like https://api.example.com:6443 or https://[::1]:6443.")
    return given.rstrip("/")


def _check_argument(argument: str) -> None:
    """Only the flag's name is ever shown: its value may be a token."""
    name = re.split(r"[=\s]", argument)[0].lstrip("-")
    if name in SET_BY_VARIABLE:
        raise Failure(f"yurthub_extra_args may not have --{name}. Use {SET_BY_VARIABLE[name]}.")
    if name in FIXED:
        raise Failure(f"yurthub_extra_args may not have --{name}: the role depends on its value. Remove it.")
    if not (re.match(r"--[a-z][-a-z]*=", argument) and argument.isprintable()) or " --" in argument:
        raise Failure(f"yurthub_extra_args: write --{name} as --name=value, on one line, and one flag to an item.")
