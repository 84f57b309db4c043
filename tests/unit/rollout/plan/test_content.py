"""Random histories of one node and one role. The host's true state is kept beside the journal, and judges it."""

import random
from dataclasses import replace

import pytest

from plugins.module_utils.cluster import journal
from plugins.module_utils.cluster.journal import Content, Entry, Journal
from plugins.plugin_utils.rollout.plan.content import is_needed
from plugins.plugin_utils.rollout.plan.contract import Component, checked_change
from plugins.plugin_utils.rollout.steps import transition
from plugins.plugin_utils.rollout.steps.transition import Event, advance

ROLE = Component("mine", "mine", frozenset({"main"}), True, digest="files")
SUCCESS = (transition.TO_APPLY, transition.DRAINED, transition.APPLIED, transition.VERIFIED)
FAILURE = (transition.TO_APPLY, transition.DRAINED, transition.FAILURE, transition.RESTORED)
TAKEN_BACK = (transition.TO_UNDO, transition.RESTORED)


def after(record, kinds, role, change):
    """The journal goes through its stored form at each step."""
    record = replace(record, components=(Entry("mine", change.hash, content=change.content),))
    marks = tuple(filter(None, [role.mark(change.hash)]))
    contents = (Content("mine", role.rollout_id, change.content),)
    for kind in kinds:
        record, _effects = advance(record, Event(kind, undoable=True, marks=marks, contents=contents))
        record = journal.read({"metadata": {"name": "a", "annotations": {journal.ANNOTATION: record.encode()}}})
    return record


@pytest.mark.parametrize("seed", range(50))
def test_a_role_that_nobody_can_inspect_is_skipped_only_where_the_host_has_it(seed):
    chance, record, on_host = random.Random(seed), Journal("c", "r", journal.DONE, ()), None
    for _run in range(30):
        role = replace(ROLE, rollout_id=chance.choice(["", "", "one", "two"]))
        change = replace(checked_change(role, None), content=chance.choice("ABC"))
        if not is_needed(record, role, change):
            # A finished id is skipped even after another id has changed the host.
            assert on_host == change.content or role.rollout_id
        elif chance.random() < 0.2:
            record = after(record, FAILURE, role, change)
        else:
            record = after(record, SUCCESS, role, change)
            assert not is_needed(record, role, change)
            assert is_needed(record, role, replace(change, content="edited"))
            if chance.random() < 0.2:
                record = after(record, TAKEN_BACK, role, change)
                assert is_needed(record, role, change)
            else:
                on_host = change.content
