"""A role succeeds, kubelet keeps its heartbeat, and the node is broken. No budget or soak stops the run by luck."""

import json
import uuid
from contextlib import contextmanager

import pytest

from plugins.module_utils.api.client import Client
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.api.resources import NODES, PODS
from plugins.module_utils.cluster import journal, lock
from tests.support import accounts
from tests.support.commands import Project
from tests.support.rollouts import Rollouts
from tests.support.watching import NodeWatcher, assert_nothing_left_over, eventually, phase_of

CANARY, SECOND = HOSTS = ("worker-1", "worker-3")
CONFIG, NETWORK = "/etc/containerd/config.toml", "/etc/cni/net.d/10-lab.conflist"
# As Calico and Multus do, it asks after the pod. A real one has a folder of kubelet's.
PICKY_PLUGIN = r"""#!/bin/sh
config=$(cat)
uid=$(echo "$CNI_ARGS" | sed -n 's/.*K8S_POD_UID=\([^;]*\).*/\1/p')
if [ "$CNI_COMMAND" = ADD ] && [ ! -d "/var/lib/kubelet/pods/$uid" ]; then
    echo '{"code": 999, "msg": "pods not found"}'
    exit 1
fi
echo "$config" | /usr/lib/cni/bridge
"""
PICKY_RUNTIME = r"""#!/bin/sh
case " $* " in
*" create "*) grep -qs 'container-type":"sandbox' config.json || exit 1 ;;
esac
exec /root/runc "$@"
"""


def editing(file, script):
    """The harm and its mending."""
    return {
        "breaker_harm": f"cp {file} /root/good && sed -i '{script}' {file} && systemctl restart containerd",
        "breaker_mend": f"cp /root/good {file} && systemctl reset-failed containerd && systemctl restart containerd",
    }


def moving(file):
    return {"breaker_harm": f"mv {file} /root/moved", "breaker_mend": f"mv /root/moved {file}"}


@pytest.fixture(scope="module", autouse=True)
def no_budget(lab):
    budget = json.loads(lab.kubectl("get", "pdb", "web", "--output=json"))
    lab.kubectl("delete", "pdb", "web")
    yield
    lab.kubectl("create", "--filename=-", stdin=json.dumps({**budget, "metadata": {"name": "web"}}))


@pytest.fixture
def client(lab):
    return Client(Connection(kubeconfig=str(lab.kubeconfig)))


@pytest.fixture
def rollouts(lab, client, tmp_path):
    with NodeWatcher(lab.kubeconfig) as watcher:
        running = Rollouts(Project(tmp_path), watcher, None)
        running.usual.update(rollout_role="breaker", rollout_id=uuid.uuid4().hex, rollout_hosts=",".join(HOSTS))
        running.usual.update(rollout_ready_timeout=20, rollout_gate_timeout=5)
        yield running
    for node in HOSTS:
        forget = {"metadata": {"annotations": {journal.ANNOTATION: None}}, "spec": {"unschedulable": None}}
        client.patch(NODES, node, forget)
    lab.kubectl("delete", "lease", "--namespace", lock.NAMESPACE, lock.NAME, "--ignore-not-found")


@pytest.fixture
def fails(client, rollouts):
    def run(*causes, outcome="rolled_back", **variables):
        finished = rollouts.run(**variables).failed(*causes)
        assert rollouts.outcomes() == {CANARY: outcome, SECOND: "deferred"}, finished.output
        assert rollouts.watcher.ever_cordoned == [CANARY]
        if outcome == "rolled_back":
            assert_nothing_left_over(client)
        return finished

    return run


@contextmanager
def workload(lab, kind, name, script, **pod):
    labels = {"matchLabels": {"app": name}}
    container = {"name": "main", "image": lab.pod_image, "command": ["sh", "-c", script]}
    container["volumeMounts"] = [{"name": "host", "mountPath": "/host"}]
    spec = {"containers": [container], "volumes": [{"name": "host", "hostPath": {"path": "/root"}}], **pod}
    template = {"metadata": {"labels": {"app": name}}, "spec": {**spec, "terminationGracePeriodSeconds": 0}}
    whole = {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}}
    lab.kubectl(
        "create", "--filename=-", stdin=json.dumps({**whole, "spec": {"selector": labels, "template": template}})
    )
    try:
        yield lambda: lab.kubectl("rollout", "status", f"{kind}/{name}", "--timeout=60s")
    finally:
        lab.kubectl("delete", kind, name, "--cascade=foreground")


def test_the_cni_plugin_is_removed(fails):
    fails("No sandbox gets a network", 'failed to find plugin "bridge"', **moving("/usr/lib/cni/bridge"))


