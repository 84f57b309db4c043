"""Edge conversion in host mode. The tests are one story, and run in order.

The hub is a stand-in, unless NODESMITH_YURTHUB names a real one. The faults skip Ansible, which would only cost time.
"""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import pytest

from lab import LabError, yurthub_standin
from lab.pki import Authority
from plugins.module_utils.api.client import Client
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.api.resources import LEASES, NODES, condition_of, labels_of
from plugins.module_utils.cluster import bootstrap_tokens
from plugins.module_utils.cluster.nodes import is_cordoned, is_ready
from plugins.module_utils.errors import Failure
from plugins.module_utils.host import kubelet
from plugins.module_utils.host.undo_record import HOME
from plugins.module_utils.yurt import certificates, layout, redirect
from plugins.module_utils.yurt.states import CONDITION, EDGE_LABEL, POOL_LABEL, STATES, state_of
from tests.support.commands import Project
from tests.support.watching import NodeWatcher, eventually
from tests.support.yurt import DirectChange

pytestmark = pytest.mark.grants("yurt", "crds", "hub-rbac", "csr-approval", "bootstrap-tokens")
real_hub = pytest.mark.skipif(not yurthub_standin.REAL, reason="the stand-in cannot; set NODESMITH_YURTHUB")

PLAIN, THIRD = "worker-1", "worker-3"
ODD = "a-node-with-a-name-of-sixty-characters-".ljust(60, "x")
MACHINES = {PLAIN: PLAIN, ODD: "worker-2"}
KUBELET_FILES = f"sha256sum {kubelet.FLAGS} {kubelet.KUBECONFIG}; stat -c '%a %U' {kubelet.FLAGS}"
KUBELET_PROCESS = "systemctl show --property=MainPID kubelet"
HUB_PROCESS = "systemctl show --property=MainPID yurthub"
TRACES = "find /etc /usr/local/bin /var/lib -maxdepth 4 \\( -name '*yurt*' -o -path /etc/kubernetes/cache \\)"
TRACES += " -not -path '/var/lib/nodesmith/*'"
SERVING_CERTIFICATE = f"{layout.DATA}/pki/yurthub-server-current.pem"


