"""The user's gates: green before each batch, and again after its soak."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial

from ....module_utils.api.client import in_parallel
from ....module_utils.api.resources import name_of
from ....module_utils.cluster import journal
from ....module_utils.cluster.checks import FAIL, WAIT, Check, Verdict, View
from ....module_utils.errors import Failure, listing
from ....module_utils.schema import Json
from ....module_utils.text import one_line
from ..plan import gates
from ..plan.presets import PRESETS
from . import signals

PLAN, BEFORE, AFTER = "plan", "before", "after"
PAUSE_SECONDS = 2  # between two questions to a server
OUTAGE_SECONDS = 30  # after a soak, for a server that has no data
STALE_AFTER = timedelta(minutes=10)


@dataclass(frozen=True)
class Answer:
    red: str = ""
    has_data: bool = True
    misdirected: bool = False
    said: str = ""  # if it is green
    values: Mapping[str, float] = field(default_factory=dict)  # by node, for a comparison


@dataclass(frozen=True)
class Reading:
    time: float
    gate: str
    moment: str
    green: bool
    detail: str


class Gates(Check):
    name = "gates"
    unmet = "A gate is red after the soak"

    def __init__(self, settings: Json) -> None:
        self.readings: list[Reading] = []
        self._gates = {gate["name"]: gate for gate in settings["rollout_gates"]}
        self._holds, self._soak = not settings["rollout_recover"], timedelta(seconds=settings["rollout_soak_seconds"])
        # Storage and alerts need time to get over any node's absence. A bad metric must not stay in service.
        self._timeouts = {
            name: gate.get("timeout", 0 if "prometheus" in gate else settings["rollout_gate_timeout"])
            for name, gate in self._gates.items()
        }
        self._answers: dict[str, Answer] = {}
        self._changed: set[str] = set()
        self._asked = self._begun = 0.0
        self._since: datetime | None = None
        self._round = 0  # where the readings of this wait begin

    def warnings(self, view: View, planned: Collection[str]) -> Iterator[str]:
        if not (planned and self._holds):
            return
        for name, answer in self._ask(view, PLAN).items():
            if answer.misdirected:
                raise Failure(f"The gate {name} cannot work: {answer.red}. Correct it. Nothing was changed.")
            if answer.red:
                yield f"The gate {name} was red when the plan was made: {answer.red}."

    def clear(self, view: View) -> Verdict:
        """Hold the batch while a gate is red. The view has no half-changed nodes, since they may be why it is red."""
        self._answers = self._ask(view, BEFORE) if view.names and self._holds else {}
        red = [f"the gate {name} is red ({answer.red})" for name, answer in self._answers.items() if answer.red]
        return Verdict(WAIT, listing(red)) if red else Verdict()

    def baseline(self, view: View, node: str) -> Json:
        self._changed.update(view.names)
        self._round = len(self.readings)
        handicaps = {}
        for name, answer in self._answers.items():
            if node not in answer.values:
                continue
            peers = view.once(self._peers)[name]
            if peers is not None:
                handicaps[name] = gates.handicap(self._gates[name]["prometheus"]["compare"], answer.values[node], peers)
        return {name: float(f"{one:.3g}") for name, one in handicaps.items() if one}

    def seconds(self, baselines: Collection[Json], soaked: bool) -> float:
        return max(OUTAGE_SECONDS, *self._timeouts.values()) + PAUSE_SECONDS if self._gates else 0

    def begin(self, view: View) -> float:
        self._begun, self._since = time.monotonic(), (view.client.now() - self._soak).replace(microsecond=0)
        self._asked, self._round = 0, len(self.readings)
        return 0

    def judge(self, view: View, node: str, before: Json) -> Verdict:
        if view.terms[node].phase != journal.SOAK:
            return Verdict()
        verdicts = []
        for name, answer in view.once(self._after).items():
            own = self._compared(view, name, node, before) if answer.values else answer
            self._note(name, AFTER, own, f"{node}: " if answer.values else "")
            patience = max(self._timeouts[name], 0 if own.has_data else OUTAGE_SECONDS)
            if own.red:
                verdicts.append(Verdict(FAIL if self._asked - self._begun >= patience else WAIT, f"{name}: {own.red}."))
        return min(verdicts, key=lambda verdict: verdict.state != FAIL, default=Verdict())

    def _after(self, view: View) -> dict[str, Answer]:
        return self._ask(view, AFTER)

    def _peers(self, view: View) -> dict[str, float | None]:
        return {name: gates.peers_value(one.values, view.terms, self._changed) for name, one in self._answers.items()}

    def _compared(self, view: View, name: str, node: str, before: Json) -> Answer:
        own, peers = self._answers[name].values.get(node), view.once(self._peers)[name]
        if own is None or peers is None:
            return Answer(f"its query finds no data for {node if own is None else 'another node'}", has_data=False)
        worse = gates.worse_than_peers(self._gates[name]["prometheus"]["compare"], own, peers, before.get(name, 0))
        return Answer(worse, said=f"{own:.3g}, and its peers {peers:.3g}")

    def _ask(self, view: View, moment: str) -> dict[str, Answer]:
        if self._gates:
            time.sleep(max(0, self._asked + PAUSE_SECONDS - time.monotonic()))
            since = self._since if moment == AFTER and self._since else view.client.now() - STALE_AFTER
            self._answers = dict(zip(self._gates, in_parallel(partial(_answer, view, since), self._gates.values())))
            self._asked = time.monotonic()
            if moment == BEFORE:
                self._answers = {name: _covering(answer, view.names) for name, answer in self._answers.items()}
            if moment != AFTER:
                for name, answer in self._answers.items():
                    self._note(name, moment, answer)
        return self._answers

    def _note(self, name: str, moment: str, answer: Answer, about: str = "") -> None:
        """Keep a reading for the report if it is the gate's first in this wait, or the gate has changed its colour."""
        same = (one for one in reversed(self.readings[self._round :]) if one.detail.startswith(about))
        last = next((one for one in same if (one.gate, one.moment) == (name, moment)), None)
        if not last or last.green == bool(answer.red):
            detail = about + one_line(answer.red or answer.said)
            self.readings.append(Reading(time.time(), name, moment, not answer.red, detail))


