"""The probe on flannel's VXLAN overlay, with kube-router's network policies.

NODESMITH_CNI names a folder with the programs flanneld and kube-router, and flannel's CNI plugin `flannel`.
"""

import json
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.e2e.health.harms import HOSTS, NETWORK, moving
from tests.support.watching import eventually

PROGRAMS = os.environ.get("NODESMITH_CNI")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not PROGRAMS, reason="set NODESMITH_CNI")]
KUBECONFIG = "/etc/kubernetes/cni.conf"
SERVICES = {
    "flanneld": f"--kube-subnet-mgr --ip-masq --iface=eth0 --kubeconfig-file={KUBECONFIG}",
    "kube-router": (
        "--run-firewall --run-router=false --run-service-proxy=false --enable-cni=false "
        f"--disable-source-dest-check=false --health-port=0 --kubeconfig={KUBECONFIG}"
    ),
}
UNIT = """[Unit]
After=network.target
StartLimitIntervalSec=0
[Service]
Environment=NODE_NAME=%H
ExecStart=/usr/local/bin/{name} {flags}
Restart=always
RestartSec=1
[Install]
WantedBy=multi-user.target
"""
OVERLAY = {"Network": "10.244.0.0/16", "Backend": {"Type": "vxlan"}}
PLUGIN = {"type": "flannel", "delegate": {"hairpinMode": True, "isDefaultGateway": True}}
NO_OVERLAY = "INPUT -p udp --dport 8472 -j DROP"
BLOCKING = {"breaker_harm": f"iptables -I {NO_OVERLAY}", "breaker_mend": f"iptables -D {NO_OVERLAY}"}
HARMLESS = {"breaker_harm": "date > /etc/note", "breaker_mend": "rm /etc/note", "rollout_ready_timeout": 60}


def install(lab, node):
    root = lab.root(node)
    spec = {"podCIDR": lab.machine(node).identity.pod_range}
    lab.kubectl("patch", "node", node, "--patch", json.dumps({"spec": spec}))
    shutil.copy(lab.kubeconfig, root / KUBECONFIG[1:])
    shutil.copy(Path(PROGRAMS, "flannel"), root / "usr/lib/cni")
    (root / NETWORK[1:]).write_text(json.dumps({"cniVersion": "1.0.0", "name": "cbr0", "plugins": [PLUGIN]}))
    (root / "etc/kube-flannel").mkdir()
    (root / "etc/kube-flannel/net-conf.json").write_text(json.dumps(OVERLAY))
    for name, flags in SERVICES.items():
        shutil.copy(Path(PROGRAMS, name), root / "usr/local/bin")
        (root / f"etc/systemd/system/{name}.service").write_text(UNIT.format(name=name, flags=flags))
    lab.exec(node, f"apt-get install --yes conntrack ipset && systemctl enable {' '.join(SERVICES)}")


def web_answers(lab):
    """To a pod on another node, which takes the overlay."""
    pods = json.loads(lab.kubectl("get", "pods", "--selector=app=web", "--output=json"))["items"]
    first, *others = (pod for pod in pods if "deletionTimestamp" not in pod["metadata"])
    address = next(pod["status"]["podIP"] for pod in others if pod["spec"]["nodeName"] != first["spec"]["nodeName"])
    fetch = f"timeout 2 wget -q -O /dev/null http://{address}:8080/ && echo yes; true"
    return "yes" in lab.kubectl("exec", first["metadata"]["name"], "--", "sh", "-c", fetch)


@pytest.fixture(scope="module", autouse=True)
def overlay(lab):
    try:
        for node in lab.nodes:
            install(lab, node)
            lab.stop_node(node)
            lab.start_node(node)
        lab.kubectl("delete", "pods", "--all-namespaces", "--all")
        lab.settle_web()
        eventually(lambda: web_answers(lab))
        yield
    finally:
        lab.reset()


@contextmanager
def denying_all(lab, *namespaces):
    """Not in kube-system, where a CoreDNS that a drain has moved would never reach the API server."""
    spec = {"podSelector": {}, "policyTypes": ["Ingress", "Egress"]}
    policy = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "none"}, "spec": spec}
    for namespace in namespaces:
        lab.kubectl("create", f"--namespace={namespace}", "--filename=-", stdin=json.dumps(policy))
    try:
        eventually(lambda: not web_answers(lab))
        yield
    finally:
        lab.kubectl("delete", "networkpolicies", "--all-namespaces", "--all")
        eventually(lambda: web_answers(lab))


def test_healthy_nodes_pass_on_every_path(rollouts):
    run = rollouts.run(**HARMLESS).ok()

    assert rollouts.outcomes() == dict.fromkeys(HOSTS, "changed")
    assert "is not judged" not in run.text
    assert "asked directly" not in run.text


def test_a_blocked_overlay_stops_at_the_canary(lab, fails):
    fails("to pods on other nodes", **BLOCKING)
    assert web_answers(lab)


def test_a_lost_plugin_stops_at_the_canary(fails):
    fails('failed to find plugin "flannel"', **moving("/usr/lib/cni/flannel"))


@pytest.mark.parametrize("namespaces", [["default"], ["default", "nodesmith-probe"]], ids=["workloads", "probe too"])
def test_healthy_nodes_pass_under_a_policy_that_denies_all(lab, rollouts, namespaces):
    """A policy takes hold of a new pod only after a moment, so each run may find another state."""
    with denying_all(lab, *namespaces):
        for turn in range(3):
            rollouts.run(**HARMLESS, rollout_id=f"{rollouts.usual['rollout_id']}-{turn}").ok()
            assert rollouts.outcomes() == dict.fromkeys(HOSTS, "changed")


def test_a_blocked_overlay_is_found_beside_workloads_that_deny_all(lab, fails):
    with denying_all(lab, "default"):
        fails("to pods on other nodes", **BLOCKING)