def test_kubelet_is_left_room_for_two_pods(fails):
    config = "/var/lib/kubelet/config.yaml"
    harm = f"cp {config} /root/good && echo 'maxPods: 2' >> {config} && systemctl restart kubelet"
    mend = f"cp /root/good {config} && systemctl restart kubelet"
    fails("pods has fallen from 110 to 2", breaker_harm=harm, breaker_mend=mend, rollout_ready_timeout=12)


def test_an_answer_that_no_host_can_give_stops_the_run_before_it_begins(lab, rollouts):
    """The second node has no label that says etcd, and its member's certificate is nowhere."""
    lab.exec(SECOND, "systemd-run --unit=member python3 -m http.server --bind 127.0.0.1 2379")
    try:
        eventually(lambda: lab.exec(SECOND, "ss -Hltn 'sport = :2379'"))
        rollouts.run().failed(f"On {SECOND}, etcd's quorum cannot be read", "add etcd to rollout_skip_checks")
        rollouts.run("--check").ok()
    finally:
        lab.exec(SECOND, "systemctl stop member")
    without_root = {"ansible_become_user": "nobody", "rollout_undo": "role"}
    rollouts.run(**without_root).failed("need root", "Nothing was changed")
    assert rollouts.watcher.ever_cordoned == []


def test_a_node_that_starts_no_pod_before_the_change_is_no_canary(lab, rollouts):
    lab.exec(CANARY, "mv /usr/sbin/runc /root/runc")
    try:
        everywhere = {"rollout_hosts": "k8s_workers", "rollout_max_unavailable": 3, "rollout_max_per_domain": 2}
        run = rollouts.run(rollout_serial=[1, 3], rollout_max_batches=2, rollout_drain="never", **everywhere).ok()
    finally:
        lab.exec(CANARY, "mv /root/runc /usr/sbin/runc")
    assert f"{CANARY} started no sandbox before the change, so it does not count as a canary" in run.text
    assert sorted(rollouts.outcomes().values()) == ["changed", "changed", "deferred", "deferred"]


@pytest.mark.slow
def test_the_runtime_starts_sandboxes_but_no_container(lab, fails):
    runtime = "/usr/sbin/runc"
    (lab.root(CANARY) / "root/picky").write_text(PICKY_RUNTIME)
    harm = {"breaker_harm": f"mv {runtime} /root/runc && install /root/picky {runtime}"}
    with workload(lab, "Deployment", "tied", "sleep 600", nodeSelector={"kubernetes.io/hostname": CANARY}) as ready:
        ready()
        mend = {"breaker_mend": f"mv /root/runc {runtime}", "rollout_soak_seconds": 2}
        fails("Pods that landed on the node did not start", "default/tied-", **harm, **mend)


@pytest.mark.slow
def test_the_default_runtime_is_a_missing_binary(fails):
    fails("No sandbox starts", "/no/runc", **editing(CONFIG, 's|SystemdCgroup.*|BinaryName = "/no/runc"|'))


@pytest.mark.slow
def test_the_default_runtime_has_a_name_that_does_not_exist(fails):
    fails("The runtime does not answer", "nowhere", **editing(CONFIG, 's|runtime_name = .*|runtime_name = "nowhere"|'))


@pytest.mark.slow
def test_a_daemonsets_pod_crashes_and_one_that_crashed_before_does_not_count(lab, rollouts, fails):
    script = "while [ ! -e /host/crash ]; do sleep 0.2; done; exit 3"
    with workload(lab, "DaemonSet", "agent", script) as ready:
        ready()
        harm = {"breaker_harm": "touch /root/crash", "breaker_mend": "true"}
        fails("own pods were not Ready", "default/agent-", outcome="stranded", rollout_ready_timeout=11, **harm)
        lab.exec(SECOND, "touch /root/crash")
        there = ("--selector=app=agent", f"--field-selector=spec.nodeName={SECOND}", "--no-headers")
        eventually(lambda: "CrashLoopBackOff" in lab.kubectl("get", "pods", *there))
        run = rollouts.run(rollout_hosts=SECOND, rollout_max_unavailable=2, rollout_max_per_domain=2).ok()
        assert f"{SECOND}: DaemonSet default/agent is not healthy before the change" in run.text
    for node in HOSTS:
        lab.exec(node, "rm /root/crash")


@pytest.mark.slow
def test_a_unit_that_ran_has_failed(lab, fails):
    lab.exec(
        CANARY, "systemd-run --unit=vital sh -c 'until rm /root/die; do sleep 0.2; done 2>&-; echo it failed; exit 1'"
    )
    harm = {"breaker_harm": "touch /root/die; sleep 1", "breaker_mend": "systemctl restart vital"}
    fails("A unit that ran before has failed: vital.service. Its log says: it failed", **harm)
    lab.exec(CANARY, "systemctl stop vital")


