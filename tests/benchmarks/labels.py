"""node_label, beside kubernetes.core.k8s and kubectl."""

import itertools

from lab.cache import kubernetes_programs
from plugins.module_utils.api.resources import NODES
from tests.benchmarks.fleet import FIFTH_LABEL
from tests.benchmarks.measuring import Row, in_turns, seconds, timed

LABEL, FIFTH = "example.com/mark", f"{FIFTH_LABEL}=4"


def rows(bench):
    marks = (f"mark-{number}" for number in itertools.count())

    def labelling(size, count, command):
        """Each run gives the label a new value."""

        def run():
            mark = next(marks)
            sample = timed(bench.project(size), *command(mark))
            assert len(bench.client(size).list(NODES, label_selector=f"{LABEL}={mark}")) == count
            return sample

        return run

    def playbook(name, *arguments):
        return lambda mark: ["ansible-playbook", name, *arguments, "-e", f"mark={mark}"]

    def kubectl(mark):
        cache = f"--cache-dir={bench.folder / 'kubectl-cache'}"
        label = ["label", "nodes", "--selector", FIFTH, "--overwrite", f"{LABEL}={mark}"]
        return [kubernetes_programs() / "kubectl", cache, *label]

    each = in_turns(
        bench.runs, labelling(50, 50, playbook("label_each.yml")), labelling(50, 50, playbook("peer_label_each.yml"))
    )
    at_once = in_turns(
        bench.runs,
        labelling(5000, 1000, playbook("label_selected.yml", "-i", "localhost,", "-e", f"selector={FIFTH}")),
        labelling(5000, 1000, kubectl),
    )
    return [
        Row("Label 50 nodes, a task per host", "kubernetes.core.k8s", *map(seconds, each), faster=6),
        Row("Label 1,000 nodes, one task", "kubectl label -l", *map(seconds, at_once), faster=1),
    ]
