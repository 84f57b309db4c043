"""Answers as Prometheus's kin give them. The server is a stand-in; tests/e2e asks the real Prometheus."""

import http.server
import json
import threading

import pytest

from plugins.plugin_utils.rollout.checks import signals
from plugins.plugin_utils.rollout.plan.gates import read_gate

WHOLE = {"status": "success", "data": {"resultType": "vector", "result": [{"metric": {}, "value": [0, "0.5"]}]}}


@pytest.fixture
def ask():
    """Return a function that puts a query to a server, which gives that answer to the tenant `s3cret` alone."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.headers["X-Scope-OrgID"] != "s3cret":
                self.send_response(401)
                self.end_headers()
                self.wfile.write(f"no tenant {self.headers['X-Scope-OrgID']}".encode())
                return
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(server.answer).encode())

    def query(answer, tenant="s3cret"):
        server.answer = answer
        given = {"url": f"http://127.0.0.1:{server.server_port}", "query": "up", "max": 1}
        gate = read_gate({"name": "mine", "prometheus": {**given, "headers": {"X-Scope-OrgID": tenant}}}, "gate")
        return signals.query(gate["prometheus"])

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield query
        server.shutdown()


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"isPartial": False, "warnings": None},
        {"warnings": ['PromQL info: metric might not be a counter, name does not end in _total: "up"']},
        {"infos": ["PromQL info: ignored histogram in sum aggregation"]},
    ],
)
def test_a_whole_answer_counts(ask, more):
    assert ask({**WHOLE, **more}) == [({}, 0.5)]


@pytest.mark.parametrize(
    "more", [{"isPartial": True}, {"warnings": ["PromQL info: a hint", "no store of the tenant s3cret answers"]}]
)
def test_a_part_of_the_data_is_no_data(ask, more):
    with pytest.raises(signals.NoData, match="only a part of its data") as failure:
        ask({**WHOLE, **more})
    assert not isinstance(failure.value, signals.Misdirected)
    assert "s3cret" not in str(failure.value)


def test_a_header_that_the_server_quotes_is_hidden(ask):
    with pytest.raises(signals.Misdirected, match=r"HTTP 401: no tenant \(hidden\)") as failure:
        ask(WHOLE, "an0ther")
    assert "an0ther" not in str(failure.value)
