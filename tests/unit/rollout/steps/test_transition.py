"""The transition function, over every phase and every event. Run this file to print the state diagram."""

from itertools import product

from plugins.module_utils.cluster import journal
from plugins.module_utils.cluster.journal import Entry, Journal
from plugins.plugin_utils.rollout.steps import transition
from plugins.plugin_utils.rollout.steps.transition import ADMISSIONS, MAINTENANCE, PROGRESS, Event, advance
from tests.support.commands import ROOT

PHASES = ("", *journal.IN_PROGRESS, journal.FAILED, *journal.CLOSED)
EVENTS = ADMISSIONS + PROGRESS + MAINTENANCE
TERMS = ("drains", "soaks", "commits", "undoable", "failed", "works")


def record(phase, **more):
    return Journal("c", "r", phase, (Entry("own", "v2"),), baselines={"devices": {"working": ["a"]}}, **more)


def every_move():
    for phase, kind, terms in product(PHASES, EVENTS, product([False, True], repeat=len(TERMS))):
        event = Event(kind, **dict(zip(TERMS, terms, strict=True)))
        yield phase, event, *advance(record(phase), event)


def diagram():
    edges = {}
    for phase, event, after, effects in every_move():
        if event.kind in ADMISSIONS:
            edges.setdefault(("[*]", after.phase), {})[event.kind] = None
        elif effects.write and after.phase != phase:
            edges.setdefault((phase, after.phase), {})[event.kind] = None
        elif event.kind == transition.REMOVED and effects.outcome:
            edges[phase, "[*]"] = [event.kind]
    lines = (f"    {start} --> {end}: {', '.join(kinds)}\n" for (start, end), kinds in edges.items())
    return f"```mermaid\nstateDiagram-v2\n{''.join(lines)}```\n"


def test_the_docs_have_the_diagram():
    assert diagram() in (ROOT / "docs/architecture.md").read_text(), f"Put this into the page:\n{diagram()}"


def test_every_event_has_an_answer_and_nothing_moves_unrecorded():
    for phase, event, after, effects in every_move():
        assert after.phase in PHASES
        assert effects.write or (after, effects.cordon, effects.evict) == (record(phase), None, False), (phase, event)


def test_a_touched_node_returns_to_service_only_once_it_was_verified_or_restored():
    for phase, event, _after, effects in every_move():
        parked = event.kind == transition.PARKED  # its cordon passes to the maintenance
        if effects.cordon is False and phase != journal.DRAIN and not (event.works or parked):
            assert event.kind in (transition.VERIFIED, transition.COMMITTED, transition.RESTORED), (phase, event)


def test_a_touched_node_never_passes_for_untouched():
    for phase, event, after, effects in every_move():
        if effects.write and after.phase in (journal.DRAIN, journal.DRAIN_FAILED):
            assert phase in ("", journal.DRAIN, *journal.CLOSED), (phase, event)


def test_a_failure_takes_a_node_out_of_service_unless_only_its_commit_failed():
    for phase, event, after, effects in every_move():
        if event.kind == transition.FAILURE and phase == journal.COMMIT:
            assert (after.phase, effects.cordon, effects.outcome) == (journal.COMMIT, None, "stranded")
        elif event.kind == transition.FAILURE and phase in journal.IN_PROGRESS:
            assert (after.phase, bool(effects.cordon)) in {(journal.ROLLBACK, event.drains), (journal.FAILED, True)}


def test_pods_are_evicted_only_behind_a_cordon_and_baselines_go_when_the_change_closes():
    for _phase, _event, after, effects in every_move():
        assert effects.cordon or not effects.evict
        assert not effects.write or bool(after.baselines) == after.unfinished


def test_a_finished_id_is_remembered_until_its_change_is_undone():
    done = advance(record(journal.SOAK, finished=("own@a#v1",)), Event(transition.VERIFIED, marks=("own@b#v2",)))[0]
    assert done.finished == ("own@a#v1", "own@b#v2")
    assert advance(done, Event(transition.TO_UNDO))[0].finished == ("own@a#v1",)


if __name__ == "__main__":
    print(diagram())