class Story:
    def __init__(self, lab, folder):
        self.lab, self.project = lab, Project(folder)
        self.admin = Client(Connection(kubeconfig=str(lab.kubeconfig)))
        self.account = Client(Connection(kubeconfig=os.environ["KUBECONFIG"]))
        self.variables = yurthub_standin.variables(folder / "archives", ["v1.7.0", "v1.7.1"])
        self.variables |= {"yurthub_version": "v1.7.0", "yurthub_timeout": 60}
        self.odd = {"yurthub_pool": "north", "yurthub_bootstrap_mode": "token"}
        self.odd |= {"yurthub_fetch_on": "host", "yurthub_source": "/opt/mirror"}
        shutil.copytree(folder / "archives", lab.root("worker-2") / "opt/mirror")
        self.seen = set()

    def make_odd_node(self):
        """worker-2 joins anew, with a long name, empty kubeadm flags and an IPv6 API address."""
        root, machine = self.lab.root("worker-2"), "worker-2"
        token = bootstrap_tokens.Token()
        bootstrap_tokens.create(self.admin, token, 600, "A test.")
        authority = (self.lab.kubeconfig.parent / "ca.crt").read_bytes()
        joining = layout.bootstrap_kubeconfig("https://[::1]:6443", authority, token.text)
        (root / "etc/kubernetes/bootstrap-kubelet.conf").write_text(joining)
        units = {
            "socket": "[Socket]\nListenStream=[::1]:6443\n[Install]\nWantedBy=sockets.target\n",
            "service": f"[Service]\nExecStart=/lib/systemd/systemd-socket-proxyd {self.lab.control_address}:6443\n",
        }
        for kind, text in units.items():
            (root / f"etc/systemd/system/api6.{kind}").write_text(text)
        self.lab.exec(machine, f"systemctl stop kubelet; rm {kubelet.KUBECONFIG} /var/lib/kubelet/pki/*")
        self.lab.kubectl("delete", "node", machine)
        self.lab.kubectl("delete", "pods", f"--field-selector=spec.nodeName={machine}", "--force", "--wait=false")
        self.lab.exec(
            machine,
            f"""echo 'KUBELET_KUBEADM_ARGS=""' >{kubelet.FLAGS}
            echo KUBELET_EXTRA_ARGS=--hostname-override={ODD} >/etc/default/kubelet
            systemctl enable --now api6.socket && systemctl start kubelet""",
        )
        eventually(lambda: (node := self.admin.find(NODES, ODD)) and is_ready(node))
        bootstrap_tokens.delete(self.admin, token.id)

    def roll_out(self, *arguments, hosts=(*MACHINES,), **more):
        self.project.write(f"host_vars/{ODD}.yml", self.odd)
        self.project.write("group_vars/all.yml", self.variables)
        limits = {"serial": 3, "max_unavailable": 3, "max_per_domain": 3, "soak_seconds": 0, "hosts": ",".join(hosts)}
        variables = {f"rollout_{name}": value for name, value in (limits | more).items()}
        return self.project.playbook("nodesmith.kube.yurt", *arguments, **variables)

    def assert_steady(self):
        processes = self.on_both("systemctl show --property=MainPID kubelet yurthub")
        assert not re.search("changed=[1-9]", (run := self.roll_out().ok()).output), run.output
        assert self.on_both("systemctl show --property=MainPID kubelet yurthub") == processes

    def change(self, after=None, node=THIRD, **variables):
        variables = {**self.variables, **{f"yurthub_{name}": value for name, value in variables.items()}}
        return DirectChange(self.lab, self.account, node, variables, after)

    def on_both(self, command):
        return [self.lab.exec(machine, command) for machine in MACHINES.values()]

    def on_third(self, command):
        return self.lab.exec(THIRD, command)

    @contextmanager
    def kubelet_starting_only(self, machine, on_hub):
        fault = self.lab.root(machine) / "etc/systemd/system/kubelet.service.d/fault.conf"
        fault.parent.mkdir(exist_ok=True)
        condition = f"{'' if on_hub else '! '}grep -q bootstrap-kubeconfig {kubelet.FLAGS}"
        fault.write_text(f'[Service]\nExecStartPre=sh -c "{condition}"\n')
        self.lab.exec(machine, "systemctl daemon-reload")
        yield
        self.lab.exec(machine, "rm /etc/systemd/system/kubelet.service.d/fault.conf; systemctl daemon-reload")

    def label(self, node, pool):
        self.admin.patch(NODES, node, {"metadata": {"labels": {POOL_LABEL: pool}}})

    def node(self, name):
        return self.admin.get(NODES, name)

    def state(self, name=THIRD):
        return state_of(self.node(name), {})

    def inventory(self, *names):
        listed = self.project.inventory()
        groups = [group for group in listed if group.startswith(("yurt_", "pool_"))]
        found = [sorted(group for group in groups if name in listed[group].get("hosts", ())) for name in names]
        self.seen.update(group for own in found for group in own)
        return [" ".join(own) for own in found]

    def heartbeats(self, *names):
        """Wait for one more of each."""

        def last(name):
            return self.admin.get(LEASES, name, "kube-node-lease")["spec"]["renewTime"]

        earlier = {name: last(name) for name in names}
        eventually(lambda: all(last(name) != earlier[name] for name in names))

    def start_daemon(self):
        spec = {
            "nodeSelector": {"kubernetes.io/hostname": PLAIN},
            "terminationGracePeriodSeconds": 1,
            "containers": [{"name": "daemon", "image": self.lab.pod_image}],
        }
        labels = {"app": "daemon"}
        content = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}}
        manifest = {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "daemon"}, "spec": content}
        self.lab.kubectl("create", "--filename=-", stdin=json.dumps(manifest))

    def daemon(self):
        """The running container of the DaemonSet, as the host has it."""
        ctr = "ctr --namespace k8s.io"
        listed = self.lab.exec(PLAIN, f"""{ctr} containers ls -q 'labels."io.kubernetes.container.name"==daemon'""")
        tasks = self.lab.exec(PLAIN, f"{ctr} tasks ls")
        return next((one for one in listed.split() if re.search(rf"{one}\s+\d+\s+RUNNING", tasks)), None)

    def api_address_of_daemon(self):
        info = json.loads(self.lab.exec(PLAIN, f"ctr --namespace k8s.io containers info {self.daemon()}"))
        environment = dict(entry.split("=", 1) for entry in info["Spec"]["process"]["env"])
        return f"{environment['KUBERNETES_SERVICE_HOST']}:{environment['KUBERNETES_SERVICE_PORT']}"

    def _kubelet_runs(self, machine):
        with suppress(LabError):
            return self.lab.exec(machine, "systemctl is-active kubelet")

    def reboot(self, *machines):
        boot = "cat /proc/sys/kernel/random/boot_id"
        earlier = {machine: self.lab.exec(machine, boot) for machine in machines}
        for machine in machines:
            self.lab.stop_node(machine)
        for machine in machines:
            self.lab.machine(machine).start()
        for machine in machines:
            eventually(functools.partial(self._kubelet_runs, machine))
            assert self.lab.exec(machine, boot) != earlier[machine]
        return {machine: self.lab.exec(machine, boot).strip() for machine in machines}