@pytest.mark.slow
def test_a_handler_is_gone(lab, fails):
    runtime = '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.other]\nruntime_type = "io.containerd.runc.v2"'
    lab.exec(CANARY, f"cp {CONFIG} /root/first; echo '{runtime}' >> {CONFIG}; systemctl restart containerd")
    try:
        fails("lost a runtime handler: other", **editing(CONFIG, "/runtimes.other/,$d"))
    finally:
        lab.exec(CANARY, f"cp /root/first {CONFIG}; systemctl restart containerd")


@pytest.mark.slow
def test_a_typo_stops_containerd_and_the_next_step_repairs_it(client, rollouts, fails):
    typo = editing(CONFIG, "$a max_concurrent_downloads = ten")
    fails(
        "containerd.service. Its log says",
        "failed to load TOML",
        outcome="stranded",
        rollout_on_failure="leave",
        **typo,
    )
    rollouts.follow_advice(CANARY).ok()
    assert_nothing_left_over(client)


@pytest.mark.slow
def test_the_evicted_pods_can_run_nowhere(lab, rollouts):
    with workload(lab, "Deployment", "picky", "sleep 600", nodeSelector={"fit": "yes"}) as ready:
        lab.kubectl("label", "node", CANARY, "fit=yes")
        ready()
        lab.kubectl("label", "node", CANARY, "fit-")
        rollouts.run().failed(
            "Deployment default/picky has 0 of its 1 Ready pods", "node affinity/selector", "No node is to blame"
        )
    assert rollouts.outcomes() == {CANARY: "changed", SECOND: "deferred"}
    assert not rollouts.node(CANARY)["failed"]


@pytest.mark.slow
def test_a_pod_that_lands_in_the_soak_does_not_start(lab, client, rollouts, fails):
    volumes = [{"name": "host", "hostPath": {"path": "/srv", "type": "Directory"}}]
    with workload(
        lab, "Deployment", "tied", "sleep 600", nodeSelector={"kubernetes.io/hostname": CANARY}, volumes=volumes
    ) as ready:
        ready()
        fails("Pods that landed on the node did not start", "default/tied-", rollout_soak_seconds=2, **moving("/srv"))


@pytest.mark.slow
def test_a_network_that_refuses_unknown_pods_is_probed_by_its_plugins_and_the_users_pod(lab, client, rollouts, fails):
    (lab.root(CANARY) / "usr/lib/cni/picky").write_text(PICKY_PLUGIN)
    lab.exec(
        CANARY, f'chmod +x /usr/lib/cni/picky; cp {NETWORK} /root/first; sed -i \'s/: "bridge"/: "picky"/\' {NETWORK}'
    )
    restricted = {"runAsNonRoot": True, "runAsUser": 65534, "seccompProfile": {"type": "RuntimeDefault"}}
    restricted |= {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    container = {"name": "probe", "image": lab.pod_image, "command": ["true"], "securityContext": restricted}
    probe = {"metadata": {"namespace": "nodesmith-probe"}, "spec": {"containers": [container]}}
    try:
        fails("The pod network was not probed", "pods not found", "picky is missing", **moving("/usr/lib/cni/picky"))
        rollouts.run(rollout_probe_pod=probe).failed("rollout_probe_pod cannot run", "Nothing was changed")
        with accounts.granted(lab, "kata-probe"):
            fails("rollout_probe_pod did not pass", rollout_probe_pod=probe, **moving("/usr/lib/cni/bridge"))
            rollouts.run(rollout_probe_pod=probe, rollout_hosts=CANARY).ok()
        eventually(lambda: not any("probe" in pod["metadata"]["name"] for pod in client.list(PODS)))
    finally:
        lab.exec(CANARY, f"cp /root/first {NETWORK}")


@pytest.mark.slow
def test_kubelets_disk_is_filled(lab, client, fails):
    lab.exec(
        CANARY,
        "systemctl stop kubelet; mkdir /small; mount -t tmpfs -o size=50m small /small;"
        "echo KUBELET_EXTRA_ARGS=--root-dir=/small > /etc/default/kubelet;"
        "sed -i 's/nodefs.available: 0%/nodefs.available: 10%/' /var/lib/kubelet/config.yaml;"
        "echo 'evictionPressureTransitionPeriod: 1s' >> /var/lib/kubelet/config.yaml; systemctl start kubelet",
    )
    try:
        fails("It has DiskPressure", breaker_harm="fallocate -l 48m /small/fill", breaker_mend="rm /small/fill")
        assert phase_of(client.get(NODES, CANARY)) == journal.ROLLED_BACK
    finally:
        lab.reset(CANARY)
