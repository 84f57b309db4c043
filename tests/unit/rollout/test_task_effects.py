"""The results are shaped as those of ansible.builtin.user."""

from plugins.plugin_utils.rollout.runner.task_effects import is_unrecorded, written_paths


def test_a_home_folder_counts_only_if_the_task_has_touched_it():
    created = {"home": "/home/new", "create_home": True, "system": False}
    joined = {"home": "/home/old", "append": True, "move_home": False}
    removed = {"name": "old", "state": "absent", "remove": True, "force": False}
    assert [written_paths("ansible.builtin.user", result) for result in (created, joined)] == [{"/home/new"}, set()]
    assert [is_unrecorded("user", [result], False) for result in (created, joined, removed)] == [False, False, True]
