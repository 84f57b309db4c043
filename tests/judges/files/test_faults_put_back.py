"""The judge must be able to fail. Each fault of release 44cabf8 is put back into today's undo, one at a time."""

import os
import re
import shutil
from contextlib import suppress
from unittest import mock

import pytest

from plugins.module_utils.host.files import exclusions, scope
from plugins.module_utils.host.files.aside import Aside
from plugins.module_utils.host.files.recording import Recorder
from plugins.module_utils.host.files.writer import Writer
from tests.judges.files import known_cases
from tests.judges.files.cases import judge, judge_seeds
from tests.judges.files.verdicts import LOST, NOT_RESTORED, TRESPASS, UNNAMED


def deletes_through_a_new_mount(monkeypatch):
    monkeypatch.setattr(Recorder, "changed_mounts", lambda *_arguments: [])


def deletes_a_new_file_for_good(monkeypatch):
    _set_nothing_aside_in(monkeypatch, "_clear")


def overwrites_with_no_copy(monkeypatch):
    _set_nothing_aside_in(monkeypatch, "_restore_file")


def takes_two_spellings_for_hard_links(monkeypatch):
    restore_names = Writer._restore_names

    def link_the_spellings(writer, names, wanted):
        restore_names(writer, names, wanted)
        for link in ("/lib", "/var/lib/kubelet"):
            folder = os.path.realpath(link)
            if folder != link and names[0].startswith(f"{folder}/"):
                spelling = link + names[0].removeprefix(folder)
                with suppress(OSError):
                    os.unlink(spelling)
                    os.link(names[0], spelling)

    monkeypatch.setattr(Writer, "_restore_names", link_the_spellings)


def does_not_cover_usr(monkeypatch):
    monkeypatch.setattr(scope, "_SYSTEM", ())


def does_not_cover_opt(monkeypatch):
    way = scope._way
    monkeypatch.setattr(scope, "_way", lambda machine, path, out: [] if path == "/opt" else way(machine, path, out))


def does_not_follow_the_links_in_etc(monkeypatch):
    monkeypatch.setattr(scope, "_links_in", lambda *_arguments: ())


def tells_credentials_by_a_pattern(monkeypatch):
    def of_name(path):
        return exclusions.CREDENTIAL if re.fullmatch(r"/etc/kubernetes/[^/]*\.conf", path) else ""

    monkeypatch.setattr(exclusions, "of_name", of_name)


def writes_through_a_repointed_link(monkeypatch):
    write = Writer.write

    def write_by_name_first(writer, wanted, moved):
        for path, entry in wanted.items():
            if entry and entry.is_recorded_file and os.path.realpath(path) != path:
                with suppress(OSError):
                    shutil.copyfile(writer._copies.copy_of(entry), path)
        write(writer, wanted, moved)

    monkeypatch.setattr(Writer, "write", write_by_name_first)


def names_everything_and_restores_nothing(monkeypatch):
    """No release had this one, but it would be the easy way to satisfy a judge."""
    monkeypatch.setattr(Writer, "write", lambda *_arguments: None)


def _set_nothing_aside_in(monkeypatch, name):
    method = getattr(Writer, name)

    def without_keeping(*arguments):
        with mock.patch.object(Aside, "keep"):
            method(*arguments)

    monkeypatch.setattr(Writer, name, without_keeping)


FAULTS = [
    (deletes_through_a_new_mount, known_cases.a_share_is_mounted_into_etc, TRESPASS),
    (deletes_a_new_file_for_good, known_cases.a_file_is_moved_into_etc, LOST),
    (overwrites_with_no_copy, known_cases.an_administrator_works_after_a_cancel, LOST),
    (takes_two_spellings_for_hard_links, known_cases.kubelets_folder_is_a_link, NOT_RESTORED),
    (does_not_cover_usr, known_cases.a_program_is_broken, UNNAMED),
    (does_not_cover_opt, known_cases.a_program_is_broken, UNNAMED),
    (does_not_follow_the_links_in_etc, known_cases.a_file_behind_a_link_is_broken, UNNAMED),
    (tells_credentials_by_a_pattern, known_cases.the_clouds_config_is_broken, NOT_RESTORED),
    (writes_through_a_repointed_link, known_cases.a_link_is_repointed, TRESPASS),
    (names_everything_and_restores_nothing, known_cases.a_program_is_broken, NOT_RESTORED),
]


@pytest.mark.parametrize(("put_back", "play", "verdict"), FAULTS, ids=[row[0].__name__ for row in FAULTS])
def test_a_known_case_and_a_random_one_both_find_the_fault(monkeypatch, put_back, play, verdict):
    put_back(monkeypatch)
    assert verdict in judge(play)[0].verdicts
    seed = next((seed for seed, outcome in judge_seeds(range(1, 301), 4) if verdict in outcome.verdicts), None)
    assert seed, "No random case has found it."
    monkeypatch.undo()
    assert dict(judge_seeds([seed]))[seed].faults == [], "The case must fail only because of the fault."
