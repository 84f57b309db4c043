"""Write a node's journal, its cordon and its Events."""

from __future__ import annotations

from copy import copy
from dataclasses import replace

from ....module_utils.api.client import Client
from ....module_utils.api.resources import EVENTS, NODES
from ....module_utils.cluster import journal
from ....module_utils.cluster.nodes import is_cordoned
from ....module_utils.errors import Failure, Interrupted
from ....module_utils.schema import Json
from ..plan.limits import owns_cordon
from ..plan.run import NodeRecord, Run

MOST_FINISHED_IDS = 50
MOST_MESSAGE = 1000
EVENT_SECONDS = 5
EVENTS_LOST = "Events are missing"


def enter(client: Client, run: Run, node: NodeRecord, phase: str, *, cordon: bool | None = None) -> None:
    """Record the phase, before it begins. `cordon` sets or lifts the rollout's cordon in that same write."""

    def decide(current: Json) -> Json:
        earlier = journal.read(current)
        ours = owns_cordon(current)
        spec: Json = {}
        if cordon and not is_cordoned(current):
            spec, ours = {"unschedulable": True}, True
        elif cordon is False and ours:
            spec, ours = {"unschedulable": None}, False
        record = journal.Journal(
            change=earlier.change if earlier and run.settings.undoing else run.change,
            run=run.id,
            phase=phase,
            components=node.entries,
            cordoned=ours,
            updated=client.now().isoformat(),
            message=node.public_reason[:MOST_MESSAGE],
            supplies=() if phase in journal.CLOSED else node.supplies,
        )
        node.change = record.change
        record = replace(record, finished=_finished(run, record, earlier.finished if earlier else ()))
        return {"metadata": {"annotations": {journal.ANNOTATION: record.encode()}}, "spec": spec}

    node.note_cordon(owns_cordon(client.update(NODES, node.name, decide)))
    if phase != node.phase:
        node.note(phase)
    node.phase = phase


def cordon_as_it_is(client: Client, run: Run, node: NodeRecord) -> None:
    """For a run that died: its last step may have moved the journal on, so the phase is left alone."""

    def decide(current: Json) -> Json | None:
        record = journal.read(current)
        if is_cordoned(current) or not (record and record.unfinished and record.run == run.id):
            return None
        annotations = {journal.ANNOTATION: replace(record, cordoned=True).encode()}
        return {"metadata": {"annotations": annotations}, "spec": {"unschedulable": True}}

    node.note_cordon(owns_cordon(client.update(NODES, node.name, decide)))


def announce(client: Client, run: Run, node: NodeRecord, reason: str, message: str) -> None:
    now = client.now().strftime("%Y-%m-%dT%H:%M:%SZ")
    event = {
        "metadata": {"generateName": "nodesmith-rollout-"},
        # kubelet gives its Node's name as the UID, and every version of kubectl describe looks for that.
        "involvedObject": {"apiVersion": "v1", "kind": "Node", "name": node.name, "uid": node.name},
        "type": "Warning" if node.failed else "Normal",
        "reason": reason,
        "message": f"{message[:MOST_MESSAGE]} (run {run.id})",
        "source": {"component": "nodesmith.kube"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    # Events may have an etcd and a rate limit of their own. They are no reason to keep a node waiting or half-changed.
    impatient = copy(client)
    impatient.patience, impatient.read_seconds = 0, EVENT_SECONDS
    try:
        impatient.create(EVENTS, event, "default")
    except Interrupted:
        raise
    except Failure as failure:
        if not any(warning.startswith(EVENTS_LOST) for warning in run.warnings):
            run.warnings.append(f"{EVENTS_LOST}: {failure}")


def _finished(run: Run, record: journal.Journal, earlier: tuple[str, ...]) -> tuple[str, ...]:
    if record.phase == journal.DONE:
        marks = [run.components[entry.name].mark(entry.hash) for entry in record.components]
        return tuple(dict.fromkeys(filter(None, [*earlier, *marks])))[-MOST_FINISHED_IDS:]
    # By hash, since recover.yml undoes a change without being told its id.
    undone = record.components if record.phase in (journal.ROLLBACK, journal.ROLLED_BACK) else ()
    return tuple(
        mark
        for mark in earlier
        if not any(mark.startswith(f"{entry.name}@") and mark.endswith(f"#{entry.hash}") for entry in undone)
    )
