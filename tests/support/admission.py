"""An admission webhook on the loopback address that denies whatever it is asked about."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from plugins.module_utils.api.resources import Resource
from plugins.module_utils.errors import Failure

WEBHOOKS = Resource(
    "admissionregistration.k8s.io", "v1", "validatingwebhookconfigurations", "ValidatingWebhookConfiguration"
)
NAME = "deny.example.com"


@contextmanager
def denying(server, client, resource, code, dry_run, labels=None):
    """Deny each creation of `resource` with this code; with None, the webhook itself is broken.

    `dry_run` tries such a creation, which shows when the API server has taken note. With `labels`, the updates
    of the objects that have them are denied instead.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = {"code": code, "message": "this cannot go yet"}
            review["response"] = {"uid": review.pop("request")["uid"], "allowed": False, "status": status}
            self.send_response(200 if code else 503)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(review).encode())

        def log_message(self, *_details):
            pass

    def is_active():
        try:
            dry_run()
        except Failure as failure:
            return NAME in str(failure)
        return False

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(server.folder / "apiserver.crt", server.folder / "apiserver.key")
    with HTTPServer(("127.0.0.1", 0), Handler) as webhook:
        webhook.socket = tls.wrap_socket(webhook.socket, server_side=True)
        threading.Thread(target=webhook.serve_forever, daemon=True).start()
        authority = base64.b64encode(server.ca_cert.read_bytes()).decode()
        verb = "UPDATE" if labels else "CREATE"
        entry = {
            "name": NAME,
            "clientConfig": {"url": f"https://127.0.0.1:{webhook.server_port}", "caBundle": authority},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": [verb], "resources": [resource]}],
            "objectSelector": {"matchLabels": labels},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        client.create(WEBHOOKS, {"metadata": {"name": NAME}, "webhooks": [entry]})
        client.patience = 0
        try:
            assert client.wait_for(is_active, 30)
            yield
        finally:
            client.delete(WEBHOOKS, NAME)
            assert client.wait_for(lambda: not is_active(), 30)
            webhook.shutdown()
