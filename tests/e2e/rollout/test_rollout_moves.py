"""How often the real scheduler moves each pod in a rollout. The pods of a StatefulSet keep their names."""

import json
from collections import Counter, defaultdict
from contextlib import contextmanager, nullcontext

import pytest

from plugins.module_utils.api.resources import name_of
from plugins.module_utils.cluster import marks
from tests.support.commands import Project
from tests.support.rollouts import Rollouts
from tests.support.watching import Watcher

PODS = 12
ADMISSION = "admissionregistration.k8s.io/v1"


class Lives(Watcher):
    def __init__(self, kubeconfig):
        super().__init__(kubeconfig, "/api/v1/namespaces/default/pods?watch=1&labelSelector=app%3Dmoving")
        self.uids = defaultdict(set)

    def see(self, pod):
        self.uids[name_of(pod)].add(pod["metadata"]["uid"])


@contextmanager
def existing(lab, *objects):
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    lab.kubectl("create", "--filename=-", stdin=listed)
    try:
        yield
    finally:
        lab.kubectl("delete", "--filename=-", "--cascade=foreground", stdin=listed)


def steering_refused(lab):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["nodes"]}
    untainted = f"!has(object.spec.taints) || object.spec.taints.all(it, it.key != '{marks.AWAITING}')"
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": untainted}]}
    binding = {"policyName": "no-steering", "validationActions": ["Deny"]}
    named = {"apiVersion": ADMISSION, "metadata": {"name": "no-steering"}}
    return existing(
        lab,
        {**named, "kind": "ValidatingAdmissionPolicy", "spec": policy},
        {**named, "kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    )


def moves(lab, rollouts, steered):
    """The number of pods for each number of moves."""
    labels = {"app": "moving"}
    pod = {"containers": [{"name": "main", "image": lab.pod_image}], "terminationGracePeriodSeconds": 0}
    spec = {"replicas": PODS, "podManagementPolicy": "Parallel", "selector": {"matchLabels": labels}}
    spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
    workload = {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "moving"}, "spec": spec}
    with nullcontext() if steered else steering_refused(lab), Lives(lab.kubeconfig) as lives, existing(lab, workload):
        lab.kubectl("rollout", "status", "statefulset/moving", "--timeout=120s")
        output = rollouts.run(rollout_id=f"steered-{steered}".lower()).ok().text
    assert ("marks cannot be updated" in output) != steered
    assert set(rollouts.outcomes().values()) == {"changed"}
    counts = Counter(len(uids) - 1 for uids in lives.uids.values())
    print(f"{'With' if steered else 'Without'} steering, pods by their moves: {dict(sorted(counts.items()))}")
    return counts


@pytest.mark.slow
def test_steering_moves_only_the_canarys_pods_twice(lab, tmp_path):
    rollouts = Rollouts(Project(tmp_path), None, None)
    rollouts.usual.update(rollout_role="breaker", breaker_harm="true", breaker_mend="true", rollout_max_unavailable=1)

    steered, unsteered = moves(lab, rollouts, True), moves(lab, rollouts, False)

    assert steered.total() == unsteered.total() == PODS
    assert set(steered) == {1, 2}
    assert steered[2] <= PODS // len(lab.nodes) + 1
    assert sum(steered.elements()) <= sum(unsteered.elements())
