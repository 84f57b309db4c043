"""Tell the transition function what has happened to nodes, and carry its answers out."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from ....module_utils.api.client import Client, in_parallel
from ....module_utils.api.errors import Conflict, Forbidden, NotFound, Refused
from ....module_utils.api.resources import NODES
from ....module_utils.cluster import journal, maintenance, marks
from ....module_utils.cluster.fleet import owns_cordon
from ....module_utils.cluster.maintenance import Maintenance
from ....module_utils.cluster.nodes import is_cordoned
from ....module_utils.cluster.pods import DAEMON_SET, STATIC, on_node
from ....module_utils.errors import listing
from ....module_utils.schema import Json
from ..output.events import MOST_MESSAGE
from ..plan.run import IN_PROGRESS, STRANDED, Happened, HostFailure, NodeRecord, Run
from ..plan.work import needs_drain
from .backwards import note_pending_rollback
from .step import Step
from .transition import (
    ABANDONED,
    ADMISSIONS,
    DELETED,
    FAILURE,
    PARKED,
    REFUSED,
    REMOVED,
    STILL_OUT,
    VERIFIED,
    Effects,
    Event,
    advance,
)


def move(step: Step, nodes: Sequence[NodeRecord], kind: str) -> None:
    in_parallel(lambda node: _move(step, node, kind), nodes)
    step.publish()
    if step.flow and any(node.phase in (journal.SOAK, journal.COMMIT) or node.outcome != IN_PROGRESS for node in nodes):
        step.flow.wake()


def fail(step: Step, causes: Mapping[NodeRecord, HostFailure]) -> None:
    for node, cause in causes.items():
        if not node.failed or node.reason != cause.message:
            step.run.fail(node, cause.message, cause.public)
        node.blames_change |= not cause.unreachable
        without = [] if _is_still_out(node) else step.run.cannot_undo(node.begun)
        if without and may_go_back(step, node) and node.phase not in (journal.ROLLBACK, journal.COMMIT):
            step.run.fail_in_own_words(node, f"{listing(without)} has no rollback.yml.")
    if causes:
        note_pending_rollback(step.run, step.client)
    moving = [node for node in causes if _gets_room(step, node)]
    still_out = [node for node in moving if _is_still_out(node)]
    move(step, still_out, STILL_OUT)
    move(step, [node for node in moving if node not in still_out], FAILURE)


def _gets_room(step: Step, node: NodeRecord) -> bool:
    """A node that flows gives its room up for its soak. After a failure there, this waits until it has one again."""
    if not step.flow or node.phase != journal.SOAK:
        return True
    step.publish()
    refusal = step.flow.await_room(step, node)
    if not refusal:
        return True
    step.run.fail_in_own_words(node, f"It stays in service with the change, since {refusal}.")
    step.run.tell(Happened.CLOSED, STRANDED, node)
    step.publish()
    step.flow.wake()
    return False


def abandon(client: Client, run: Run, node: NodeRecord) -> None:
    """For a run that died. Its last step may have moved the journal on, so the Node's own counts."""

    def decide(current: Json) -> Json | None:
        record = journal.readable(current)
        if is_cordoned(current) or not (record and record.run == run.id):
            return None
        record, effects = advance(record, Event(ABANDONED, failed=node.failed))
        return _patch(current, record, effects.cordon) if effects.write else None

    with suppress(NotFound, Refused):
        run.note_cordon(node, owns_cordon(client.update(NODES, node.name, decide)))


