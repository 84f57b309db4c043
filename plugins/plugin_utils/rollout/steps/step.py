"""What each step of the engine is given, and what it hands to the hosts."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from ....module_utils.api.client import Client
from ....module_utils.api.resources import NODES
from ....module_utils.cluster.checks import View
from ....module_utils.cluster.fleet import NodeState
from ....module_utils.cluster.nodes import slim
from ....module_utils.schema import Json
from ..output import events
from ..plan.limits import Room
from ..plan.run import Happened, HostFailure, NodeRecord, Run

LEFT_THE_PLAY = "Ansible lost the host: it became unreachable, or a task ended the play for it."


@dataclass
class Step:
    run: Run
    client: Client
    hosts: Collection[str]  # those of the batch that are still in the play
    failures: Mapping[str, HostFailure]  # by host, since the last step
    variable: Callable[[str, str], Any]  # a host's variable, or None
    show: Callable[[str], None]
    diff: bool = False
    assignments: dict[str, Json] = field(default_factory=dict)  # by host: what it does until the next step
    inspected: dict[str, Json] = field(default_factory=dict)  # by component: its rollout_inspected

    def fleet(self) -> dict[str, NodeState]:
        key = self.run.settings.topology_key
        return {node.name: node for node in self.client.list(NODES, keep=lambda item: NodeState.of(slim(item), key))}

    def view(self) -> View:
        fleet = self.fleet()
        return View(self.client, fleet, fleet)

    def room(self, view: View) -> Room:
        domains = [*self.run.domains, *(domain for check in self.run.checks for domain in check.limits(view))]
        return Room(view.fleet, self.run.settings, domains, self.run.offline)

    def say(self, text: str, kind: Happened = Happened.SAID) -> None:
        self.run.tell(kind, text)
        self.publish()

    def publish(self) -> None:
        events.publish(self.run, self.client, self.show)

    def failure_of(self, node: NodeRecord) -> HostFailure | None:
        lost = None if node.host in self.hosts else HostFailure(LEFT_THE_PLAY, unreachable=True)
        return self.failures.get(node.host) or lost

    def assign(self, nodes: Iterable[NodeRecord], task_file: str) -> None:
        """Have each host run this file of its node's components."""
        for node in nodes:
            entries = {
                entry.name: {
                    **asdict(entry),
                    "change": node.journal.change,
                    **self.run.wanted[entry.name].of(node.name),
                }
                for entry in node.begun
                if task_file in self.run.components[entry.name].files
            }
            if entries:
                self.assignments[node.host] = {"components": entries}
