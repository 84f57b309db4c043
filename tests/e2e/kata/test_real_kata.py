"""A pod in a real sandbox, on a virtual machine, through an upgrade and an uninstall. One story, in order.

KATA_ARCHIVES names a folder with the archives of two releases that have the Go shim, under their official names.
"""

import functools
import hashlib
import json
import os
import re
from pathlib import Path

import pytest

from plugins.module_utils.waiting import retry_while
from tests.support.commands import Project

FOLDER = os.environ.get("KATA_ARCHIVES")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.grants("kata"),
    pytest.mark.skipif(not FOLDER, reason="set KATA_ARCHIVES"),
]
NODE = "kata-vm"
CONFIG = "/opt/kata/share/defaults/kata-containers/runtimes/qemu/configuration-qemu.toml"
# The guest runs inside an emulated machine, and so is very slow.
SETTINGS = {"hypervisor.qemu.default_memory": 517, "agent.kata.dial_timeout": 300}


class Story:
    def __init__(self, lab, folder):
        self.lab, self.project, self.vm = lab, Project(folder), functools.partial(lab.exec, NODE)
        archives = list(Path(FOLDER).glob("kata-*.tar.*"))
        self.old, self.new = sorted(re.search(r"\d+\.\d+\.\d+", archive.name)[0] for archive in archives)
        self.variables = {
            "kata_source": FOLDER,
            "kata_checksums": {archive.name: hashlib.sha256(archive.read_bytes()).hexdigest() for archive in archives},
            "kata_cache_dir": folder / "cache",
            "kata_min_free_mb": 1000,
            "kata_overrides": {"qemu": {"config": SETTINGS}},
        }
        self.runtime_config = self.vm("cat /etc/containerd/config.toml")

    def role(self, version, **variables):
        play = self.project.write(
            "play.yml", [{"hosts": NODE, "gather_facts": False, "roles": ["nodesmith.kube.kata"]}]
        )
        return self.project.playbook(play, **self.variables, kata_version=version, **variables)

    def start_pod(self, name):
        spec = {"runtimeClassName": "kata-qemu", "tolerations": [{"operator": "Exists"}]}
        self.lab.kubectl("run", name, f"--image={self.lab.pod_image}", f"--overrides={json.dumps({'spec': spec})}")
        phase = functools.partial(self.lab.kubectl, "get", "pod", name, "--output=jsonpath={.status.phase}")
        assert not retry_while(600, lambda: phase() != "Running", 5), self.lab.kubectl("describe", "pod", name)

    def boot_of(self, pod):
        return self.lab.kubectl("exec", pod, "--", "cat", "/proc/sys/kernel/random/boot_id")

    def releases_in_use(self):
        programs = self.vm("readlink /proc/[0-9]*/exe; true")
        return set(re.findall(r"/opt/kata-releases/([\d.]+)-\w+/bin/containerd-shim-kata-v2$", programs, re.MULTILINE))


@pytest.fixture(scope="module")
def story(lab, tmp_path_factory):
    lab.add_vm(NODE, join=True)
    yield Story(lab, tmp_path_factory.mktemp("kata"))
    lab.kubectl("delete", "pod", "first", "second", "--force", "--ignore-not-found")
    lab.kubectl("delete", "runtimeclass", "--all")
    lab.remove(NODE)


def test_a_pod_runs_in_a_sandbox_with_our_config(story):
    story.role(story.old).ok()
    check = story.vm(f"/opt/kata/bin/kata-runtime --config {CONFIG} check --no-network-checks 2>&1")
    assert "can currently create" in check

    story.start_pod("first")

    # Only the real shim, having read our config and its drop-in, starts QEMU with this much memory.
    assert "-m 517M" in story.vm("cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' ' '; true")
    assert story.boot_of("first") != story.vm("cat /proc/sys/kernel/random/boot_id")


def test_the_pod_outlives_an_upgrade_and_a_restart_of_the_runtime(story):
    boot = story.boot_of("first")

    story.role(story.new).ok()
    story.vm("systemctl restart containerd && ctr version")

    assert story.vm("cat /opt/kata/VERSION").strip() == story.new
    assert story.boot_of("first") == boot
    assert story.releases_in_use() == {story.old}


def test_an_uninstall_under_the_pod_is_refused(story):
    boot = story.boot_of("first")

    story.role(story.new, kata_state="absent").failed("default/first")

    assert story.boot_of("first") == boot


def test_a_new_pod_gets_the_new_release(lab, story):
    lab.kubectl("delete", "pod", "first")

    story.start_pod("second")

    assert story.releases_in_use() == {story.new}
    assert story.boot_of("second") != story.vm("cat /proc/sys/kernel/random/boot_id")


def test_an_uninstall_after_the_last_pod_leaves_nothing(lab, story):
    lab.kubectl("delete", "pod", "second")

    story.role(story.new, kata_state="absent").ok()

    assert story.vm("find /opt /var/lib /etc/systemd -maxdepth 2 -name '*kata*'") == ""
    assert story.vm("cat /etc/containerd/config.toml") == story.runtime_config
