"""Gates on objects. The presets' CRDs are stand-ins with upstream's names."""

import pytest

from plugins.module_utils.api import crds
from plugins.module_utils.api.client import Client
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.cluster.checks import View
from plugins.module_utils.errors import Failure
from plugins.plugin_utils.rollout.checks.gates import Gates
from plugins.plugin_utils.rollout.plan.presets import PRESETS
from plugins.plugin_utils.rollout.plan.settings import read_settings
from tests.support import accounts
from tests.support.foreign_crds import ForeignCrds

READY = {"api_version": "v1", "kind": "node", "condition": "Ready"}


def planned(client, **gate):
    settings = read_settings({"rollout_gates": [{"name": "mine", **gate}]})
    return " ".join(Gates(settings.effective()).warnings(View(client, ()), ["a"]))


def test_every_matching_object_must_pass_and_none_is_no_pass(cluster, client):
    cluster.add_node("a", {"pool": "good"})
    cluster.add_node("b", ready=False)
    assert planned(client, object={**READY, "selector": {"pool": "good"}}) == ""
    assert "b: its condition Ready is False, not True" in planned(client, object=READY)
    assert "no Node matches" in planned(client, object={**READY, "name": "c"})


@pytest.mark.parametrize(
    ("gate", "cause"),
    [
        ({"object": {**READY, "kind": "Nod"}}, "no kind Nod in v1"),
        ({"object": {**READY, "api_version": "example.com/v1"}}, "no kind node in example.com/v1"),
        ({"object": {**READY, "selector": "a in b"}}, "refused to list"),
        ({"preset": "rook_ceph"}, "no CRD cephclusters.ceph.rook.io"),
    ],
)
def test_a_gate_that_cannot_work_is_refused_by_name(client, gate, cause):
    with pytest.raises(Failure, match=f"The gate mine cannot work.*{cause}"):
        planned(client, **gate)


def test_a_preset_needs_its_grant(server, client):
    resource, anything = PRESETS["longhorn"].resource, {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    with ForeignCrds("longhorn", {resource: crds.definition(resource, anything, scope="Namespaced")}).installed(client):
        client.create(resource, {"metadata": {"name": "data"}, "spec": {}}, "default")
        with accounts.granted(server):
            reader = Client(Connection(kubeconfig=str(accounts.kubeconfig_of(server, "reader"))))
            with pytest.raises(Failure, match="RBAC does not allow the verb 'list' on 'volumes"):
                planned(reader, preset="longhorn")
        with accounts.granted(server, "gates"):
            assert "data: it is unknown" in planned(reader, preset="longhorn")
