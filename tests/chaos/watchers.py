"""The witnesses. What a power cut takes from a node that is in service is not the rollout's doing."""

from plugins.module_utils.api.resources import name_of
from plugins.module_utils.cluster import journal
from plugins.module_utils.cluster.nodes import is_ready
from tests.support.watching import FlowWatcher, Watcher, phase_of


class Nodes(FlowWatcher):
    """It counts NotReady nodes too, and each time that a node enters another phase."""

    def __init__(self, kubeconfig):
        super().__init__(kubeconfig)
        self.excused, self.phases, self.moves = set(), {}, 0
        self.starts_beside_a_soak = 0

    def is_busy(self, node):
        return phase_of(node) in journal.IN_PROGRESS or self.is_away(node)

    def is_away(self, node):
        if not (is_ready(node) or name_of(node) in self.excused):
            return True
        return super().is_away(node)

    def see(self, node):
        super().see(node)
        if phase_of(node) == journal.DRAIN != self.phases.get(name_of(node)):
            self.starts_beside_a_soak += journal.SOAK in self.phases.values()
        self.moves += self.phases.get(name_of(node)) != phase_of(node)
        self.phases[name_of(node)] = phase_of(node)


class Web(Watcher):
    def __init__(self, kubeconfig):
        super().__init__(
            kubeconfig, "/api/v1/namespaces/default/pods?watch=1&resourceVersion=0&labelSelector=app%3Dweb"
        )
        self.excused, self.fewest = set(), None

    def living(self):
        return [pod for pod in list(self.objects.values()) if "deletionTimestamp" not in pod["metadata"]]

    def serving(self):
        return sum(is_ready(pod) or name_of(pod) in self.excused for pod in self.living())

    def see(self, pod):
        if self.fewest is not None:
            self.fewest = min(self.fewest, self.serving())
