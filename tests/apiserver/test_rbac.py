"""What the shipped accounts may not do. The tests on the lab show that what they may do is enough."""

import pytest
import yaml

from plugins.module_utils.api.resources import Resource
from plugins.plugin_utils.rollout.steps.access import REVIEWS
from tests.support import accounts

SUBJECT_REVIEWS = Resource(REVIEWS.group, "v1", "subjectaccessreviews", "SubjectAccessReview")
DANGEROUS = [
    {"verb": "get", "resource": "secrets", "namespace": "kube-system"},
    {"verb": "list", "resource": "secrets", "namespace": "default"},
    {"verb": "create", "resource": "secrets", "namespace": "kube-system"},
    {"verb": "create", "resource": "pods", "namespace": "default"},
    {"verb": "create", "resource": "pods", "subresource": "exec", "namespace": "default"},
    {"verb": "delete", "resource": "nodes"},
    {"verb": "get", "resource": "nodes", "subresource": "proxy"},
    {"verb": "create", "group": "apiextensions.k8s.io", "resource": "customresourcedefinitions"},
    {"verb": "create", "group": "rbac.authorization.k8s.io", "resource": "clusterrolebindings"},
    {
        "verb": "update",
        "group": "certificates.k8s.io",
        "resource": "certificatesigningrequests",
        "subresource": "approval",
    },
    {
        "verb": "patch",
        "group": "coordination.k8s.io",
        "resource": "leases",
        "namespace": "kube-system",
        "name": "kube-scheduler",
    },
]
CORDON = {"verb": "patch", "resource": "nodes"}


def allowed(client, account, needs):
    def ask(need):
        spec = {"user": f"system:serviceaccount:nodesmith:{account}", "resourceAttributes": need}
        return client.create(SUBJECT_REVIEWS, {"spec": spec})["status"]["allowed"]

    return list(filter(ask, needs))


def test_nothing_dangerous_comes_without_its_grant(server, client):
    with accounts.granted(server, *accounts.GRANTS):
        assert allowed(client, "reader", [*DANGEROUS, CORDON]) == []
        assert allowed(client, "rollout", DANGEROUS)
    assert client.wait_for(lambda: allowed(client, "rollout", [*DANGEROUS, CORDON]) == [CORDON], 5)


@pytest.mark.parametrize("file", sorted(accounts.RBAC.rglob("*.yml")), ids=lambda file: file.stem)
def test_a_file_has_no_wildcard_and_the_manual_lists_it(file):
    rules = [rule for item in yaml.safe_load(file.read_text())["items"] for rule in item.get("rules", [])]
    assert [rule for rule in rules if any("*" in values for values in rule.values())] == []
    if file.name == "read.yml":
        assert {verb for rule in rules for verb in rule["verbs"]} <= {"get", "list", "watch"}
    assert f"`{file.name}`" in (accounts.RBAC.parent / "docs/reference/access.md").read_text()
