"""Everything that one run knows. Each step loads it and saves it; the report is made from it."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

from ....module_utils.cluster import journal
from ....module_utils.cluster.lock import Lock
from ....module_utils.cluster.supplies import Supply
from .contract import Component, Domain, Wanted
from .settings import Settings
from .work import DEFERRED, Pass, Work

PENDING, IN_PROGRESS, CHANGED, ROLLED_BACK = "pending", "in_progress", "changed", "rolled_back"
FAILED, STRANDED = "failed", "stranded"  # before the host was touched, and after


@dataclass(eq=False)
class NodeRecord:
    name: str
    host: str
    outcome: str = PENDING
    reason: str = ""
    public_reason: str = ""  # for the journal and Events, which anyone who reads nodes can see
    failed: bool = False
    work: Work | None = None
    batch: int | None = None
    change: str = ""  # the one that its journal names
    phase: str = ""  # as last written to the journal by this run
    found_in: str = ""  # the journal's phase when the gate admitted the node
    to_undo: tuple[str, ...] | None = None  # components, once a rollback is due
    supplies: tuple[str, ...] = ()  # those that it had before its change
    cordoned_since: float | None = None
    cordoned_seconds: float = 0
    timeline: list[tuple[float, str]] = field(default_factory=list)
    moved: str = ""  # these two say how an earlier snapshot of the inventory is wrong about the node
    relabelled: str = ""

    @property
    def entries(self) -> tuple[journal.Entry, ...]:
        return self.work.entries if self.work else ()

    @property
    def drains(self) -> bool:
        return bool(self.work and self.work.drain)

    @property
    def start(self) -> str:
        """The phase with which its work begins, if it has any."""
        return self.work.start if self.work else ""

    def note(self, event: str) -> None:
        self.timeline.append((time.time(), event))

    def note_cordon(self, ours: bool) -> None:
        if ours and self.cordoned_since is None:
            self.cordoned_since = time.time()
        elif not ours and self.cordoned_since is not None:
            self.cordoned_seconds += time.time() - self.cordoned_since
            self.cordoned_since = None

    def pass_over(self, passed: Pass) -> None:
        self.outcome, self.reason = passed.outcome, passed.reason

    def fail(self, reason: str, public: str = "") -> None:
        self.reason = f"{self.reason} Then: {reason}" if self.failed else reason
        self.public_reason = " Then: ".join(filter(None, [self.public_reason, public or reason]))
        self.failed = True
        if self.outcome != IN_PROGRESS:
            self.outcome = FAILED


@dataclass(frozen=True)
class HostFailure:
    message: str
    component: str = ""
    unreachable: bool = False
    public: str = ""  # the message without what a task printed


@dataclass
class Run:
    id: str
    lock: Lock
    settings: Settings
    components: dict[str, Component]
    nodes: dict[str, NodeRecord]  # by Node name
    all_hosts: list[str]  # those that rollout_hosts matches, whatever --limit says
    cluster: str
    check_mode: bool = False
    started: float = field(default_factory=time.time)
    ended: float | None = None
    locked: bool = False
    wanted: dict[str, Wanted] = field(default_factory=dict)
    domains: list[Domain] = field(default_factory=list)
    supplies: dict[str, Supply] | None = field(default_factory=dict)  # all seen so far; None: no supplier is in use
    offline: frozenset[str] = frozenset()
    digest: str = ""
    change: str = ""
    taken_back: str = ""  # the change that recover's rollback_all undoes
    done_earlier: list[str] = field(default_factory=list)  # nodes that finished this change in an earlier run
    batches: list[list[str]] = field(default_factory=list)
    batches_begun: int = 0
    waited_out: frozenset[str] = frozenset()  # unavailable nodes that a gate has waited for in vain
    rolling_back: bool = False
    stopped: str = ""
    stop_request: str | None = None
    errors: list[str] = field(default_factory=list)  # failures of the run as a whole
    warnings: list[str] = field(default_factory=list)

    @property
    def in_use(self) -> list[Component]:
        return [one for name, one in self.components.items() if not self.wanted.get(name, Wanted()).skip]

    @property
    def own_role(self) -> Component | None:
        return next((one for one in self.components.values() if one.is_rollout_role), None)

    @property
    def failed_nodes(self) -> list[NodeRecord]:
        return [node for node in self.nodes.values() if node.failed]

    @property
    def over_budget(self) -> bool:
        return len(self.failed_nodes) > self.settings.max_failures

    @property
    def must_roll_back(self) -> bool:
        """Whether rollback_all applies. A node that failed before it was touched says nothing against the change."""
        tried = any(node.phase not in ("", journal.DRAIN, journal.DRAIN_FAILED) for node in self.failed_nodes)
        return self.settings.on_failure == "rollback_all" and self.over_budget and tried and not self.settings.undoing

    @property
    def with_change(self) -> list[NodeRecord]:
        earlier = set(self.done_earlier)
        return [node for node in self.nodes.values() if node.outcome == CHANGED or node.name in earlier]

    @property
    def may_start(self) -> bool:
        return not (self.check_mode or self.over_budget or self.stop_request is not None)

    @property
    def halted(self) -> bool:
        """rollback_all is the answer to a stop, so only the limits hold it back."""
        return bool(self.stopped) and not self.rolling_back

    @property
    def failed(self) -> bool:
        return bool(self.errors or self.failed_nodes)

    @property
    def complete(self) -> bool:
        left = self.having(PENDING, IN_PROGRESS, DEFERRED, STRANDED)
        return not (self.failed or left or (self.having(ROLLED_BACK) and not self.settings.undoing))

    def having(self, *outcomes: str) -> list[NodeRecord]:
        return [node for node in self.nodes.values() if node.outcome in outcomes]

    def end(self, error: str = "") -> None:
        self.ended = time.time()
        self.errors += [error] * bool(error)
        for node in self.having(IN_PROGRESS):
            node.fail(f"The run ended in the phase {node.phase or 'gate'}.")
            node.outcome = STRANDED
        if not self.check_mode:
            self.defer_pending()

    def defer_pending(self) -> None:
        for node in self.having(PENDING):
            self.defer(node, self.stopped or "the run ended early")

    def defer(self, node: NodeRecord, why: str) -> None:
        node.pass_over(Pass(CHANGED, f"not rolled back: {why}") if self.rolling_back else Pass(DEFERRED, why))
