"""Run tasks on lab machines, for the tests of the FRR role and the host agent."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import yaml


def play(lab, hosts, tasks, *options, variables=None, ok=True):
    """Returns what Ansible printed."""
    book = [{"hosts": list(hosts), "gather_facts": False, "become": True, "vars": variables or {}, "tasks": tasks}]
    with tempfile.NamedTemporaryFile("w", suffix=".yml") as file:
        yaml.safe_dump(book, file)
        file.flush()
        command = ["ansible-playbook", "-i", lab.static_inventory, file.name, *options]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    output = done.stdout + done.stderr
    assert (done.returncode == 0) == ok, output
    return output


def role(name, tasks_from="main", **variables):
    return {"include_role": {"name": f"nodesmith.kube.{name}", "tasks_from": tasks_from}, "vars": variables}


def mesh(lab, nodes, **neighbor):
    return {
        "frr_asn": 65000,
        "frr_router_id": "{{ ansible_host }}",
        "frr_neighbors": [{"address": lab.address(node), **neighbor} for node in nodes],
    }


def vtysh_json(lab, node, command):
    return json.loads(lab.exec(node, f"vtysh -c '{command} json'"))


class Agent:
    """The agent of one container node, reached without SSH."""

    SOCKET = "unix:/run/nodesmith-agent/agent.sock"

    def __init__(self, lab, node):
        self.lab, self.node = lab, node

    def sh(self, command, check=True):
        return self.lab.exec(self.node, command, check=check)

    def send(self, method, data, address=SOCKET, user="root"):
        folder = self.lab.root(self.node) / "opt"
        shutil.copy(Path(__file__).with_name("agent_caller.py"), folder)
        (folder / "request").write_bytes(data)
        return json.loads(self.sh(f"runuser -u {user} python3 /opt/agent_caller.py {address} {method} /opt/request"))

    def ask(self, method, **request):
        return self.send(f"/nodesmith.agent.v1.Transactions/{method}", json.dumps(request).encode())

    def call(self, method, **request):
        answer = self.ask(method, **request)
        assert answer["code"] == "OK", answer["text"]
        return json.loads(answer["text"])

    def apply(self, name, *layer2, **options):
        return self.call("Apply", **config(name, *layer2, **options))

    def keep(self, name, *layer2, **options):
        reply = self.apply(name, *layer2, **options)
        self.call("Confirm", hash=name)
        return reply

    def links(self):
        """Those that have the agent's names."""
        found = json.loads(self.sh("ip -json -details address"))
        return {link["ifname"]: link for link in found if "." in link["ifname"]}


def config(name, *layer2, seconds=120, **settings):
    settings = {"underlayInterface": "eth0", **settings}
    return {"hash": name, "spec": {"layer2": layer2}, "settings": settings, "confirm_seconds": seconds}


def network(number, **more):
    return {"id": number, "vni": 10000 + number, "mtu": 1400, **more}


def install_agent(lab, nodes, **variables):
    variables = {**mesh(lab, nodes), "host_agent_underlay_interface": "eth0", **variables}
    play(lab, nodes, [role("frr"), role("host_agent", "install")], variables=variables)
