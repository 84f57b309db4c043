"""The accounts of rbac/, applied as a user would apply them.

`python -m tests.support.accounts COMMAND` runs a command in the lab as the account `rollout`, with every grant.
"""

import os
import subprocess
import sys
from contextlib import contextmanager

import yaml

from lab import Lab
from tests.support.commands import ROOT

RBAC = ROOT / "rbac"
GRANTS = sorted(file.stem for file in (RBAC / "grants").glob("*.yml"))


@contextmanager
def granted(cluster, *grants, rbac=RBAC):
    """`cluster` is the lab or an API server. The accounts stay afterwards, and the grants' bindings go."""
    files = [rbac / f"grants/{name}.yml" for name in grants]
    _apply(cluster, rbac / "read.yml", rbac / "rollout.yml", *files)
    try:
        yield
    finally:
        items = [item for file in files for item in yaml.safe_load(file.read_text())["items"]]
        if bindings := [item for item in items if item["kind"].endswith("Binding")]:
            cluster.kubectl("delete", "--wait=false", "--filename=-", stdin=yaml.safe_dump_all(bindings))


def token_of(cluster, account):
    return cluster.kubectl("create", "token", account, "--namespace=nodesmith", "--duration=6h").strip()


def kubeconfig_of(cluster, account):
    content = yaml.safe_load(cluster.kubeconfig.read_text())
    content["users"][0]["user"] = {"token": token_of(cluster, account)}
    path = cluster.kubeconfig.with_name(f"{account}.conf")
    path.write_text(yaml.safe_dump(content))
    return path


def _apply(cluster, *files):
    cluster.kubectl("apply", "--validate=false", *(f"--filename={file}" for file in files))


if __name__ == "__main__":
    lab = Lab.attach()
    with granted(lab, *GRANTS):
        sys.exit(subprocess.call(sys.argv[1:], env={**os.environ, "KUBECONFIG": str(kubeconfig_of(lab, "rollout"))}))
