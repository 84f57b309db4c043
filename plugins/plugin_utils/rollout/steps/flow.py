"""The queue of a batch whose nodes flow. Each node waits in its own thread, and one at a time looks for them all."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ....module_utils.cluster.fleet import NodeState
from ....module_utils.cluster.journal import COMMIT, SOAK
from ....module_utils.errors import Failure
from ....module_utils.waiting import QUIET_SECONDS, REMIND_SECONDS
from ..plan.flow import CANARY_BATCHES, most_unproven
from ..plan.run import IN_PROGRESS, PENDING, NodeRecord, Run

if TYPE_CHECKING:
    from .step import Step

LOOK_SECONDS = 2  # between two looks while nothing happens to the batch's own nodes
PUBLISH_SECONDS = 30


class Flow:
    def __init__(self, run: Run, batch: Sequence[NodeRecord], let_in: Callable[[Step], None]) -> None:
        """`let_in` is the gate. It starts those of its step's nodes that fit."""
        self.batch = batch
        self.opener: NodeRecord | None = None  # the first node that has started
        self._run = run
        self._let_in = let_in
        batches_before = run.batches_begun - run.batches_of_pending_rollback
        self._limits_unproven = not run.has_own_serial and batches_before >= CANARY_BATCHES

        self._to_start: list[Step] = []
        self._to_roll_back: list[NodeRecord] = []  # they have failed in their soak, and wait for room
        self._out_again: set[NodeRecord] = set()  # they have got that room
        self._to_drain: list[NodeRecord] = []  # their change has turned out to need a drain
        self._draining_late: set[NodeRecord] = set()
        self._lost: set[NodeRecord] = set()
        self._condition = threading.Condition()
        self._is_looking = False
        self._next_look = 0.0
        self._has_news = False
        self._next_reminder: float | None = None  # while a check keeps further nodes from starting
        self._next_publish = time.monotonic() + PUBLISH_SECONDS

    @property
    def active(self) -> list[NodeRecord]:
        """The nodes whose change or soak is going on."""
        return [node for node in self.batch if node.outcome == IN_PROGRESS and node not in self._lost]

    @property
    def out(self) -> list[NodeRecord]:
        """The active nodes that take room."""
        return [node for node in self.active if not self._is_in_service(node)]

    @property
    def may_start_more(self) -> bool:
        return not self._run.halted and any(node.outcome == PENDING for node in self.batch)

    def most_to_start(self) -> int:
        if not self._limits_unproven:
            return len(self.batch)
        return most_unproven(self._run) - len(self.active)

    def excuse_soaking(self, fleet: dict[str, NodeState]) -> None:
        """A node in its soak takes no room for its open journal. If it is NotReady or cordoned, it does for that."""
        for node in self.active:
            if self._is_in_service(node) and node.name in fleet:
                fleet[node.name] = replace(fleet[node.name], journal=None)

    def await_start(self, step: Step) -> None:
        """Return when the step's node has started, or will not."""
        self._to_start.append(step)
        self._wait(step, until=lambda: step not in self._to_start)

    def await_room(self, step: Step, node: NodeRecord) -> None:
        """For a node that has failed in its soak. It gets the next room, before any node that is to start."""
        self._to_roll_back.append(node)
        self._wait(step, until=lambda: node in self._out_again)

    def await_late_drain(self, step: Step, node: NodeRecord) -> None:
        """The plan has not rehearsed this drain beside others, so it waits until no other node is drained."""
        self._to_drain.append(node)
        self._wait(step, until=lambda: node in self._draining_late)

    def lose(self, node: NodeRecord) -> None:
        """Nobody waits for this node any more, and it takes room until the batch ends."""
        self._lost.add(node)
        self.wake()

    def wake(self) -> None:
        """Room may have come free."""
        with self._condition:
            self._has_news = True
            self._condition.notify_all()

    def note_hold_up(self, step: Step, cause: str) -> None:
        """Say now and then why no node starts although there is room. An empty `cause` ends the hold-up."""
        now = time.monotonic()
        if not cause:
            self._next_reminder = None
        elif self._next_reminder is None:
            self._next_reminder = now + QUIET_SECONDS
        elif now >= self._next_reminder:
            self._next_reminder = now + REMIND_SECONDS
            step.waiting(f"No further node starts for now: {cause}")

    def is_time_to_publish(self) -> bool:
        """Publishing takes time for every node of the run, so most nodes leave it to a later one."""
        if (self.active or self.may_start_more) and time.monotonic() < self._next_publish:
            return False
        self._next_publish = time.monotonic() + PUBLISH_SECONDS
        return True

    def _is_in_service(self, node: NodeRecord) -> bool:
        return node.phase in (SOAK, COMMIT) and node not in self._out_again

    def _wait(self, step: Step, until: Callable[[], bool]) -> None:
        self.wake()
        while self._await_turn_to_look(until):
            began = time.monotonic()
            try:
                self._look(step)
            except Failure as failure:
                # The others must know this before they go on, since the look may have started them only halfway.
                self._run.abort(str(failure))
                raise
            finally:
                ended = time.monotonic()
                with self._condition:
                    self._is_looking = False
                    # In a large cluster a look takes seconds, and must not keep the API server busy.
                    self._next_look = ended + max(LOOK_SECONDS, 3 * min(ended - began, 10))
                    self._condition.notify_all()

    def _await_turn_to_look(self, until: Callable[[], bool]) -> bool:
        """Return False as soon as the wait is over."""
        with self._condition:
            while not until():
                left = self._next_look - time.monotonic()
                if not self._is_looking and (self._has_news or left <= 0):
                    self._is_looking = True
                    self._has_news = False
                    return True
                self._condition.wait(None if self._is_looking else left)
        return False

    def _look(self, step: Step) -> None:
        if self._to_roll_back:
            self._give_room(step, self._to_roll_back[0])
            return
        if self._to_drain:
            is_any_drained = any(node.drains or node in self._draining_late for node in self.out)
            if not is_any_drained or self._run.aborted is not None:
                self._draining_late.add(self._to_drain.pop(0))
                self.wake()
            return
        waiting = list(self._to_start)
        is_full = len(self.out) >= self._run.most_unavailable or self.most_to_start() <= 0
        if not self._run.halted and not is_full:
            self._let_in(_together(step, waiting))
        for one in waiting:
            if self._run.halted or one.nodes[0].outcome != PENDING:
                self._to_start.remove(one)
        if not self.active:
            self.wake()  # Only the batch's own nodes are worth a wait, and the gate decides on the others.

    def _give_room(self, step: Step, node: NodeRecord) -> None:
        # If no other node of the batch is out, none will make room, and the rollback goes ahead as in lockstep.
        if self.out and self._run.aborted is None and step.room(step.view()).blocker(node.name, drain=True):
            return
        self._to_roll_back.remove(node)
        self._out_again.add(node)
        self.wake()


def _together(step: Step, waiting: Sequence[Step]) -> Step:
    """Return one step for all the waiting nodes, with what each of their hosts has reported."""
    together = step.anew([], [])
    for one in waiting:
        together.nodes += one.nodes
        together.hosts.update(one.hosts)
        together.failures.update(one.failures)
        together.seen.update(one.seen)
        together.identities.update(one.identities)
    return together
