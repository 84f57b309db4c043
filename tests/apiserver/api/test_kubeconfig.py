"""Each kubeconfig here is also given to kubectl, which is the judge of what must work."""

import base64
import json
import os
import socket
import subprocess
import tempfile

import pytest
import yaml

from lab.cache import kubernetes_programs
from plugins.module_utils.api import errors
from plugins.module_utils.api.client import Client
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.api.resources import NODES, Resource
from plugins.module_utils.errors import Failure
from tests.support.cluster import needs_kubernetes
from tests.support.relay import tunnel_proxy

WHO_AM_I = Resource("authentication.k8s.io", "v1", "selfsubjectreviews", "SelfSubjectReview")
EXEC_API = "client.authentication.k8s.io/v1"


def user_of(client):
    needs_kubernetes(28, "to say who a user is")
    return client.create(WHO_AM_I, {})["status"]["userInfo"]["username"]


def agreed_user(*paths):
    joined = os.pathsep.join(map(str, paths))
    ours = user_of(Client(Connection(kubeconfig=joined)))
    command = [kubernetes_programs() / "kubectl", "auth", "whoami", "-o", "jsonpath={.status.userInfo.username}"]
    theirs = subprocess.check_output(command, env={**os.environ, "KUBECONFIG": joined}, text=True)
    assert ours == theirs
    return theirs


@pytest.fixture
def admin(server):
    return yaml.safe_load(server.kubeconfig.read_text())["users"][0]["user"]


@pytest.fixture
def write(server, tmp_path):
    def kubeconfig(user, name="config", **cluster):
        content = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [
                {
                    "name": name,
                    "cluster": {"server": server.url, "certificate-authority": str(server.ca_cert), **cluster},
                }
            ],
            "users": [{"name": name, "user": user}],
        }
        (tmp_path / name).write_text(yaml.safe_dump(content))
        return tmp_path / name

    return kubeconfig


@pytest.fixture
def plugin(tmp_path):
    def credential_plugin(script):
        (tmp_path / "login").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "login").chmod(0o755)
        return {"exec": {"apiVersion": EXEC_API, "command": "./login", "interactiveMode": "Never"}}

    return credential_plugin


def printing(**status):
    return "cat <<'END'\n" + json.dumps({"apiVersion": EXEC_API, "kind": "ExecCredential", "status": status}) + "\nEND"


def test_the_first_current_context_wins_and_empty_or_missing_files_are_skipped(write, admin, tmp_path):
    (tmp_path / "empty").touch()
    first, second = write({**admin, "as": "first"}, "one"), write({**admin, "as": "second"}, "two")
    assert agreed_user(tmp_path / "missing", tmp_path / "empty", first, second) == "first"


def test_paths_are_relative_to_the_file(server, write, token, tmp_path):
    (tmp_path / "ca.crt").write_bytes(server.ca_cert.read_bytes())
    (tmp_path / "token").write_text(token() + "\n")
    assert "account-" in agreed_user(write({"tokenFile": "token"}, **{"certificate-authority": "ca.crt"}))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(write, admin, encoding):
    path = write(admin)
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert agreed_user(path) == "admin"


def test_the_server_name_for_tls(server, write, admin):
    by_name = server.url.replace("127.0.0.1", "localhost")
    assert agreed_user(write(admin, server=by_name, **{"tls-server-name": "127.0.0.1"})) == "admin"


def test_no_verification(write, admin):
    assert agreed_user(write(admin, **{"certificate-authority": None, "insecure-skip-tls-verify": True})) == "admin"