def _covering(answer: Answer, nodes: Collection[str]) -> Answer:
    """Turn a comparison red if it has no value for one of the nodes, which would be rolled back for that later."""
    missing = [node for node in nodes if node not in answer.values] if answer.values else []
    return Answer(f"its query finds no data for {listing(missing)}", has_data=False) if missing else answer


def _answer(view: View, since: datetime, gate: Json) -> Answer:
    try:
        if "prometheus" in gate:
            return _of_query(gate["prometheus"])
        if "alerts" in gate:
            return Answer(gates.firing(signals.alerts(gate["alerts"])), said="no alert is firing")
        preset = PRESETS.get(gate.get("preset", ""))
        if preset:
            found = signals.objects(view.client, preset.resource, {"namespace": gate.get("namespace", "")})
            causes = [preset.unfit(one, since) for one in found]
        else:
            found = signals.objects(view.client, signals.resource_of(view.client, gate["object"]), gate["object"])
            causes = [gates.unfit(gate["object"], one) for one in found]
    except signals.NoData as failure:
        return Answer(str(failure), has_data=False, misdirected=isinstance(failure, signals.Misdirected))
    red = listing((f"{name_of(one)}: {cause}" for one, cause in zip(found, causes) if cause), 3)
    return Answer(red, said=f"{len(found)} of {len(found)} are as wanted")


def _of_query(query: Json) -> Answer:
    samples = signals.query(query)
    low = min(value for _labels, value in samples)
    high = max(value for _labels, value in samples)
    said = f"{low:.3g}" if high == low else f"{low:.3g} to {high:.3g}"
    if "compare" not in query:
        return Answer(gates.out_of_bounds(query, samples), said=said)
    values = gates.by_node(query["compare"], samples)
    if len(values) < 2:
        raise signals.NoData(f"its query finds the label {query['compare']['label']} for fewer than two nodes")
    return Answer(said=said, values=values)