@pytest.fixture(scope="module")
def story(lab, tmp_path_factory, least_privilege):
    story = Story(lab, tmp_path_factory.mktemp("edge"))
    lab.kubectl("scale", "deployment/web", "--replicas=0")  # its budget would make every drain here slow
    story.start_daemon()
    story.make_odd_node()
    story.original = story.on_both(KUBELET_FILES)
    yield story
    lab.kubectl("delete", "--ignore-not-found", "--wait=false", "daemonset/daemon", f"node/{ODD}")
    lab.kubectl("delete", "pods", f"--field-selector=spec.nodeName={ODD}", "--force", "--wait=false")
    lab.kubectl("delete", "--ignore-not-found", "crd/nodepools.apps.openyurt.io")
    lab.kubectl("scale", "deployment/web", "--replicas=3")
    lab.reset(PLAIN, "worker-2", THIRD)


def test_convert_by_label_and_by_variable(story, lab):
    story.label(PLAIN, "north")
    story.admin.patch(NODES, THIRD, {"metadata": {"labels": {POOL_LABEL: "core", EDGE_LABEL: "false"}}})
    states = story.inventory(PLAIN, ODD, THIRD)
    assert states == ["pool_north yurt_convert_pending", "yurt_unconverted", "pool_core yurt_cloud"]
    story.admin.patch(NODES, THIRD, {"metadata": {"labels": {POOL_LABEL: None, EDGE_LABEL: None}}})
    token = bootstrap_tokens.Token()
    bootstrap_tokens.create(story.admin, token, 600, "A test.")
    story.odd["yurthub_token"] = token.text
    container = eventually(story.daemon)
    temporary_files = "find /home/lab -type f -path '*/.ansible/tmp/*'"
    left_by_killed_runs = story.on_both(temporary_files)

    with NodeWatcher(lab.kubeconfig) as watcher:
        run = story.roll_out("-vvv", "--diff").ok()

    assert sorted(watcher.ever_cordoned) == sorted(MACHINES)
    assert story.inventory(PLAIN, ODD) == ["pool_north yurt_converted"] * 2
    assert not any(is_cordoned(story.node(name)) for name in MACHINES)
    assert all(layout.HUB_KUBECONFIG in line for line in story.on_both("pgrep --list-full --exact kubelet"))
    assert story.daemon() not in (None, container)
    assert story.on_both(temporary_files) == left_by_killed_runs
    assert token.secret not in run.output
    on_host = f"ps -eo args; journalctl; grep -rs '' /etc/systemd {layout.DATA} /var/lib/nodesmith -I; true"
    assert token.secret not in lab.exec("worker-2", on_host)
    del story.odd["yurthub_token"]
    bootstrap_tokens.delete(story.admin, token.id)


@real_hub
def test_the_pods_that_remained_now_reach_the_api_through_the_hub(story):
    assert story.api_address_of_daemon() == f"127.0.0.1:{layout.POD_PORT}"


