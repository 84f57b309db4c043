"""A stand-in for Akri's agent with its debug-echo handler. test_akri.py holds it to what the real one does.

It registers with a kubelet once, never frees a slot, and overlooks a slot whose key has been removed.
"""

import base64
import hashlib
import json
import os
import signal
import ssl
import sys
import time
from pathlib import Path
from urllib.request import Request, urlopen

from plugin_for_device_tests import serve

NODE = os.environ["AGENT_NODE_NAME"]
ACCESS = json.loads(Path(os.environ["KUBECONFIG"]).read_text())
CLUSTER, TOKEN = ACCESS["clusters"][0]["cluster"], ACCESS["users"][0]["user"]["token"]
TRUST = ssl.create_default_context(cadata=base64.b64decode(CLUSTER["certificate-authority-data"]).decode())
AVAILABILITY = Path("/tmp/debug-echo-availability.txt")


def send(path, method="GET", body=None):
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/apply-patch+yaml"}
    url = f"{CLUSTER['server']}/apis/akri.sh/v0/namespaces/default/{path}"
    with urlopen(Request(url, body and json.dumps(body).encode(), headers, method=method), context=TRUST) as answer:
        return json.load(answer)


def apply(name, manager, metadata=None, **body):
    body = {"apiVersion": "akri.sh/v0", "kind": "Instance", "metadata": {"name": name, **(metadata or {})}, **body}
    send(f"instances/{name}?fieldManager={manager}", "PATCH", body)


class Plugin:
    def __init__(self, name, spec):
        self.name, self.holders = name, [""] * spec["capacity"]
        self.notice(spec)
        self.server = serve(f"akri.sh/{name}", lambda: [it in ("", NODE) for it in self.holders], self.claim)
        apply(name, f"{NODE}-fin", {"finalizers": [NODE]})

    def notice(self, spec):
        for slot, holder in spec.get("deviceUsage", {}).items():
            self.holders[int(slot.rpartition("-")[2])] = holder

    def claim(self, index):
        self.holders[index] = NODE
        own = {f"{self.name}-{at}": NODE for at, holder in enumerate(self.holders) if holder == NODE}
        apply(self.name, f"dp-{NODE}", spec={"deviceUsage": own})


def discover():
    if AVAILABILITY.exists() and "OFFLINE" in AVAILABILITY.read_text():
        return
    for configuration in send("configurations")["items"]:
        name, spec = configuration["metadata"]["name"], configuration["spec"]
        for description in json.loads(spec["discoveryHandler"]["discoveryDetails"])["descriptions"]:
            digest = hashlib.blake2b(description.encode(), digest_size=3).hexdigest()
            own = {"configurationName": name, "cdiName": f"akri.sh/{name}={digest}", "capacity": spec["capacity"]}
            yield f"{name}-{digest}", {**own, "shared": True}


def reconcile(plugins):
    found = dict(discover())
    instances = {one["metadata"]["name"]: one for one in send("instances")["items"]}
    for name in {*found, *instances}:
        spec = instances.get(name, {}).get("spec", {})
        listed = NODE in spec.get("nodes", ()) and "deletionTimestamp" not in instances[name]["metadata"]
        if not listed and name in plugins:
            plugins.pop(name).server.stop(0)
            if spec:
                apply(name, f"{NODE}-fin")
        if name in found and not listed:
            apply(name, NODE, spec={**found[name], "nodes": [NODE]})
        elif name in found:
            plugins[name] = plugins.get(name) or Plugin(name, spec)
            plugins[name].notice(spec)
        elif listed and len(spec["nodes"]) == 1:
            send(f"instances/{name}", "DELETE")
        elif listed:
            apply(name, NODE, spec={**spec, "nodes": [], "deviceUsage": {}})


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    running = {}
    while True:
        reconcile(running)
        time.sleep(0.3)
