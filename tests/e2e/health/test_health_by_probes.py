"""The probe Pod, the runtime's stand-in for it, and their traffic."""

import os
import signal
import time
from contextlib import contextmanager

import pytest

from plugins.module_utils.api.resources import NETWORK_POLICIES, NODES, PODS
from plugins.module_utils.cluster import journal
from tests.e2e.health.harms import CANARY, NETWORK, moving
from tests.support import accounts
from tests.support.rollouts import engine_of
from tests.support.watching import assert_nothing_left_over, eventually, phase_of

PROBES = "nodesmith-probe"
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
bundle=$(echo "$*" | sed -n 's/.* create --bundle \([^ ]*\).*/\1/p')
[ -z "$bundle" ] || grep -q 'container-type":"sandbox' "$bundle/config.json" || exit 1
exec /root/runc "$@"
"""


@contextmanager
def no_pod_admitted(lab):
    lab.kubectl("create", "quota", "none", "--hard=pods=0", f"--namespace={PROBES}")
    try:
        eventually(lambda: "0/0" in lab.kubectl("get", "quota", f"--namespace={PROBES}"))
        yield
    finally:
        lab.kubectl("delete", "quota", "none", f"--namespace={PROBES}")


def refusing_containers(lab):
    (lab.root(CANARY) / "root/picky").write_text(PICKY_RUNTIME)
    runtime = "/usr/sbin/runc"
    harm = f"mv {runtime} /root/runc && install /root/picky {runtime}"
    return {"breaker_harm": harm, "breaker_mend": f"mv /root/runc {runtime}"}


def test_the_runtime_starts_sandboxes_but_no_container(lab, fails):
    # Kubelet tells of it in an Event and in the Pod's status, and either may come first.
    run = fails("The node cannot start a pod", "OCI runtime create failed", **refusing_containers(lab))
    assert "is not judged" not in run.text, "every path works on the lab"


def test_the_firewall_forwards_nothing(fails):
    paths = (
        "to DNS (10.96.0.10",
        "to the Service kubernetes",
        "from the API server to a pod",
        "to pods on other nodes",
    )
    fails(*paths, breaker_harm="iptables -P FORWARD DROP", breaker_mend="iptables -P FORWARD ACCEPT")


def test_only_a_path_that_worked_counts_and_the_way_in_is_one(lab, fails):
    no_dns = "PREROUTING -t raw -p udp --dport 53 -j DROP"
    no_calls = "FORWARD -o cni0 -m conntrack --ctstate NEW -j DROP"
    # Without a reset, the API server's connection to kubelet backs off for longer than these tests wait.
    no_logs = "INPUT -p tcp --dport 10250 -j REJECT --reject-with tcp-reset"
    harm = {"breaker_harm": f"iptables -I {no_calls}; iptables -I {no_logs}"}
    lab.exec(CANARY, f"iptables -I {no_dns}")
    try:
        run = fails("API server to a pod", "to kubelet", **harm, breaker_mend=harm["breaker_harm"].replace("-I", "-D"))
    finally:
        lab.exec(CANARY, f"iptables -D {no_dns}")
    assert "no traffic went from a pod to DNS before the change" in run.text


def test_a_policy_that_takes_hold_late_is_no_alarm(lab, client, rollouts):
    """The firewall stands in for kube-router, which isolates a pod a moment after its status has shown its address."""
    policy = {"metadata": {"name": "none"}, "spec": {"podSelector": {}, "policyTypes": ["Egress"]}}
    isolation = f"FORWARD -s {lab.machine(CANARY).identity.pod_range} -m conntrack --ctstate NEW -j REJECT"
    harmless = {"breaker_harm": "true", "breaker_mend": "true", "rollout_hosts": CANARY}
    client.create(NETWORK_POLICIES, policy, PROBES)
    try:
        process = rollouts.start(lambda: any("podIP" in pod["status"] for pod in client.list(PODS, PROBES)), **harmless)
        time.sleep(1.5)
        lab.exec(CANARY, f"iptables -I {isolation}")
        output = process.communicate()[0]
    finally:
        lab.exec(CANARY, f"iptables -D {isolation}", check=False)
        client.delete(NETWORK_POLICIES, "none", PROBES)

    assert rollouts.outcomes() == {CANARY: "changed"}, output
    assert "no traffic went from a pod to the Service kubernetes before the change" in output


def test_without_a_pod_the_runtime_is_asked_for_a_container_and_traffic(lab, fails):
    with no_pod_admitted(lab):
        run = fails("cannot start a pod", "StartContainer", **refusing_containers(lab))
        assert "so their runtime was asked directly" in run.text
        assert "exceeded quota" in run.text
        assert "is not judged" not in run.text


@pytest.mark.slow
def test_without_a_pod_lost_traffic_is_found_too(lab, fails):
    with no_pod_admitted(lab):
        harm = {"breaker_harm": "iptables -P FORWARD DROP", "breaker_mend": "iptables -P FORWARD ACCEPT"}
        fails("to DNS", "to the Service kubernetes", "to pods on other nodes", **harm)


@contextmanager
def network_like_calico(lab):
    (lab.root(CANARY) / "usr/lib/cni/picky").write_text(PICKY_PLUGIN)
    lab.exec(CANARY, f"chmod +x /usr/lib/cni/picky; cp {NETWORK} /root/first")
    lab.exec(CANARY, f"""sed -i 's/: "bridge"/: "picky"/' {NETWORK}""")
    try:
        yield
    finally:
        lab.exec(CANARY, f"cp /root/first {NETWORK}")


def test_a_network_that_refuses_unknown_pods_is_probed_all_the_same(lab, fails):
    with network_like_calico(lab):
        run = fails("No sandbox gets a network", **moving("/usr/lib/cni/bridge"))
    assert "asked directly" not in run.text


@pytest.mark.slow
def test_without_a_pod_such_a_network_is_probed_by_its_plugins(lab, fails):
    with network_like_calico(lab), no_pod_admitted(lab):
        fails("The pod network was not probed", "pods not found", "picky is missing", **moving("/usr/lib/cni/picky"))


def test_the_users_own_pod_must_pass(lab, rollouts, fails):
    restricted = {"runAsNonRoot": True, "runAsUser": 65534, "seccompProfile": {"type": "RuntimeDefault"}}
    restricted |= {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    container = {"name": "probe", "image": lab.pod_image, "command": ["false"], "securityContext": restricted}
    rollouts.run(rollout_probe_pod={"containers": [container]}).failed("rollout_probe_pod cannot run")
    probe = {"metadata": {"namespace": PROBES}, "spec": {"containers": [container]}}
    fails("rollout_probe_pod did not pass", "probe exited with 1", rollout_probe_pod=probe)
    container["command"] = ["true"]
    rollouts.run(rollout_probe_pod=probe, rollout_hosts=CANARY).ok()


def test_a_node_that_has_lost_a_cni_plugin_stays_in_maintenance(lab, rollouts):
    asked = {"playbook": "maintenance", "rollout_hosts": CANARY}
    rollouts.run(**asked, maintenance_reason="new disk").ok()
    lab.exec(CANARY, "mv /usr/lib/cni/bridge /root/moved")
    try:
        rollouts.run(**asked, maintenance_state="in").failed(
            "It stays in maintenance", 'failed to find plugin "bridge"'
        )
    finally:
        lab.exec(CANARY, "mv /root/moved /usr/lib/cni/bridge")
    rollouts.run(**asked, maintenance_state="in").ok()


@pytest.mark.parametrize("engine_too", [False, True], ids=["playbook", "engine too"])
def test_no_probe_outlasts_a_kill(lab, client, rollouts, engine_too):
    """The harm keeps the checks busy, so the probe is there when the kill comes."""
    harm = {"breaker_harm": "iptables -P FORWARD DROP", "breaker_mend": "iptables -P FORWARD ACCEPT"}
    process = rollouts.start(lambda: phase_of(client.get(NODES, CANARY)) == journal.VERIFY, **harm)
    (probe,) = eventually(lambda: client.list(PODS, PROBES))
    assert probe["spec"]["activeDeadlineSeconds"]
    if engine_too:
        os.kill(engine_of(process), signal.SIGKILL)
    rollouts.kill(process)
    assert bool(client.list(PODS, PROBES)) == engine_too
    rollouts.run(playbook="recover", rollout_recover="rollback", rollout_take_over=True, **harm).ok()
    assert client.list(PODS, PROBES) == []
    assert_nothing_left_over(client)


def test_an_account_that_may_not_probe_begins_no_change(lab, rollouts):
    lab.kubectl("delete", "rolebinding", "nodesmith-rollout", f"--namespace={PROBES}")
    try:
        rollouts.run().failed(f"'create' on 'pods' in {PROBES}", "'get' on 'pods/proxy'", "Nothing was changed")
    finally:
        lab.kubectl("apply", f"--filename={accounts.RBAC / 'rollout.yml'}")
    assert rollouts.watcher.ever_cordoned == []
