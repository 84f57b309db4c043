"""Three nodes are labelled as a control plane, and run real etcd members. The cluster's own data is elsewhere."""

import shlex
import shutil

import pytest

from lab.cache import kubernetes_programs
from tests.support.commands import Project
from tests.support.etcd import arguments, write_credentials
from tests.support.rollouts import Rollouts

FIRST, SECOND, THIRD = MEMBERS = ("worker-1", "worker-2", "worker-3")


@pytest.mark.slow
def test_with_one_member_down_no_other_is_touched_and_a_change_that_stops_one_is_undone(lab, tmp_path):
    rollouts = Rollouts(Project(tmp_path), None, None)
    rollouts.usual.update(rollout_role="breaker", rollout_id="etcd", rollout_control_plane=True, rollout_drain="never")
    rollouts.usual.update(rollout_hosts=f"{FIRST},{SECOND}", rollout_gate_timeout=1)
    write_credentials(map(lab.root, MEMBERS), list(map(lab.address, MEMBERS)))
    peers = {name: f"http://{lab.address(name)}:2380" for name in MEMBERS}
    try:
        for name in MEMBERS:
            shutil.copy(kubernetes_programs() / "etcd", lab.root(name) / "usr/local/bin")
            flags = shlex.join(arguments(name, peers, f"https://{lab.address(name)}:2379", "/var/lib/etcd"))
            (lab.root(name) / "etc/systemd/system/etcd.service").write_text(f"[Service]\nExecStart=etcd {flags}\n")
            lab.kubectl("label", "node", name, "node-role.kubernetes.io/etcd=true")
        for name in (FIRST, SECOND):
            lab.exec(name, "systemctl start etcd")
        rollouts.run().ok()
        for name in (FIRST, SECOND):
            assert "etcd would lose its quorum" in rollouts.node(name)["reason"]

        lab.exec(THIRD, "systemctl start etcd")
        harm = {"breaker_harm": "systemctl stop etcd", "breaker_mend": "systemctl start etcd"}
        rollouts.run(rollout_gate_timeout=30, **harm).failed("Its etcd member did not come back")
        assert rollouts.outcomes() == {FIRST: "rolled_back", SECOND: "deferred"}
    finally:
        lab.reset(*MEMBERS)
