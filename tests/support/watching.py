"""Watch a cluster from outside a rollout."""

import json
import subprocess
import threading
import time
from collections import Counter

from lab.cache import kubernetes_programs
from plugins.module_utils.api.resources import NODES, labels_of, name_of
from plugins.module_utils.cluster import journal, lock, marks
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
    assert [name_of(node) for node in nodes if marks.is_marked(node)] == []
    assert not lock.holder_of(lock.read(client))


class Watcher:
    """Sees every version of the objects at a path. A subclass says what it makes of them."""

    def __init__(self, kubeconfig, path):
        self._command = [kubernetes_programs() / "kubectl", "--kubeconfig", kubeconfig, "get", "--raw", path]
        self._ended = False
        self.objects = {}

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
                        self.objects[name_of(event["object"])] = event["object"]
                        self.see(event["object"])
                        if event["type"] == "DELETED":
                            del self.objects[name_of(event["object"])]
            if self._ended:
                return
            time.sleep(0.2)  # the API server restarts
            self._start()


class NodeWatcher(Watcher):
    """Keeps the most nodes that were cordoned or in a change at once."""

    def __init__(self, kubeconfig):
        super().__init__(kubeconfig, "/api/v1/nodes?watch=1&resourceVersion=0")
        self.most = self.most_in_a_zone = 0
        self.ever_cordoned = []

    def is_away(self, node):
        return is_cordoned(node) or phase_of(node) in (*journal.IN_PROGRESS, journal.FAILED)

    def see(self, node):
        if is_cordoned(node) and name_of(node) not in self.ever_cordoned:
            self.ever_cordoned.append(name_of(node))
        zones = [labels_of(one).get(ZONE_LABEL) for one in self.objects.values() if self.is_away(one)]
        self.most = max(self.most, len(zones))
        self.most_in_a_zone = max([self.most_in_a_zone, *Counter(filter(None, zones)).values()])


class FlowWatcher(NodeWatcher):
    """For nodes that flow. One that has passed and serves again takes no room in its soak and its commit."""

    def is_away(self, node):
        if phase_of(node) in (journal.SOAK, journal.COMMIT):
            return is_cordoned(node)
        return super().is_away(node)
