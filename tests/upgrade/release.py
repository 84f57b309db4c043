"""The earlier releases: their code, and copies of what the first one stores, from which tests/fixtures is filled."""

import json
import shutil
import subprocess

import pytest

from tests.support.commands import ROOT

COMMIT = "ec7529d"
FOLDER = ROOT / ".work/releases" / COMMIT
COLLECTIONS = FOLDER / "collections"
SOURCE = COLLECTIONS / "ansible_collections/nodesmith/kube"
RECORDS = FOLDER / "records"

# The records, and the files that they describe.
HOST_FILES = [
    "var/lib/nodesmith/**/*",
    "etc/nodesmith/*",
    "etc/containerd/config.toml",
    "etc/frr/frr.conf",
    "etc/frr/daemons",
    "etc/systemd/system/nodesmith-*",
    "etc/systemd/system/yurthub.service",
    "etc/systemd/system/yurthub.service.d/*",
    "usr/local/bin/yurthub",
    "var/lib/kubelet/kubeadm-flags.env",
]
OBJECTS = {
    "nodes": ["nodes"],
    "leases": ["leases", "--namespace=kube-system", "--field-selector=metadata.name=nodesmith-rollout"],
    "kataconfigs": ["kataconfigs"],
    "runtimeclasses": ["runtimeclasses"],
    "nodeconfigs": ["nodeconfigs"],
    "configmaps": ["configmaps", "--all-namespaces", "--selector=nodesmith.kube/record"],
}


def unpack(commit=COMMIT):
    """Returns the path on which Ansible finds it."""
    folder = FOLDER.with_name(commit)
    source = folder / SOURCE.relative_to(FOLDER)
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True, check=False)
    if archive.returncode:
        pytest.exit(
            f"The upgrade starts from the commit {commit}, which git cannot read here: {archive.stderr.decode()}"
            "Use a clone with the whole history; in a shallow one, run: git fetch --unshallow",
            returncode=1,
        )
    shutil.rmtree(folder, ignore_errors=True)
    source.mkdir(parents=True)
    subprocess.run(["tar", "--extract", "--directory", source], input=archive.stdout, check=True)
    return folder / COLLECTIONS.name


def save_host(lab, node, name):
    root = lab.root(node)
    for path in (path for pattern in HOST_FILES for path in root.glob(pattern) if path.is_file()):
        _save(f"hosts/{name}/{path.relative_to(root)}", path.read_bytes())


def save_cluster(lab, name):
    for kind, arguments in OBJECTS.items():
        items = json.loads(lab.kubectl("get", *arguments, "--output=json"))["items"]
        by_name = {item["metadata"]["name"]: item for item in items}
        _save(f"cluster/{name}/{kind}.json", f"{json.dumps(by_name, indent=1)}\n".encode())


def save_report(report, name):
    report["settings"]["rollout_report_dir"] = "reports"  # not this machine's path
    _save(f"reports/{name}.json", f"{json.dumps(report, indent=1)}\n".encode())


def _save(name, content):
    (RECORDS / name).parent.mkdir(parents=True, exist_ok=True)
    (RECORDS / name).write_bytes(content)
