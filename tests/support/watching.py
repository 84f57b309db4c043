"""Watch a cluster from outside a rollout."""

import json
import subprocess
import threading
import time
from collections import Counter

from lab.cache import kubernetes_programs
from plugins.module_utils.api.resources import NODES, labels_of, name_of
from plugins.module_utils.cluster import journal, lock
from plugins.module_utils.cluster.nodes import ZONE_LABEL, is_cordoned


def eventually(check, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"not within {seconds} s"
        time.sleep(0.1)
    return result


def phase_of(node):
    record = journal.readable(node)
    return record.phase if record else None


def assert_nothing_left_over(client, cordoned=()):
    nodes = client.list(NODES)
    assert [name_of(node) for node in nodes if is_cordoned(node)] == list(cordoned)
    assert [name_of(node) for node in nodes if phase_of(node) not in (None, *journal.CLOSED)] == []
    assert not lock.holder_of(lock.read(client))


class NodeWatcher:
    """Sees every version of every Node, by a watch, and keeps the most that were cordoned or in a change at once."""

    def __init__(self, kubeconfig):
        self._command = [
            kubernetes_programs() / "kubectl",
            "--kubeconfig",
            kubeconfig,
            "get",
            "--raw",
            "/api/v1/nodes?watch=1",
        ]
        self._busy = {}
        self._ended = False
        self.most = self.most_in_a_zone = 0
        self.ever_cordoned = []

    def __enter__(self):
        self._start()
        self._thread = threading.Thread(target=self._follow)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._ended = True
        while self._thread.is_alive():
            self._process.kill()
            self._thread.join(0.1)

    def _start(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)

    def _follow(self):
        while True:
            with self._process:
                for line in self._process.stdout:
                    if line.endswith(b"\n") and (event := json.loads(line))["type"] != "ERROR":
                        self._see(event["object"])
                        if event["type"] == "DELETED":
                            self._busy.pop(name_of(event["object"]), None)
            if self._ended:
                return
            time.sleep(0.2)  # the API server restarts
            self._start()

    def _see(self, node):
        name = name_of(node)
        self._busy.pop(name, None)
        if is_cordoned(node) or phase_of(node) in (*journal.IN_PROGRESS, journal.FAILED):
            self._busy[name] = labels_of(node).get(ZONE_LABEL)
        if is_cordoned(node) and name not in self.ever_cordoned:
            self.ever_cordoned.append(name)
        self.most = max(self.most, len(self._busy))
        self.most_in_a_zone = max([self.most_in_a_zone, *Counter(filter(None, self._busy.values())).values()])
