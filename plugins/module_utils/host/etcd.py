"""Ask etcd itself about its members. A Ready Node proves nothing of them, and a member need not be a Node."""

from __future__ import annotations

import socket
import ssl
from contextlib import suppress
from urllib.parse import urlsplit

from ..schema import Json
from . import grpc
from .grpc import fields, message, text
from .machine import Machine

LOCAL = "https://127.0.0.1:2379"
SECONDS = 5
# The folder, and in it the authority, a client's certificate and its key.
CREDENTIALS = (
    ("/etc/kubernetes/pki/etcd", "ca.crt", "healthcheck-client.crt", "healthcheck-client.key"),
    ("/var/lib/rancher/k3s/server/tls/etcd", "server-ca.crt", "client.crt", "client.key"),
    ("/var/lib/rancher/rke2/server/tls/etcd", "server-ca.crt", "server-client.crt", "server-client.key"),
    ("/etc/ssl/etcd/ssl", "ca.pem", "admin-{host}.pem", "admin-{host}-key.pem"),  # kubespray
)


def look(machine: Machine, local: str = LOCAL) -> Json:
    """`voters` has the trouble of each, and `own` names this host's. Empty if no member answers here."""
    try:
        if not (tls := _credential(machine)):
            socket.create_connection(_address(local), SECONDS).close()
            return {"unknown": "a member runs there, but its client certificate is in none of the usual places"}
        listed = fields(_call(local, tls, "Cluster/MemberList"))
    except ConnectionRefusedError:
        return {}
    except (OSError, grpc.Refused) as error:
        return {"unknown": f"its member does not answer ({error})"}
    voters = [member for member in map(fields, listed[2]) if member[5] != [b"\x01"]]
    names = {member[1][0]: text(member, 2) or text(member, 3) for member in voters}
    return {
        "own": names.get(fields(listed[1][0])[2][0], ""),
        "voters": {names[member[1][0]]: _trouble([url.decode() for url in member[4]], tls) for member in voters},
    }


def _credential(machine: Machine) -> ssl.SSLContext | None:
    for folder, *names in CREDENTIALS:
        for host in (socket.gethostname(), socket.gethostname().partition(".")[0]):
            authority, certificate, key = (machine.path(f"{folder}/{name.format(host=host)}") for name in names)
            with suppress(FileNotFoundError):
                tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                tls.load_verify_locations(authority)
                tls.load_cert_chain(certificate, key)
                tls.set_alpn_protocols(["h2"])
                return tls
    return None


def _trouble(urls: list[str], tls: ssl.SSLContext) -> str:
    """As etcdctl judges it: by a read that goes through the leader."""
    said = "it has never started"
    for url in urls:
        try:
            _call(url, tls, "KV/Range", message((1, "health")))
        except (OSError, grpc.Refused) as error:
            said = str(error)
            if "permission denied" not in said:
                continue
        return ""
    return said


def _call(url: str, tls: ssl.SSLContext, method: str, request: bytes = b"") -> bytes:
    address = _address(url)
    with tls.wrap_socket(socket.create_connection(address, SECONDS), server_hostname=address[0]) as connection:
        return grpc.call_over(connection, f"etcdserverpb.{method}", request)


def _address(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or 2379
