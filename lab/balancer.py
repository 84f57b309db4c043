"""The one address of several API servers, as kubeadm's controlPlaneEndpoint needs it."""

from __future__ import annotations

import select
import socket
import socketserver
import threading
from contextlib import suppress

from .layout import API_PORT, GATEWAY


def balance(addresses: list[str]) -> None:
    """From now on, pass each connection to the first of them that takes it."""

    class Forwarder(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            for address in addresses:
                try:
                    server = socket.create_connection((address, API_PORT), timeout=1)
                except OSError:
                    continue
                with server, suppress(OSError):
                    server.settimeout(None)
                    other = {server: self.request, self.request: server}
                    while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                        other[source].sendall(data)
                return

    listener = socketserver.ThreadingTCPServer((GATEWAY, API_PORT), Forwarder)
    listener.daemon_threads = True
    threading.Thread(target=listener.serve_forever, daemon=True).start()
