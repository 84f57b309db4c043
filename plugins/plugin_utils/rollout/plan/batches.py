"""Put nodes into batches that keep within the limits."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ....module_utils.cluster.fleet import NodeState
from .limits import Room
from .settings import Settings
from .work import Work


@dataclass
class Batches:
    batches: list[list[str]] = field(default_factory=list)
    no_room: dict[str, str] = field(default_factory=dict)  # node, and what blocks it


def batch_sizes(settings: Settings, targets: int, done: int) -> Iterator[int]:
    """rollout_serial, less the batches that earlier runs of this change have filled."""
    sizes = [amount.of(targets) for amount in settings.serial]
    for size in sizes:
        if done < size:
            yield size
        done -= size
    while True:
        yield sizes[-1]


def forward_order(fleet: Mapping[str, NodeState], names: Iterable[str]) -> list[str]:
    """One domain after the other. A node without pods proves little, so an administrator's cordon is no canary."""
    return sorted(names, key=lambda name: (fleet[name].cordoned, fleet[name].domain, name))


def newest_first(fleet: Mapping[str, NodeState], names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: (getattr(fleet[name].journal, "updated", ""), name), reverse=True)


def make_batches(
    fleet: Mapping[str, NodeState],
    work: Mapping[str, Work],
    order: Sequence[str],
    room: Room,
    sizes: Iterator[int],
    control_plane_first: bool = False,
) -> Batches:
    """Unfinished and broken nodes come first. The control plane goes one by one. Each batch is to succeed."""
    result = Batches()
    size = next(sizes)
    for stage in itertools.product((True, False), (control_plane_first, not control_plane_first)):
        # Nodes under the same limits wait in one queue: when its first has no room, none of it has.
        queues: dict[object, deque[str]] = {}
        for name in order:
            node = fleet[name]
            if (node.unfinished or not node.ready, node.control_plane) == stage:
                queues.setdefault(room.likeness(name, work[name].drain), deque()).append(name)
        waiting = deque(queues.values())
        while batch := _fill(waiting, work, room, 1 if stage[1] else size):
            result.batches.append(batch)
            size = size if stage[1] else next(sizes)  # the workers get a canary of their own
            for name in batch:
                room.give_back(name)
        for queue in waiting:
            result.no_room.update(dict.fromkeys(queue, str(room.blocker(queue[0], work[queue[0]].drain))))
    return result


def _fill(waiting: deque[deque[str]], work: Mapping[str, Work], room: Room, size: int) -> list[str]:
    batch: list[str] = []
    passed_over: list[deque[str]] = []
    while waiting and len(batch) < size:
        queue = waiting[0]
        if room.blocker(queue[0], work[queue[0]].drain):
            passed_over.append(waiting.popleft())
            continue
        batch.append(queue.popleft())
        room.take(batch[-1])
        if not queue:
            waiting.popleft()
    waiting.extendleft(reversed(passed_over))
    return batch