def _move(step: Step, node: NodeRecord, kind: str) -> None:
    run, client = step.run, step.client
    record, effects = advance(node.journal, _event(step, node, kind))
    if effects.write:
        record = replace(record, updated=client.now().isoformat(), message=node.public_reason[:MOST_MESSAGE])
        lifted, wanted = False, _marks(node, record, effects)
        run.marked.add(node.name)

        def decide(current: Json) -> Json:
            nonlocal lifted
            lifted = bool(effects.cordon and node.cordoned_since and not is_cordoned(current))
            return _patch(current, record, effects.cordon, wanted, _maintenance(step, node, kind, current))

        try:
            try:
                written = client.update(NODES, node.name, decide)
            except Refused as refusal:  # a policy may forbid these keys, and allow the rest
                if not wanted:
                    raise
                wanted = ()
                written = client.update(NODES, node.name, decide)
                run.warn(f"Autoscalers and load balancers are not told of the change. {refusal}", about="marks")
        except NotFound:
            run.fail_in_own_words(node, "Its Node was deleted during the change.")
            record, effects = advance(node.journal, Event(DELETED))
        except (Refused, Forbidden, Conflict) as refusal:
            run.fail(node, f"Its Node cannot be written. {refusal}", "Its Node cannot be written.")
            record, effects = advance(node.journal, Event(REFUSED))
        else:
            if lifted:
                run.warn(
                    f"Someone uncordoned {node.name} during its change. It is cordoned again.{_landed(client, node)}"
                )
            if not marks.is_marked(written):
                run.marked.discard(node.name)
            run.note_cordon(node, owns_cordon(written))
            if record.phase != node.phase:
                run.tell(Happened.PHASE, record.phase, node)
    node.journal, node.to_evict = record, effects.evict
    if kind == REMOVED:
        run.note_cordon(node, False)
        run.tell(Happened.PHASE, REMOVED, node)
    if effects.outcome:
        run.tell(Happened.CLOSED, effects.outcome, node)


def _marks(node: NodeRecord, record: journal.Journal, effects: Effects) -> tuple[str, ...]:
    in_service = record.phase in (journal.SOAK, journal.COMMIT)
    if effects.outcome:
        return ()
    if node.out_of_balancers and not in_service:
        return (*marks.NO_SCALE_DOWN, marks.NO_BALANCERS)
    return marks.NO_SCALE_DOWN


def _landed(client: Client, node: NodeRecord) -> str:
    pods = [str(pod) for pod in on_node(client, node.name) if not pod.gone and pod.kind not in (DAEMON_SET, STATIC)]
    return f" These pods are on it: {listing(pods)}." if pods else ""


def _event(step: Step, node: NodeRecord, kind: str) -> Event:
    run = step.run
    components = [run.components[entry.name] for entry in node.entries]
    marks, contents = [], []
    for component, entry in zip(components, node.entries):
        marks.append(component.mark(entry.hash))
        if entry.content:
            restless = None if node.work and entry.name in node.work.to_check_again else ()
            contents.append(journal.Content(entry.name, component.rollout_id, entry.content, restless))
    return Event(
        kind,
        # Pods may have come back during the soak.
        drains=node.drains if kind in ADMISSIONS else needs_drain(node.entries, run.settings),
        soaks=bool(run.settings.soak_seconds or run.settings.gates),
        commits=any("commit" in one.files for one in components),
        undoable=may_go_back(step, node) and not run.cannot_undo(node.begun),
        works=node.had_finished,
        marks=tuple(filter(None, marks)),
        contents=tuple(contents),
    )


def may_go_back(step: Step, node: NodeRecord) -> bool:
    return node.host in step.hosts and step.run.settings.on_failure != "leave"


def _is_still_out(node: NodeRecord) -> bool:
    return node.returns and node.phase in (journal.APPLY, journal.VERIFY)


def _maintenance(step: Step, node: NodeRecord, kind: str, current: Json) -> Maintenance | None:
    """After this event."""
    if kind == PARKED:
        return Maintenance(node.entries[0].after, step.run.user, step.client.timestamp())
    return None if node.returns and kind == VERIFIED else maintenance.read(current)


def _patch(
    current: Json,
    record: journal.Journal,
    cordon: bool | None,
    wanted: Collection[str] = (),
    out: Maintenance | None = None,
) -> Json:
    """An administrator's cordon is neither claimed nor lifted."""
    ours, patch = owns_cordon(current), marks.patch(current, wanted)
    if out != maintenance.read(current) or not is_cordoned(current):  # and a record that an uncordon has ended goes
        patch["metadata"]["annotations"][maintenance.ANNOTATION] = out.encode() if out else None
    cordon = True if out else cordon
    if cordon and not is_cordoned(current):
        patch["spec"]["unschedulable"], ours = True, True
    elif cordon is False and ours:
        patch["spec"]["unschedulable"], ours = None, False
    patch["metadata"]["annotations"][journal.ANNOTATION] = replace(record, cordoned=ours).encode()
    return patch
