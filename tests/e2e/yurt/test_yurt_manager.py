"""Both modes beside the real yurt-manager, with its webhooks and its Jobs. One story, in order.

NODESMITH_OPENYURT names a checkout of OpenYurt, for its charts and its Job's entry script. NODESMITH_YURTHUB names the
hub, and its folder also has yurt-manager, node-servant and crictl.
"""

import hashlib
import io
import json
import os
import re
import shutil
import tarfile
from pathlib import Path

import pytest

from lab import LabError, yurthub_standin
from plugins.module_utils.cluster.nodes import is_cordoned
from plugins.module_utils.host import kubelet
from plugins.module_utils.yurt import layout
from plugins.module_utils.yurt.states import EDGE_LABEL, pool_of, state_of
from tests.support.commands import Project
from tests.support.watching import eventually

SOURCE = os.environ.get("NODESMITH_OPENYURT")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.grants("yurt"),
    pytest.mark.skipif(not (SOURCE and yurthub_standin.REAL), reason="set NODESMITH_OPENYURT and NODESMITH_YURTHUB"),
]
IMAGE = "lab.invalid/openyurt:1"
GOOD, BAD, MANAGER = "worker-1", "worker-2", "worker-3"


def tar(files, links=()):
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755
            archive.addfile(member, io.BytesIO(content))
        for name in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, "/bin/busybox"
            archive.addfile(member)
    return output.getvalue()


