"""A tour of the collection on the lab. Each claim that it prints is read from the cluster or the nodes."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import textwrap
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from plugins.module_utils.api.client import Client
from plugins.module_utils.api.connection import Connection
from plugins.module_utils.api.resources import BUDGETS
from plugins.module_utils.kata.kataconfig import KATA_CONFIGS
from plugins.module_utils.yurt.layout import PROXY_PORT
from plugins.module_utils.yurt.states import POOL_LABEL

from . import kata_standin, yurthub_standin
from .cluster import Lab
from .process import LabError, run, wait_until

FOLDER = Path(".work/demo").absolute()
BAD_CHANGE = Path(__file__).parent / "roles/bad_change"
KATA_VERSION = "3.21.0"
YURTHUB_VERSION = "v1.7.0"
NEXT = """
What to try next:
  docs/tutorial.md                   write a role, roll it out on a lab of your own, and break a node
  docs/how-to/set-up.md              point all this at your own cluster
  docs/how-to/patch-and-reboot.md    the commonest change of all
The reports are in .work/demo: open the HTML ones."""


class Demo:
    def __init__(self, lab: Lab) -> None:
        self.lab, self.edge_node, self.started = lab, lab.nodes[-1], time.monotonic()
        self.client = Client(Connection(kubeconfig=str(lab.kubeconfig)))
        self.variables: dict[str, Any] = {
            "rollout_soak_seconds": 0,
            "rollout_report_dir": str(FOLDER),
            "frr_asn": 65000,
            "frr_router_id": "{{ ansible_host }}",
            "frr_neighbors": [{"address": lab.address(node)} for node in lab.nodes],
            "host_agent_underlay_interface": "eth0",
            "kata_version": KATA_VERSION,
            **kata_standin.variables(FOLDER / "kata-stand-in", [KATA_VERSION]),
            "yurthub_version": YURTHUB_VERSION,
            **yurthub_standin.variables(FOLDER / "yurthub-stand-in", [YURTHUB_VERSION]),
        }

    def declare(self) -> None:
        self.heading(f"Declare a layer-2 network, Kata for all workers, and {self.edge_node} as an edge node")
        self.groups("Before")
        network = {"id": 100, "vni": 10100, "mtu": 1400, "createMacVLANInterface": True}
        tasks = [
            {"nodesmith.kube.layer2_network": {"name": "demo", "spec": network}},
            {"nodesmith.kube.kata_config": {"name": "cluster", "spec": {}}},
            {"nodesmith.kube.node_label": {"name": self.edge_node, "labels": {POOL_LABEL: "factory-7"}}},
        ]
        play = yaml.safe_dump([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}], sort_keys=False)
        (FOLDER / "declare.yml").write_text(play)
        print(f"$ ansible-playbook declare.yml\n{textwrap.indent(play, '  ')}", end="")
        run("ansible-playbook", FOLDER / "declare.yml")

    def roll_out(self) -> None:
        self.heading("Roll all of it out, with one drain of each node")
        print("The Kata archive is a STAND-IN: a release's layout, with runc's shim inside.")
        if not yurthub_standin.REAL:
            print("yurthub is a STAND-IN, which proxies but has no offline cache.")
        with self.watching():
            self.playbook("site")
        self.groups("After")

    def network(self) -> None:
        self.heading("Use the network")
        first, *others = self.lab.nodes

        def established() -> list[str]:
            peers = json.loads(self.lab.exec(first, "vtysh -c 'show bgp neighbors json'"))
            return [address for address, peer in peers.items() if peer["bgpState"] == "Established"]

        wait_until(lambda: len(established()) == len(others), "the BGP sessions", 60)
        print(f"BGP on {first} is Established with {', '.join(established())}.")
        for number, node in enumerate((first, others[0]), 1):
            self.lab.exec(node, f"ip address replace 10.100.0.{number}/24 dev vlan.100")
        wait_until(lambda: self.lab.exec(first, "ping -c1 -W1 10.100.0.2 >/dev/null && echo yes", False), "a ping", 30)
        print(f"{first} pings {others[0]} across the EVPN network.")

    def kata(self) -> None:
        self.heading("Start a pod of the RuntimeClass kata-qemu (the stand-in runs it with runc, not in a VM)")
        overrides = json.dumps({"spec": {"runtimeClassName": "kata-qemu"}})
        self.lab.kubectl("run", "kata-demo", f"--image={self.lab.pod_image}", f"--overrides={overrides}")
        self.lab.kubectl("wait", "--for=condition=Ready", "--timeout=120s", "pod/kata-demo")
        columns = "POD:.metadata.name,CLASS:.spec.runtimeClassName,PHASE:.status.phase,NODE:.spec.nodeName"
        print(self.lab.kubectl("get", "pod/kata-demo", f"--output=custom-columns={columns}"), end="")
        self.lab.kubectl("delete", "pod/kata-demo")

    def edge(self) -> None:
        node = self.edge_node
        self.heading("Look at the edge node")
        connections = self.lab.exec(node, f"ss -Htnp state established dport = {PROXY_PORT}")
        if '"kubelet"' not in connections:
            raise LabError(f"The kubelet of {node} is not connected to the hub.")
        print(f"The kubelet of {node} is connected to the hub, at 127.0.0.1:{PROXY_PORT}.")

    def second_run(self) -> None:
        self.heading("Run it again")
        if f"complete: {len(self.lab.nodes)} unchanged" not in self.playbook("site"):
            raise LabError("The second run changed something.")
        print("Nothing changed.")

    def bad_change(self) -> None:
        self.heading("Roll out a bad change: a role that breaks containerd, and has nothing but a main.yml")
        configs = [self.lab.exec(node, "cat /etc/containerd/config.toml") for node in self.lab.nodes]
        self.playbook("rollout", should_fail=True, rollout_role=str(BAD_CHANGE), rollout_ready_timeout=45)
        for node, config in zip(self.lab.nodes, configs, strict=True):
            if self.lab.exec(node, "systemctl -q is-active containerd && cat /etc/containerd/config.toml") != config:
                raise LabError(f"The config of {node} is not as it was.")
        print("containerd runs on every node, with the config that it had.")
        self.playbook("status")

    def heading(self, title: str) -> None:
        print(f"\n== [{time.monotonic() - self.started:3.0f} s] {title}")

    def playbook(self, name: str, should_fail: bool = False, **more: Any) -> str:
        print(f"$ ansible-playbook nodesmith.kube.{name}")
        command = ["ansible-playbook", f"nodesmith.kube.{name}", "--extra-vars", json.dumps({**self.variables, **more})]
        lines = []
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            for line in process.stdout or ():
                lines.append(line)
                print(f"  {line}".rstrip())
        if bool(process.returncode) != should_fail:
            raise LabError(f"The playbook exited with {process.returncode}.")
        return "".join(lines)

    def groups(self, when: str) -> None:
        listed = json.loads(run("ansible-inventory", "--list"))
        print(f"{when}, the inventory's groups:")
        for group, content in listed.items():
            if group.startswith(("kata_", "network_", "yurt_", "pool_", "zone_")):
                print(f"  {group}: {' '.join(content['hosts'])}")

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Follow the KataConfig's status and the Deployment's budget."""
        seen, ended = [], threading.Event()

        def watch() -> None:
            shown: dict[str, str] = {}
            while not ended.wait(0.2):
                seen.append(self.client.get(BUDGETS, "web", "default")["status"])
                status = self.client.get(KATA_CONFIGS, "cluster").get("status", {}).get("kataNodes", {})
                lists = {state: " ".join(names) for state, names in status.items() if isinstance(names, list)}
                if lists != shown:
                    shown = lists
                    print("    status.kataNodes: " + "; ".join(f"{state}: {names}" for state, names in lists.items()))

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()
        fewest, needed = min((status["currentHealthy"], status["desiredHealthy"]) for status in seen)
        print(f"The Deployment web never had fewer than {fewest} healthy pods; its budget asks for {needed}.")
        if fewest < needed:
            raise LabError("The rollout broke the disruption budget.")


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    os.environ["ANSIBLE_STDOUT_CALLBACK"] = "nodesmith.kube.progress"
    demo = Demo(Lab.attach())
    for chapter in (demo.declare, demo.roll_out, demo.network, demo.kata, demo.edge, demo.second_run, demo.bad_change):
        chapter()
    demo.heading("Done")
    print(NEXT)


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        sys.exit(f"The demo failed: {error}")
