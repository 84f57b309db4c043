import threading
import time

import pytest

from plugins.module_utils.api.client import Client
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.api.resources import NODES
from plugins.plugin_utils.rollout.steps import live_fleet
from plugins.plugin_utils.rollout.steps.live_fleet import LiveFleet
from tests.support.watching import eventually


@pytest.fixture
def fleet_of(monkeypatch, cluster):
    """Three nodes count as a large cluster here. `lists` of the result counts how often they were listed."""
    monkeypatch.setattr(live_fleet, "MOST_NODES_TO_LIST", 2)
    cluster.add_nodes("abc", zone="north")
    made = []

    def make(client):
        fleet, real_list = LiveFleet(client, "topology.kubernetes.io/zone"), client.list
        fleet.lists = 0

        def counted(*arguments, **options):
            fleet.lists += 1
            return real_list(*arguments, **options)

        monkeypatch.setattr(client, "list", counted)
        made.append(fleet)
        return fleet

    yield make
    for fleet in made:
        if fleet._watched:
            fleet._watched.stop()


def silence_watches(client, monkeypatch):
    monkeypatch.setattr(client.session, "lines", lambda *_arguments: iter(threading.Event().wait, None))


def test_a_large_cluster_is_listed_once_and_its_changes_show(fleet_of, client, cluster):
    fleet = fleet_of(client)
    assert {name: node.domain for name, node in fleet.read().items()} == dict.fromkeys("abc", "north")
    time.sleep(live_fleet.WATCH_SECONDS + live_fleet.GRACE_SECONDS)  # The first watch ends without any news.
    cluster.set_ready("a", False)
    cluster.add_node("d")
    client.delete(NODES, "b")
    eventually(lambda: {name: node.ready for name, node in fleet.read().items()} == {"a": False, "c": True, "d": True})
    assert fleet.lists == 1


def test_what_the_run_has_written_shows_before_the_watch_tells_of_it(fleet_of, client, monkeypatch):
    silence_watches(client, monkeypatch)
    monkeypatch.setattr(live_fleet, "GRACE_SECONDS", 100)
    fleet = fleet_of(client)
    fleet.read()
    client.patch(NODES, "a", {"spec": {"unschedulable": True}})
    client.delete(NODES, "b")
    assert {name: node.cordoned for name, node in fleet.read({"a", "b"}).items()} == {"a": True, "c": False}
    assert fleet.lists == 1


def test_a_watch_that_has_fallen_silent_is_not_believed(fleet_of, client, cluster, monkeypatch):
    silence_watches(client, monkeypatch)
    fleet = fleet_of(client)
    fleet.read()
    cluster.set_ready("a", False)
    time.sleep(live_fleet.WATCH_SECONDS + live_fleet.GRACE_SECONDS)
    assert not fleet.read()["a"].ready


def test_an_account_that_may_not_watch_lists_again(fleet_of, server, token, cluster, monkeypatch):
    monkeypatch.setattr(live_fleet, "GRACE_SECONDS", 1000)
    fleet = fleet_of(Client(Connection(host=server.url, ca_cert=str(server.ca_cert), api_key=token("list", "nodes"))))
    fleet.read()
    cluster.set_ready("a", False)
    eventually(lambda: not fleet.read()["a"].ready)


def test_a_small_cluster_is_listed_for_each_look(fleet_of, client):
    client.delete(NODES, "c")
    fleet = fleet_of(client)
    assert [list(fleet.read()), list(fleet.read()), fleet.lists] == [["a", "b"], ["a", "b"], 2]
