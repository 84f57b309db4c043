"""What the processes of one playbook share."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from plugins.module_utils.errors import Failure
from plugins.plugin_utils.store import Store


def test_hosts_that_poll_together_read_once(tmp_path):
    reads = []

    def poll(host):
        return Store(tmp_path).shared("requests", 3600, lambda: reads.append(host) or "listed")

    with ThreadPoolExecutor(8) as hosts:
        assert set(hosts.map(poll, range(50))) <= {None, "listed"}
    assert (poll("late"), len(reads)) == ("listed", 1)


def test_an_old_answer_is_read_anew_and_nobody_waits_for_that(tmp_path):
    store, meanwhile = Store(tmp_path), []
    assert store.shared("requests", 0, lambda: "old") == "old"

    def read():
        meanwhile.append(store.shared("requests", 3600, lambda: "needless"))
        return "new"

    assert (store.shared("requests", 3600, read), meanwhile) == ("new", ["old"])


def test_a_failed_read_is_left_to_the_next_poll(tmp_path):
    def refuse():
        raise Failure("no answer")

    with pytest.raises(Failure):
        Store(tmp_path).shared("requests", 0, refuse)
    assert Store(tmp_path).shared("requests", 0, lambda: "listed") == "listed"