def test_a_second_run_changes_nothing_and_keeps_the_real_api_address(story, lab):
    story.assert_steady()
    addresses = [re.findall(r"--server-addr=(\S+)", text) for text in story.on_both(f"cat {layout.DROP_IN}")]
    assert addresses == [[f"https://{lab.control_address}:6443"], ["https://[::1]:6443"]]


def test_the_hub_starts_at_boot_before_kubelet(story):
    boots = story.reboot(*MACHINES.values())
    for name, machine in MACHINES.items():
        eventually(lambda: story.node(name)["status"]["nodeInfo"]["bootID"] == boots[machine])  # noqa: B023
        eventually(lambda: is_ready(story.node(name)))  # noqa: B023
    for started in story.on_both("systemctl show --value --property=ExecMainStartTimestampMonotonic yurthub kubelet"):
        hub, its_client = map(int, started.split())
        assert 0 < hub < its_client


@real_hub
def test_pods_run_from_the_cache_while_the_api_server_is_cut_off(story, lab):
    container = eventually(story.daemon)
    eventually(lambda: "daemon" in lab.exec(PLAIN, f"ls {layout.CACHE}/kubelet/pods*/default", check=False))
    # For this node alone, and silently, as a link fails.
    blackhole = ["blackhole", f"{lab.address(PLAIN)}/32"]
    subprocess.run(["ip", "route", "add", *blackhole], check=True)
    try:
        assert "cut" in lab.exec(PLAIN, f"timeout 2 busybox nc {lab.control_address} 6443 -e true || echo cut")
        lab.exec(PLAIN, "systemctl restart kubelet")
        time.sleep(20)
        assert story.daemon() == container
        # Only a kubelet that knows the pod starts it again.
        lab.exec(PLAIN, f"ctr --namespace k8s.io tasks kill --signal=SIGKILL {container}")
        eventually(lambda: story.daemon() not in (None, container), 90)
        story.reboot(PLAIN)
        eventually(story.daemon, 120)
    finally:
        subprocess.run(["ip", "route", "delete", *blackhole], check=True)
    story.heartbeats(PLAIN)
    time.sleep(6)  # the node controller looks every 5 s
    eventually(lambda: is_ready(node := story.node(PLAIN)) and not node["spec"].get("taints"), 90)


@pytest.fixture(scope="module")
def mixed(story, lab):
    """One run for three nodes, which saves two: an upgrade, a move, and a convert whose kubelet will not start."""
    before = SimpleNamespace(
        kubelet=lab.exec(PLAIN, KUBELET_PROCESS),
        hub=lab.exec(PLAIN, HUB_PROCESS),
        certificate=lab.exec("worker-2", f"sha256sum {SERVING_CERTIFICATE}"),
        files=story.on_third(KUBELET_FILES),
    )
    story.label(THIRD, "north")
    story.variables["yurthub_version"] = "v1.7.1"
    story.odd |= {"yurthub_pool": "south", "yurthub_version": ""}
    story.project.write(f"host_vars/{THIRD}.yml", {"yurthub_timeout": 20 if yurthub_standin.REAL else 6})
    with NodeWatcher(lab.kubeconfig) as before.watcher, story.kubelet_starting_only(THIRD, on_hub=False):
        before.run = story.roll_out(hosts=[PLAIN, ODD, THIRD])
    before.states = story.inventory(PLAIN, ODD, THIRD)
    return before


def test_an_upgrade_restarts_only_the_hub(lab, mixed):
    assert lab.exec(PLAIN, f"tail -c 9 {layout.PROGRAM}") == "# v1.7.1\n", mixed.run.output
    assert lab.exec(PLAIN, HUB_PROCESS) not in (mixed.hub, "MainPID=0\n")
    assert lab.exec(PLAIN, KUBELET_PROCESS) == mixed.kubelet
    assert PLAIN not in mixed.watcher.ever_cordoned


def test_a_move_is_a_revert_and_a_convert_and_can_keep_the_program(lab, mixed):
    assert mixed.states[1] == "pool_south yurt_converted", mixed.run.output
    assert "--nodepool-name=south " in lab.exec("worker-2", "pgrep --list-full --full bin/yurthu[b]")
    assert lab.exec("worker-2", f"tail -c 9 {layout.PROGRAM}") == "# v1.7.0\n"
    assert lab.exec("worker-2", f"sha256sum {SERVING_CERTIFICATE}") != mixed.certificate
    assert "bootstrap-token" not in lab.kubectl("get", "secrets", "--namespace=kube-system")


