"""How long a run's batches take: as measured, and until then as guessed."""

from __future__ import annotations

from datetime import datetime
from math import ceil
from statistics import mean

from . import windows
from .run import PENDING, Happened, Run

CHANGE_SECONDS = 60  # a guess for a batch's tasks and checks
RESERVE = 1.25


def measured(run: Run) -> list[float]:
    """Return the seconds of each batch that has ended, or where nodes flow of each node."""
    if run.waves:
        admitted = {event.node: event.time for event in run.events if event.kind == Happened.ADMITTED}
        closed = [event for event in run.events if event.kind == Happened.CLOSED and event.node in admitted]
        return [event.time - admitted[event.node] for event in closed if event.time >= admitted[event.node]]
    spans: list[list[float]] = []
    for event in run.events:
        if event.kind == Happened.BATCH:
            spans.append([event.time])
        elif event.kind == Happened.CLOSED and spans:
            spans[-1].append(event.time)
    return [span[-1] - span[0] for span in spans if len(span) > 1]


def batches_left(run: Run) -> int:
    return sum(any(run.nodes[name].outcome == PENDING for name in batch) for batch in run.batches)


def waves_left(run: Run) -> int:
    if not run.flows:
        return batches_left(run)
    pending = [sum(run.nodes[name].outcome == PENDING for name in batch) for batch in run.batches]
    largest_wave = run.largest_wave
    return sum(ceil(count / largest_wave) for count in pending)


def seconds_left(run: Run) -> float:
    if taken := measured(run):
        return mean(taken) * waves_left(run)
    drains = sum(forecast.seconds for forecast in run.forecasts)
    return drains + (CHANGE_SECONDS + run.settings.soak_seconds) * waves_left(run)


def closed(run: Run, now: datetime) -> str:
    """Return why the windows and freezes do not let the next batch begin now, or an empty string."""
    settings = run.settings
    if settings.recover or not (settings.windows or settings.freezes):
        return ""
    longest_drain = max((forecast.seconds for forecast in run.forecasts), default=0)
    taken = measured(run)
    if taken:
        seconds = RESERVE * max(*taken, longest_drain)
    else:
        # The first batch may use up the whole wait for a Ready node.
        seconds = longest_drain + settings.ready_timeout + settings.soak_seconds
    return windows.objection(settings.windows, settings.freezes, now, seconds)


def roughly(seconds: float) -> str:
    if seconds < 90:
        return f"{max(10, round(seconds / 10) * 10)} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
