import pytest

from plugins.module_utils.api import watches
from plugins.module_utils.api.client import Client
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.api.errors import Unavailable
from plugins.module_utils.api.resources import PODS


def looks(client, nodes, source, change, seconds=60):
    """Make the change during the first look, and go on until a later look names a node."""
    seen = []

    def look(changed):
        seen.append(changed)
        if len(seen) == 1:
            change()
        return len(seen) > 1 and bool(changed)

    assert watches.follow(client, nodes, [source], look, seconds)
    return [changed for changed in seen if changed]


@pytest.fixture
def no_renewal(monkeypatch):
    monkeypatch.setattr(watches, "RENEW_SECONDS", 100)


@pytest.mark.usefixtures("no_renewal")
def test_only_the_nodes_that_changed_are_looked_at_again(client, cluster):
    cluster.add_nodes("abc")

    def change():
        cluster.set_ready("c", False)
        cluster.set_ready("b", False)

    assert looks(client, ["a", "b"], watches.OF_NODES, change) == [{"a", "b"}, {"b"}]


@pytest.mark.usefixtures("no_renewal")
def test_a_pod_that_goes_names_its_node(client, cluster):
    cluster.add_pod("web", "b")
    assert looks(client, ["a", "b"], watches.OF_PODS, lambda: client.delete(PODS, "web", "default"))[1:] == [{"b"}]


@pytest.mark.usefixtures("no_renewal")
def test_without_the_right_to_watch_all_nodes_are_polled(server, token):
    narrow = Client(Connection(host=server.url, ca_cert=str(server.ca_cert), api_key=token("list", "nodes")))
    assert looks(narrow, ["a", "b"], watches.OF_NODES, lambda: None, 1000) == [{"a", "b"}] * 2


@pytest.mark.usefixtures("no_renewal")
def test_the_last_look_is_at_all_nodes(client):
    assert looks(client, ["a"], watches.OF_NODES, lambda: None, 0.5) == [{"a"}] * 2


def test_a_watch_that_ends_is_followed_by_a_look_at_all_nodes(client, monkeypatch):
    monkeypatch.setattr(watches, "RENEW_SECONDS", 1)
    assert looks(client, ["a", "b"], watches.OF_NODES, lambda: None, 1000) == [{"a", "b"}] * 2


@pytest.mark.usefixtures("no_renewal")
def test_a_look_that_meets_an_outage_gets_its_nodes_again(client):
    def outage():
        raise Unavailable("down")

    assert looks(client, ["a"], watches.OF_NODES, outage, 1000) == [{"a"}] * 2
