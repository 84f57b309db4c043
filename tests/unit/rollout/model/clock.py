"""Threads and time without either: each thread is a greenlet, and a seed decides the order in which they run."""

import heapq
import itertools
import threading
import time
from contextlib import nullcontext
from types import SimpleNamespace

from greenlet import getcurrent, greenlet

from plugins.module_utils.api import client, watches
from plugins.plugin_utils.rollout.steps import engine, flow

LONGEST_HISTORY = 100_000  # seconds


class Killed(BaseException):
    """The process to which this thread belongs has ended."""


class Clock:
    def __init__(self):
        self.now = 0.0
        self._due, self._order, self._threads = [], itertools.count(), []
        self._wake_ups = {}  # by thread: the one entry of `_due` that still counts

    def spawn(self, work):
        thread = greenlet(work, self._main)
        self._threads.append(thread)
        self.wake(thread)
        return thread

    def wake(self, thread, after=0):
        self._wake_ups[thread] = order = next(self._order)
        heapq.heappush(self._due, (self.now + after, order, thread))

    def sleep(self, seconds):
        """With None, until something wakes this thread."""
        if seconds is not None:
            self.wake(getcurrent(), max(seconds, 1e-6))
        self._main.switch()

    def run(self, work, kill_at=float("inf")):
        """Return whether all threads have ended before the kill."""
        self._main = getcurrent()
        self.spawn(work)
        try:
            while self._due and self._due[0][0] < kill_at:
                moment, order, thread = heapq.heappop(self._due)
                if self._wake_ups.get(thread) == order:
                    self.now = moment
                    assert self.now < LONGEST_HISTORY, "the run never ends"
                    thread.switch()
            has_ended = all(thread.dead for thread in self._threads)
            assert has_ended or self._due, "threads wait for each other"
            return has_ended
        finally:
            for thread in self._threads:
                try:
                    thread.throw(Killed) if thread else None
                except Killed:
                    continue
            self._due, self._threads, self._wake_ups = [], [], {}

    def install(self, patch):
        patch.setattr(time, "monotonic", lambda: self.now)
        patch.setattr(time, "sleep", self.sleep)
        patch.setattr(client, "ThreadPoolExecutor", lambda _most: nullcontext(SimpleNamespace(map=map)))
        patch.setattr(watches, "_News", lambda _client, nodes: _Polling(self, nodes))
        primitives = SimpleNamespace(Condition=lambda: _Condition(self), Lock=lambda: _Lock(self))
        for module in (flow, engine):
            assert module.threading in (threading, primitives)
            patch.setattr(module, "threading", primitives)


class _Condition(nullcontext):
    def __init__(self, clock):
        super().__init__()
        self._clock, self._waiting = clock, []

    def wait(self, seconds):
        self._waiting.append(getcurrent())
        self._clock.sleep(seconds)
        if getcurrent() in self._waiting:
            self._waiting.remove(getcurrent())

    def notify_all(self):
        while self._waiting:
            self._clock.wake(self._waiting.pop(0))


class _Lock:
    def __init__(self, clock):
        self._clock, self._is_held = clock, False

    def __enter__(self):
        while self._is_held:
            self._clock.sleep(0.01)
        self._is_held = True

    def __exit__(self, *_error):
        self._is_held = False


class _Polling:
    """In place of the watches: every node may have changed, every two seconds."""

    def __init__(self, clock, nodes):
        self._clock, self._nodes = clock, nodes

    def watch(self, _source):
        pass

    def take(self):
        return set(self._nodes)

    def wait(self, most):
        self._clock.sleep(min(most, 2))