class Story:
    def __init__(self, lab, folder):
        self.lab, self.project = lab, Project(folder)
        self.variables = yurthub_standin.variables(folder / "archives", ["v1.7.0"])
        self.variables |= {"yurthub_prepare_cluster": False, "yurthub_approve_certificates": False}

    def load_image(self):
        programs = Path(yurthub_standin.REAL).parent
        files = {f"usr/local/bin/{name}": (programs / name).read_bytes() for name in ("yurt-manager", "node-servant")}
        files["usr/local/bin/yurthub"] = Path(yurthub_standin.REAL).read_bytes()
        files["usr/local/bin/entry.sh"] = Path(SOURCE, "hack/lib/node-servant-entry.sh").read_bytes()
        files["bin/busybox"] = (self.lab.root(GOOD) / "usr/bin/busybox").read_bytes()
        layer = tar(files, ["usr/bin/env", *(f"bin/{name}" for name in ("sh", "rm", "mkdir", "cp", "chmod", "chroot"))])
        config = {
            "architecture": "amd64",
            "os": "linux",
            "config": {"Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin"]},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
        }
        manifest = [{"Config": "config", "RepoTags": [IMAGE], "Layers": ["layer"]}]
        image = tar(
            {"layer": layer, "config": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
        )
        for node in (GOOD, BAD, MANAGER):
            root = self.lab.root(node)
            (root / "opt/image.tar").write_bytes(image)
            self.lab.exec(node, "ctr --namespace k8s.io images import /opt/image.tar && rm /opt/image.tar")
            # A container may have no dummy driver.
            (folder := root / "usr/lib/systemd/system/yurthub.service.d").mkdir()
            (folder / "20-lab.conf").write_text("[Service]\nEnvironment=YURTHUB_EXTRA_ARGS=--enable-dummy-if=false\n")
        shutil.copy(programs / "crictl", self.lab.root(GOOD) / "usr/local/bin")  # without it, the Job on BAD fails

    def charts(self):
        """Without Helm: these templates need only the namespace. The Deployment is the test's own."""
        charts = Path(SOURCE, "charts")
        templates = [*(charts / "yurt-manager/templates").glob("*.yaml"), charts / "yurthub/templates/yurthub-cfg.yaml"]
        documents = [part for file in templates for part in file.read_text().split("\n---\n")]
        kept = "\n---\n".join(part for part in documents if not re.search("^kind: (Deployment|Service)$", part, re.M))
        kept = kept.replace("{{ .Release.Namespace }}", "kube-system")
        crds = [file.read_text() for file in (charts / "yurt-manager/crds").iterdir()]
        return "\n---\n".join([*crds, re.sub(r".*\{\{.*\n", "", kept + "\n")])

    def run_manager(self, controllers):
        """On the host's network, since the lab has no kube-proxy."""
        environment = {
            "KUBERNETES_SERVICE_HOST": self.lab.control_address,
            "KUBERNETES_SERVICE_PORT": "6443",
            "WEBHOOK_HOST": self.lab.address(MANAGER),
        }
        container = {
            "name": "yurt-manager",
            "image": IMAGE,
            "command": ["/usr/local/bin/yurt-manager"],
            "args": [f"--controllers={controllers}", f"--node-servant-image={IMAGE}", "--leader-elect=false"],
            "env": [{"name": name, "value": value} for name, value in environment.items()],
            "readinessProbe": {"httpGet": {"path": "/readyz", "port": 10272}, "periodSeconds": 1},
        }
        labels = {"app.kubernetes.io/name": "yurt-manager"}
        pod = {
            "nodeName": MANAGER,
            "hostNetwork": True,
            "serviceAccountName": "yurt-manager",
            "containers": [container],
        }
        deployment = {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": "yurt-manager", "namespace": "kube-system", "labels": labels},
            "spec": {
                "strategy": {"type": "Recreate"},
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": pod},
            },
        }
        self.lab.kubectl("apply", "--filename=-", stdin=json.dumps(deployment))
        self.lab.kubectl("rollout", "status", "--namespace=kube-system", "deployment/yurt-manager", "--timeout=90s")

    def roll_out(self, *hosts, **variables):
        limits = {"serial": 2, "max_unavailable": 2, "max_failures": 1, "soak_seconds": 0, "hosts": ",".join(hosts)}
        variables = {**self.variables, **{f"rollout_{name}": value for name, value in limits.items()}, **variables}
        return self.project.playbook("nodesmith.kube.yurt", **variables)

    def seen(self, name):
        node = json.loads(self.lab.kubectl("get", "node", name, "--output=json"))
        return state_of(node, {}), pool_of(node), is_cordoned(node) or bool(node["spec"].get("taints"))


@pytest.fixture(scope="module")
def story(lab, tmp_path_factory):
    story = Story(lab, tmp_path_factory.mktemp("manager"))
    story.load_image()
    lab.kubectl("apply", "--server-side", "--force-conflicts", "--filename=-", stdin=story.charts())
    story.run_manager("csrapprover,nodepool,yurtnodeconversion")
    for name in ("north", "south"):
        pool = {"apiVersion": "apps.openyurt.io/v1beta2", "kind": "NodePool", "metadata": {"name": name}}
        lab.kubectl("create", "--filename=-", stdin=json.dumps({**pool, "spec": {"type": "Edge"}}))
    yield story
    lab.kubectl("delete", "--namespace=kube-system", "deployment/yurt-manager")
    lab.kubectl("delete", "--namespace=kube-system", "jobs", "--selector=openyurt.io/conversion-node")
    lab.kubectl("delete", "--ignore-not-found", "--wait=false", "--filename=-", stdin=story.charts())
    lab.reset(GOOD, BAD, MANAGER)


def test_the_controller_converts_one_node_and_its_failed_job_is_reported(story, lab):
    run = story.roll_out(GOOD, BAD, yurthub_pool="north")
    run.failed("have yurt-manager convert", f"node-servant-conversion-{BAD}: Job has reached the specified backoff")
    assert [story.seen(GOOD), story.seen(BAD)] == [("converted", "north", False), ("convert_failed", "north", True)]
    assert layout.SIGNATURE not in lab.exec(GOOD, f"cat {layout.UNIT}")


def test_the_controller_moves_it(story, lab):
    story.roll_out(GOOD, yurthub_pool="south").ok()
    assert story.seen(GOOD) == ("converted", "south", False)
    assert "--nodepool-name=south" in lab.exec(GOOD, "pgrep --list-full --exact yurthub")


def test_host_mode_reverts_what_the_jobs_did_though_the_webhook_refuses_administrators(story, lab):
    story.run_manager("csrapprover,nodepool")
    with pytest.raises(LabError, match=EDGE_LABEL):
        lab.kubectl("label", "node", GOOD, f"{EDGE_LABEL}-")
    story.roll_out(GOOD, BAD, yurthub_state="absent", yurthub_adopt=True).ok()
    assert [story.seen(GOOD), story.seen(BAD)] == [("unconverted", "", False)] * 2
    assert lab.exec(BAD, f"cat {kubelet.FLAGS}") == f'KUBELET_KUBEADM_ARGS="--node-ip={lab.address(BAD)}"\n'


def test_the_controller_reverts_what_host_mode_did(story, lab):
    story.roll_out(GOOD, yurthub_pool="north", yurthub_version="v1.7.0").ok()
    assert layout.SIGNATURE in lab.exec(GOOD, f"cat {layout.UNIT}")
    lab.kubectl("delete", "--namespace=kube-system", "jobs", "--selector=openyurt.io/conversion-node")
    story.run_manager("csrapprover,nodepool,yurtnodeconversion")
    story.roll_out(GOOD, yurthub_state="absent").ok()
    eventually(lambda: story.seen(GOOD) == ("unconverted", "", False), 10)
    assert "openyurt" not in lab.exec(GOOD, f"cat {kubelet.FLAGS}; pgrep --list-full --exact kubelet")
    assert lab.exec(GOOD, "find /etc/systemd /usr/local/bin -name '*yurthub*'") == ""
