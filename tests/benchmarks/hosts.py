"""Each playbook and module that works on hosts: on three lab nodes alone, and on those three among 5,000 Nodes."""

import json
import sys
from pathlib import Path

from lab import Lab
from plugins.module_utils.api.client import in_parallel
from tests.benchmarks import fleet
from tests.benchmarks.calls import LARGE, SMALL
from tests.benchmarks.measuring import Row, keep_rows, rows_of_a_lab, timed
from tests.chaos.subjects import Kata, Network, Yurthub
from tests.support.commands import Project

SPARE = "spare-1"
NO_PODS = [{"key": "example.com/no-kubelet", "effect": "NoSchedule"}]
NODE = {"node": "{{ k8s_node_name }}"}
MODULES = {
    "device_allocation_info": {},
    "device_discovery": {**NODE, "configurations": {"memory": {"udevRules": ['KERNEL=="null"']}}},
    "device_slot_repair": NODE,
    "frr_info": {},
    "host_agent_info": {},
    "host_agent_check": {},
    "host_agent": {"state": "applied", "hash": "timed", "spec": {}, "settings": {"underlayInterface": "eth0"}},
    "host_agent_service": {"state": "absent"},
    "frr_config": {"asn": 65000, "networks": ["192.0.2.9/32"]},
}


def rows(bench):
    """One run of each, since each changes the lab for the next."""
    small, large = (rows_of_a_lab(__name__, SMALL, bench, ["--grace=7200"], [str(size)]) for size in (SMALL, LARGE))
    return [
        Row(f"{many.work}, among {LARGE:,} nodes", f"{SMALL} nodes", many.ours, few.ours)
        for few, many in zip(small, large, strict=True)
    ]


def main(folder, size):
    folder = folder / str(size)
    folder.mkdir(parents=True)
    lab, project, found = Lab.attach(), Project(folder), []
    hosts = lab.nodes
    client = fleet.client_of(lab)
    in_parallel(lambda number: fleet.create_node(client, number, NO_PODS), range(size - len(hosts)))

    def playbook(work, name, *arguments, limit=hosts, **variables):
        variables = json.dumps({"rollout_soak_seconds": 0, **variables})
        sample = timed(project, "ansible-playbook", name, f"--limit={','.join(limit)}", *arguments, "-e", variables)
        print(f"{work}: {sample.seconds:.1f} s", flush=True)
        found.append(Row(work, "", [sample.seconds], []))
        return sample.output

    def ours(name, remark, *arguments, **variables):
        return playbook(f"The playbook {name}, {remark}", f"nodesmith.kube.{name}", *arguments, **variables)

    project.write("roles/note/tasks/main.yml", [{"copy": {"dest": "/etc/note", "content": "new"}}])
    role = {"rollout_role": "note"}
    ours("rollout", "its plan", "--check", **role)
    ours("rollout", "one file", **role)
    assert "3 unchanged" in ours("rollout", "no change", **role)
    ours("revert", "one file", revert_change="last")
    ours("patch", "one package")
    assert all("2.0" in lab.exec(host, "lab-motd") for host in hosts)
    ours("reboot", "three nodes", reboot_all=True, rollout_id="timed")
    ours("maintenance", "one node out", limit=hosts[:1], maintenance_reason="a benchmark")
    ours("maintenance", "one node in", limit=hosts[:1], maintenance_state="in")
    ours("recover", "nothing to do")

    everything = {}
    for kind in (Kata, Network, Yurthub):
        subject, state = kind(lab, project, hosts), kind.states[1]
        variables = subject.want(state)
        ours(subject.playbook, "the first time", **variables)
        assert all(subject.state_of(host) == state for host in hosts)
        everything.update(variables)
    ours("site", "no change", **everything)
    ours("drift", "no difference", **everything)
    ours("devices", "no devices")
    ours("devices_repair", "no devices")

    lab.add_spare(SPARE)
    pools = [{"name": "edge", "replicas": 1, "hosts": "lab_spares"}]
    ours("workers", "one joins", limit=[SPARE], worker_pools=pools, worker_approved=True)
    lab.kubectl("get", "node", SPARE)

    for name, arguments in MODULES.items():
        play = {"hosts": "all", "gather_facts": False, "become": True, "tasks": [{f"nodesmith.kube.{name}": arguments}]}
        playbook(name, project.write("call.yml", [play]))
    keep_rows(folder.parent, found)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[3]))
