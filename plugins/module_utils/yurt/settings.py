"""The role's variables, checked and typed."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any
from urllib.parse import urlsplit

from ..api.labels import DNS_SUBDOMAIN
from ..errors import Failure, listing
from ..host.downloads import ARCHITECTURES, checksum_table
from ..host.systemd import flag
from ..schema import FLAG, NUMBER, TEXT, coerce, list_of, one_of, read_fields, text

RELEASES = "https://github.com/openyurtio/openyurt/releases/download/{version}/{file}"
OLDEST = (1, 7)  # the first release with a yurthub archive, and with today's flags

SECONDS = {**NUMBER, "minimum": 1}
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
    state: Annotated[str, one_of("present", "absent")] = "present"
    pool: Annotated[str, TEXT] = ""
    mode: Annotated[str, one_of("auto", "host", "delegate")] = "auto"
    version: Annotated[str, _version] = ""
    checksums: Annotated[Mapping[str, str], checksum_table] = field(default_factory=dict)
    source: Annotated[str, TEXT] = RELEASES
    fetch_on: Annotated[str, one_of("controller", "host")] = "controller"
    cache_dir: Annotated[str, TEXT] = "~/.cache/nodesmith/archives"
    bootstrap_mode: Annotated[str, one_of("kubeletcertificate", "token")] = "kubeletcertificate"
    token: Annotated[str, _token] = field(default="", repr=False)
    api_servers: Annotated[tuple[str, ...], _servers] = ()
    namespace: Annotated[str, {**TEXT, "pattern": r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\Z"}] = "kube-system"
    dummy_interface: Annotated[bool, FLAG] = True
    pod_ranges: Annotated[tuple[str, ...], _texts] = ()
    extra_args: Annotated[tuple[str, ...], _texts] = ()
    prepare_cluster: Annotated[bool, FLAG] = False
    approve_certificates: Annotated[bool, FLAG] = False
    allow_control_plane: Annotated[bool, FLAG] = False
    adopt: Annotated[bool, FLAG] = False
    timeout: Annotated[int, SECONDS] = 180
    delegate_timeout: Annotated[int, SECONDS] = 900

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
    settings = read_fields(Settings, {**given, "checksums": given.get("checksums") or {}}, "yurthub_")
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
        for address in filter(None, (flag(settings.extra_args, name) for name in ("--dummy-if-ip", "--node-ip"))):
            ipaddress.ip_address(address)
    except ValueError as error:
        raise Failure(f"yurthub_pod_ranges or yurthub_extra_args has a wrong address: {error}. Correct it.") from None
    return settings


def _texts(given: Any, where: str) -> tuple[str, ...]:
    return tuple(map(str.strip, coerce(given, list_of(TEXT), where)))


def _token(given: Any, where: str) -> str:
    if not re.fullmatch(r"[a-z0-9]{6}\.[a-z0-9]{16}", str(given)):
        raise Failure(f"{where} is no bootstrap token. Give what `kubeadm token create` prints.")
    return given


def _version(given: Any, where: str) -> str:
    match = re.fullmatch(r"v?(([0-9]{1,4})\.([0-9]{1,4})\.[0-9]{1,4}(-[0-9A-Za-z.]{1,30})?)", text(given, where))
    if not match:
        raise Failure(f"yurthub_version: {given!r} is not a version. Give all three numbers, such as v1.7.0.")
    if (int(match[2]), int(match[3])) < OLDEST:
        raise Failure(f"yurthub_version: {given} is too old. Use v1.7.0 or later.")
    return f"v{match[1]}"


def _servers(given: Any, where: str) -> tuple[str, ...]:
    servers = [server.strip() for item in _texts(given, where) for server in item.split(",")]
    for server in servers:
        if not re.fullmatch(r"https://([-\w.]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?/?", server):
            raise Failure(f"{where}: {server!r} is not like https://api.example.com:6443 or https://[::1]:6443.")
    return tuple(server.rstrip("/") for server in servers)


def _check_argument(argument: str) -> None:
    """Only the flag's name is ever shown: its value may be a token."""
    name = re.split(r"[=\s]", argument)[0].lstrip("-")
    if name in SET_BY_VARIABLE:
        raise Failure(f"yurthub_extra_args may not have --{name}. Use {SET_BY_VARIABLE[name]}.")
    if name in FIXED:
        raise Failure(f"yurthub_extra_args may not have --{name}: the role depends on its value. Remove it.")
    if not (re.match(r"--[a-z][-a-z]*=", argument) and argument.isprintable()) or " --" in argument:
        raise Failure(f"yurthub_extra_args: write --{name} as --name=value, on one line, and one flag to an item.")