def test_a_kubelet_that_fails_on_the_hub_goes_back_and_is_uncordoned(story, mixed):
    mixed.run.failed("kubelet does not run")
    node = story.node(THIRD)
    assert is_ready(node) and not is_cordoned(node)
    assert "The step switch failed on the host." in condition_of(node, CONDITION)["message"]
    assert mixed.states[2] == "pool_north yurt_convert_failed"
    assert (story.on_third(KUBELET_FILES), story.on_third(TRACES)) == (mixed.files, "")


def test_a_revert_that_fails_on_the_second_node_is_taken_back_on_both(story):
    hub = f"{KUBELET_FILES}; sha256sum {layout.PROGRAM} {layout.DROP_IN}; systemctl is-enabled yurthub"
    before = story.on_both(hub)
    short = story.project.write(f"host_vars/{PLAIN}.yml", {"yurthub_timeout": 20 if yurthub_standin.REAL else 8})
    with story.kubelet_starting_only(PLAIN, on_hub=True):
        run = story.roll_out("-e", "yurthub_state=absent", serial=1, on_failure="rollback_all")
    short.unlink()
    run.failed("kubelet did not work with the API server")
    assert story.inventory(PLAIN, ODD) == ["pool_north yurt_revert_failed", "pool_south yurt_revert_failed"], run.output
    assert story.on_both(hub) == before
    assert all(layout.HUB_KUBECONFIG in line for line in story.on_both("pgrep --list-full --exact kubelet"))
    assert not any(is_cordoned(story.node(name)) for name in MACHINES)


def test_revert_restores_kubelets_files_and_a_second_one_changes_nothing(story):
    story.change(node=PLAIN).apply()  # only its condition
    story.label(PLAIN, None)
    story.odd["yurthub_state"] = "absent"
    assert story.inventory(PLAIN) == ["yurt_revert_pending"]
    story.roll_out().ok()
    assert [story.state(name) for name in MACHINES] == ["unconverted"] * 2
    assert story.on_both(KUBELET_FILES) == story.original
    assert story.on_both(TRACES) == ["", ""]
    assert not story.api_address_of_daemon().endswith(f":{layout.POD_PORT}")
    story.assert_steady()


def test_what_is_wrong_with_the_host_or_the_flags_is_refused_before_any_change(story):
    story.on_third(f"mv {kubelet.FLAGS} /opt")
    with pytest.raises(Failure, match=r"kubeadm did not set it up \(it lacks /var/lib/kubelet/kubeadm-flags.env"):
        story.change(pool="north")
    story.on_third(f"mv /opt/kubeadm-flags.env {kubelet.FLAGS}")
    with pytest.raises(Failure, match="unknown flag: --no-such-flag"):
        story.change(pool="north", extra_args=["--no-such-flag=1"]).apply()
    assert (story.on_third(TRACES), story.state()) == ("", "convert_failed")


@pytest.mark.slow
def test_a_pending_certificate_and_missing_rbac_are_named_and_kubelet_is_untouched(story, lab):
    before = story.on_third(f"{KUBELET_PROCESS}; {KUBELET_FILES}")
    change = story.change(approve_certificates=False, timeout=3)
    with pytest.raises(Failure, match=r"not ready within 3 s.*request csr-\w+ is pending"):
        change.apply()
    change.roll_back()

    take_away = {"activate": lambda: lab.kubectl("delete", "clusterrolebinding", "nodesmith-yurthub")}
    change = story.change(take_away, timeout=12 if yurthub_standin.REAL else 3)
    with pytest.raises(Failure, match=r"not ready within \d+ s: /v1/readyz says.*cannot list nodepools"):
        change.apply()
    with pytest.raises(Failure, match=r"RBAC .* is missing: nodes cannot list nodepools"):
        story.change(prepare_cluster=False)
    change.roll_back()

    assert story.on_third(f"{KUBELET_PROCESS}; {KUBELET_FILES}") == before
    assert (story.on_third(TRACES), labels_of(story.node(THIRD))[POOL_LABEL]) == ("", "north")


