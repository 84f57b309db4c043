"""The queue of a batch whose nodes flow. Each node waits in its own thread, and one at a time looks for them all."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ....module_utils.cluster.fleet import NodeState
from ....module_utils.cluster.journal import APPLY, COMMIT, SOAK
from ....module_utils.errors import Failure, Interrupted
from ....module_utils.waiting import QUIET_SECONDS, REMIND_SECONDS
from ..plan.flow import CANARY_BATCHES, most_unproven
from ..plan.run import IN_PROGRESS, PENDING, STRANDED, NodeRecord, Run

if TYPE_CHECKING:
    from .step import Step

LOOK_SECONDS = 2  # between two looks while nothing happens to the batch's own nodes
MOST_LOOK_SECONDS = 30  # the same in a large cluster, where a look takes seconds
OVERTAKE_SECONDS = 5  # for which a node waits for the host of one that the plan has before it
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

        self._to_start: dict[Step, float] = {}  # with the time at which each began to wait
        self._to_roll_back: list[NodeRecord] = []  # they have failed in their soak, and wait for room
        self._out_again: set[NodeRecord] = set()  # they have got that room
        self._refusals: dict[NodeRecord, str] = {}  # why they will get none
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
        """The nodes whose change, soak or last hook is going on."""
        under_way = [node for node in self.batch if node.outcome == IN_PROGRESS or node.is_held_by_hook]
        return [node for node in under_way if node not in self._lost]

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
        self._to_start[step] = time.monotonic()
        self._wait(step, until=lambda: step not in self._to_start)

    def await_room(self, step: Step, node: NodeRecord) -> str:
        """For a node that has failed in its soak. It gets the next room, before any node that is to start.

        Returns why it gets none, or an empty string.
        """
        if node.host not in step.hosts:
            self._lost.add(node)
        self._to_roll_back.append(node)
        self._wait(step, until=lambda: node in self._out_again or node in self._refusals)
        return self._refusals.get(node, "")

    def await_late_drain(self, step: Step, node: NodeRecord) -> None:
        """The plan has not rehearsed this drain beside others, so it waits until no other node is drained."""
        self._to_drain.append(node)
        self._wait(step, until=lambda: node in self._draining_late or self._run.aborted is not None)
        if self._run.aborted is not None:
            raise Interrupted(self._run.aborted)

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
        return node.phase in (SOAK, COMMIT) and not node.is_held_by_hook and node not in self._out_again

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
                    # Looks take at most a quarter of the time, so that they do not keep the API server busy.
                    pause = 3 * (ended - began)
                    self._next_look = ended + min(max(pause, LOOK_SECONDS), MOST_LOOK_SECONDS)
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
        """Serve those who wait: first the rollbacks, then the late drains, and only then the nodes to start."""
        for node in list(self._to_roll_back):
            if self._give_room(step, node):
                return
        # A rollback may wait for the very room that a late drain holds, so that drain must go on meanwhile.
        if self._to_drain and not self._is_any_drained():
            self._draining_late.add(self._to_drain.pop(0))
            self.wake()
        is_draining_late = any(node.awaits_drain and node.phase == APPLY for node in self.active)
        if self._run.halted or not (self._to_roll_back or is_draining_late):
            self._start_more(step)

    def _is_any_drained(self) -> bool:
        return any(node.drains or node in self._draining_late or node in self._out_again for node in self.out)

    def _start_more(self, step: Step) -> None:
        waiting = self._in_turn()
        is_full = len(self.out) >= self._run.most_unavailable or self.most_to_start() <= 0
        if waiting and not self._run.halted and not is_full:
            self._let_in(_together(step, waiting, is_beside_others=bool(self.active)))
        for one in waiting:
            if self._run.halted or one.nodes[0].outcome != PENDING:
                del self._to_start[one]
        if waiting and not self.active:
            # With no node under way, no news will come. The next look is the one that waits for the cluster.
            self.wake()

    def _in_turn(self) -> list[Step]:
        """Return those that wait to start, in the plan's order. Their hosts arrive in any order."""
        arrived = {step.nodes[0]: (step, since) for step, since in self._to_start.copy().items()}
        pending = [node for node in self.batch if node.outcome == PENDING]
        # The first wave starts together, as the plan has rehearsed it.
        first_wave = [] if self.opener else pending[: self._run.largest_wave]
        is_one_missing = any(node not in arrived for node in first_wave)
        in_turn = []
        for node in self.batch:
            if node in arrived:
                step, since = arrived[node]
                if self._run.halted or not is_one_missing or time.monotonic() - since > OVERTAKE_SECONDS:
                    in_turn.append(step)
            elif node.outcome == PENDING:
                is_one_missing = True
        return in_turn

    def _give_room(self, step: Step, node: NodeRecord) -> bool:
        """Return whether its wait is over, with room or without."""
        if self._run.aborted is not None:
            self._refusals[node] = "the run has ended"
        else:
            view = step.view()
            blocker = step.room(view).blocker(node.name, drain=True) if node.name in view.fleet else None
            # Ansible's main process waits for the answer about a lost host, and no node would go on meanwhile.
            if blocker and self.out and node not in self._lost:
                return False
            stay_out = [other for other in self.batch if other.outcome == STRANDED or other in self._lost]
            has_given_its_room_away = bool(self.out) or any(other is not node for other in stay_out)
            if blocker and has_given_its_room_away:
                self._refusals[node] = str(blocker)
            else:
                # Whatever others have taken out since its start does not hold it up, as in lockstep.
                self._out_again.add(node)
        self._to_roll_back.remove(node)
        self.wake()
        return True


def _together(step: Step, waiting: Sequence[Step], *, is_beside_others: bool) -> Step:
    """Return one step for all the waiting nodes, with what each of their hosts has reported."""
    together = step.anew([], [])
    together.is_beside_others = is_beside_others
    for one in waiting:
        together.nodes += one.nodes
        together.hosts.update(one.hosts)
        together.failures.update(one.failures)
        together.seen.update(one.seen)
        together.identities.update(one.identities)
    return together
