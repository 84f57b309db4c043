"""Upstream's controllers in the lab. They are built by hand, so each test takes their place from a variable."""

import os
import subprocess
from contextlib import contextmanager


@contextmanager
def crds_of(lab, checkout):
    files = f"--filename={checkout / 'config/crd/bases'}"
    lab.kubectl("create", files)
    try:
        lab.kubectl("wait", "--for=condition=Established", files)
        yield
    finally:
        lab.kubectl("delete", files)


@contextmanager
def running(lab, log, *command, **variables):
    """As the cluster's administrator."""
    environment = {**os.environ, "KUBECONFIG": lab.kubeconfig, **variables}
    with log.open("a") as output, subprocess.Popen(command, env=environment, stdout=output, stderr=output) as process:
        try:
            yield process
            assert process.poll() is None, log.read_text()
        finally:
            process.terminate()
