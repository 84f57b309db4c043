"""Servers that stand between the client and the real API server, to count requests or to disturb them."""

import http.server
import select
import socket
import threading
from contextlib import contextmanager

from plugins.module_utils.api.connection import Connection
from plugins.module_utils.api.session import Session


@contextmanager
def _serving(handler):
    handler.log_message = lambda *_: None
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as listener:
        listener.url, listener.seen, listener.faults = f"http://127.0.0.1:{listener.server_port}", [], []
        listener.answers = {}
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        yield listener
        listener.shutdown()


def relay(server):
    """Passes requests on as the administrator. Each entry of `.faults` takes the place of one answer:
    a status code, "drop" (the request is carried out, the answer is lost), "hang", or None for no fault.
    `.answers` has the code and body for each path that begins so."""
    upstream = Session(Connection(kubeconfig=str(server.kubeconfig)))

    class Handler(http.server.BaseHTTPRequestHandler):
        def pass_on(self):
            self.server.seen.append(f"{self.command} {self.path}")
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
            fault = self.server.faults.pop(0) if self.server.faults else None
            for path, (code, content) in self.server.answers.items():
                if self.path.startswith(path):
                    self.send_response(code)
                    self.end_headers()
                    self.wfile.write(content.encode())
                    return
            if fault == "hang":
                self.rfile.read()
                return
            if isinstance(fault, int):
                self.send_error(fault)
                return
            answer = upstream.send(self.command, self.path, body, self.headers["Content-Type"], 30)
            if fault != "drop":
                self.send_response(answer.status)
                self.end_headers()
                self.wfile.write(answer.data)

        do_GET = do_POST = do_PATCH = do_DELETE = pass_on

    return _serving(Handler)


def tunnel_proxy():
    """An HTTP proxy. `.seen` has each target with the proxy credential that came with it."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_CONNECT(self):
            self.server.seen.append((self.path, self.headers["Proxy-Authorization"]))
            with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as target:
                self.send_response(200)
                self.end_headers()
                other = {target: self.connection, self.connection: target}
                while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[source].sendall(data)

    return _serving(Handler)