@pytest.mark.slow
def test_old_certificates_are_replaced_and_a_label_removed_meanwhile_still_ends_the_round(story):
    earlier_cluster = "".join(Authority().issue(f"system:node:{THIRD}", "system:nodes", ["127.0.0.1"]))
    story.on_third(f"mkdir -p {layout.DATA}/pki; echo '{earlier_cluster}' >{SERVING_CERTIFICATE}")

    def remove_the_label():
        assert story.inventory(THIRD) == ["pool_north yurt_converting"]
        story.label(THIRD, None)

    change = story.change({"install": remove_the_label}).apply()
    assert "replace the certificates" in change.plan["summary"]
    story.on_third(f"openssl verify -CAfile {kubelet.AUTHORITY} {SERVING_CERTIFICATE}")
    assert (story.state(), condition_of(story.node(THIRD), CONDITION)["reason"]) == ("revert_pending", "Converted")
    story.label(THIRD, "north")


@pytest.mark.slow
def test_a_later_certificate_request_is_approved_without_a_drain(story):
    story.on_third(f"rm {layout.DATA}/pki/yurthub-server*; systemctl restart yurthub")
    eventually(lambda: certificates.pending(story.admin))
    change = story.change().apply()
    assert (change.plan["needed"], change.plan["drain"], certificates.pending(story.admin)) == (True, False, {})


@pytest.mark.slow
def test_a_lost_marker_is_put_back_though_the_first_run_is_killed(story):
    story.on_third(f"sed -i 's|  --kubeconfig.*= ||' {kubelet.FLAGS}")  # as kubeadm upgrade does
    with pytest.raises(SystemExit):
        story.change({"switch": sys.exit}).apply()
    assert story.state() == "converting"
    change = story.change().apply()
    assert change.plan["summary"] == "finish an interrupted change, point kubelet and the pods at the hub"
    assert story.state() == "converted"
    assert redirect.MARKER.decode() in story.on_third(f"cat {kubelet.FLAGS}")


@pytest.mark.slow
def test_a_failed_upgrade_brings_the_earlier_hub_back(story):
    change = story.change(version="v1.7.0", extra_args=["--lb-mode=round-robin"])
    with pytest.raises(Failure, match=r"keeps exiting: .*lb mode\(round-robin\) is not supported"):
        change.apply()
    change.roll_back()
    assert (story.on_third(f"tail -c 9 {layout.PROGRAM}"), story.state()) == ("# v1.7.1\n", "converted")
    assert not story.change().plan["needed"]


@pytest.mark.slow
def test_a_revert_can_be_rolled_back_even_after_its_end(story):
    seen = []
    change = story.change({"remove": lambda: seen.extend(story.inventory(THIRD))}, state="absent").apply()
    assert (seen, story.state()) == (["pool_north yurt_reverting"], "unconverted")
    change.roll_back()
    assert story.inventory(THIRD) == ["pool_north yurt_revert_failed"]
    assert story.change().plan["summary"] == "correct the node's labels and condition"


@pytest.mark.slow
def test_another_tools_half_converted_node_is_reverted_once_adopted(story):
    story.on_third(f"systemctl stop yurthub; rm -rf {layout.OWN} {HOME} {layout.PROGRAM} {layout.DROP_IN}")
    story.on_third(f"sed -i 1d {layout.UNIT}; sed -i 's/  --kubeconfig/ --kubeconfig/; s/= \"/=\"/' {kubelet.FLAGS}")
    with pytest.raises(Failure, match="yurthub_adopt"):
        story.change(state="absent")
    story.change(state="absent", adopt=True).apply()
    story.heartbeats(THIRD)
    assert story.on_third(f"cat {kubelet.FLAGS}") == f'KUBELET_KUBEADM_ARGS="--node-ip={story.lab.address(THIRD)}"\n'
    assert (story.on_third(TRACES), story.state()) == ("", "unconverted")
    story.on_third(f"test -s {layout.ADOPTED}{layout.UNIT}")


@pytest.mark.slow
def test_every_state_has_been_seen_in_the_inventory(story):
    assert {group for group in story.seen if group.startswith("yurt_")} == {f"yurt_{state}" for state in STATES}