def test_proxy_url_is_used_with_its_login_whatever_no_proxy_says(server, write, admin, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with tunnel_proxy() as proxy:
        path = write(admin, **{"proxy-url": proxy.url.replace("//", "//me:p%40ss@")})
        assert user_of(Client(Connection(kubeconfig=str(path)))) == "admin"
        login = "Basic " + base64.b64encode(b"me:p@ss").decode()
        assert proxy.seen == [(server.url.removeprefix("https://"), login)]


def test_a_proxy_that_never_answers_times_out(write, admin):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        path = write(admin, **{"proxy-url": f"http://127.0.0.1:{silent.getsockname()[1]}"})
        client = Client(Connection(kubeconfig=str(path)))
        client.patience, client.read_seconds = 0, 0.2
        with pytest.raises(errors.Unavailable, match=r"through the proxy 127\.0\.0\.1: .*timed out"):
            user_of(client)


def test_a_plugin_that_gives_a_token(write, plugin, token):
    assert "account-" in agreed_user(write(plugin(printing(token=token()))))


def test_a_plugin_that_gives_a_certificate(write, plugin, admin):
    certificate, key = (base64.b64decode(admin[f"client-{part}-data"]).decode() for part in ("certificate", "key"))
    assert agreed_user(write(plugin(printing(clientCertificateData=certificate, clientKeyData=key)))) == "admin"


@pytest.mark.parametrize("authority", ["file", "data"])
def test_a_plugin_is_told_of_the_cluster_what_kubectl_tells_it(server, write, plugin, token, tmp_path, authority):
    user = plugin(f'echo "$KUBERNETES_EXEC_INFO" >> {tmp_path}/told\n{printing(token=token())}')
    user["exec"]["provideClusterInfo"] = True
    data = base64.b64encode(server.ca_cert.read_bytes()).decode()
    cluster = {"extensions": [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "ours"}}]}
    if authority == "data":
        cluster.update({"certificate-authority": None, "certificate-authority-data": data})
    agreed_user(write(user, **cluster))
    told = filter(None, (tmp_path / "told").read_text().splitlines())
    ours, theirs = (json.loads(line)["spec"]["cluster"] for line in told)
    assert ours == theirs
    assert ours["certificate-authority-data"] == data


def test_a_plugin_that_fails_is_reported_as_that(write, plugin):
    with pytest.raises(errors.CredentialError, match=r"plugin .*login failed.*session expired"):
        Client(Connection(kubeconfig=str(write(plugin("echo session expired >&2; exit 3")))))


@pytest.mark.parametrize("source", ["plugin", "file"])
def test_a_rejected_token_is_loaded_again(server, cluster, write, plugin, token, tmp_path, source):
    def store(bearer):
        (tmp_path / "token").write_text(bearer)
        return plugin(printing(token=bearer)) if source == "plugin" else {"tokenFile": "token"}

    cluster.add_node("a")
    client = Client(Connection(kubeconfig=str(write(store("no-longer-valid")))))
    store(token("get", "nodes"))
    assert client.wait_for(lambda: client.get(NODES, "a"), 5)


def test_a_token_that_expires_during_a_wait_is_renewed(server, write, token, tmp_path):
    (tmp_path / "token").write_text(token())
    client = Client(Connection(kubeconfig=str(write({"tokenFile": "token"}))))
    first = user_of(client)
    (tmp_path / "token").write_text(token())
    server.kubectl("delete", "serviceaccount", first.rpartition(":")[2])
    # The server goes on accepting the old token for some seconds, from its cache.
    assert client.wait_for(lambda: user_of(client) != first, 60)


def test_a_token_replaces_the_kubeconfigs_certificate(server, token):
    assert "account-" in user_of(Client(Connection(kubeconfig=str(server.kubeconfig), api_key=token())))


def test_no_key_is_left_on_disk(server, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert user_of(Client(Connection(kubeconfig=str(server.kubeconfig)))) == "admin"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("users:\n- user: {token: hunter2\n", "not valid YAML at line 3"),
        (
            "{current-context: a, contexts: [{name: a, context: {cluster: a}}], "
            "clusters: [{name: a, cluster: {server: s, insecure-skip-tls-verify: 'false'}}]}",
            "Take off the quotes",
        ),
        ("just text", "is not a kubeconfig"),
        ("contexts: []", "has no current-context"),
        ("current-context: b\ncontexts: [{name: a}]", "has no context 'b'. It has: a"),
    ],
)
def test_a_broken_file_is_named_and_not_quoted(tmp_path, content, message):
    (tmp_path / "config").write_text(content)
    with pytest.raises(Failure, match=message) as raised:
        Client(Connection(kubeconfig=str(tmp_path / "config")))
    assert "hunter2" not in str(raised.value)
