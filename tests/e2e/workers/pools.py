"""Run workers.yml on spare hosts of the lab, and look at what it has done."""

import json
from contextlib import contextmanager

from tests.support.commands import Finished, Project

SPARES = FIRST, SECOND = ("spare-1", "spare-2")
POOL = "nodesmith.kube/worker-pool"


class Story:
    def __init__(self, lab, folder):
        self.lab, self.project = lab, Project(folder)
        usual = {"worker_approved": True, "rollout_soak_seconds": 0, "rollout_report_dir": "reports"}
        self.project.write("group_vars/all.yml", usual)

    def start(self, replicas, template, *arguments, name="edge", hosts="lab_spares", **variables):
        pools = [{"name": name, "replicas": replicas, "hosts": hosts, "template": template}]
        extra = json.dumps({"worker_pools": pools, **variables})
        return self.project.start("ansible-playbook", "nodesmith.kube.workers", *arguments, "-e", extra)

    def run(self, *arguments, **variables):
        return ended(self.start(*arguments, **variables))

    def items(self, *arguments):
        listed = json.loads(self.lab.kubectl("get", *arguments, "--output=json"))["items"]
        return {item["metadata"]["name"]: item for item in listed}

    def nodes(self):
        return {name: node for name, node in self.items("nodes").items() if name in SPARES}

    def records(self, kind):
        return self.items("configmaps", "--namespace=nodesmith-pools", f"--selector=nodesmith.kube/record={kind}")

    def claims(self):
        found = [
            json.loads(one["metadata"]["annotations"]["nodesmith.kube/claim"]) for one in self.records("claim").values()
        ]
        return {claim["host"]: (claim["pool"], claim["phase"]) for claim in found}

    def tokens(self):
        return self.items("secrets", "--namespace=kube-system", "--field-selector=type=bootstrap.kubernetes.io/token")

    def max_pods(self):
        return [node["status"]["capacity"]["pods"] for node in self.nodes().values()]

    def report(self):
        newest = max((self.project.folder / "reports").glob("*.json"), key=lambda file: file.stat().st_mtime)
        return {node["name"]: node for node in json.loads(newest.read_text())["nodes"]}

    def deploy(self):
        labels = {"app": "pooled"}
        pod = {
            "nodeSelector": {POOL: "edge"},
            "tolerations": [{"key": "example.com/pool", "operator": "Exists"}],
            # A host port keeps the two apart.
            "containers": [
                {"name": "main", "image": self.lab.pod_image, "ports": [{"containerPort": 9, "hostPort": 9}]}
            ],
        }
        spec = {
            "replicas": 2,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        }
        manifest = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "pooled"}, "spec": spec}
        self.lab.kubectl("create", "--validate=false", "--filename=-", stdin=json.dumps(manifest))

    def running_pods(self):
        pods = self.items("pods", "--selector=app=pooled", "--field-selector=status.phase=Running")
        return {pod["spec"]["nodeName"]: name for name, pod in pods.items()}


def ended(process):
    output = process.communicate()[0]
    return Finished(process.returncode, output)


@contextmanager
def spare_hosts(lab, names):
    for name in names:
        lab.add_spare(name)
    yield
    for name in names:
        lab.remove(name)
    lab.kubectl("delete", "deployment", "pooled", "--ignore-not-found")
    lab.kubectl("delete", "configmaps", "--namespace=nodesmith-pools", f"--selector={POOL}")
