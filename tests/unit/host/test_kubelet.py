"""What is read of a kubelet that runs, from a folder of files."""

import pytest

from plugins.module_utils.host.kubelet import CONFIG, Kubelet, listening_ports
from plugins.module_utils.host.machine import Machine


def running(root, *arguments):
    machine = Machine(lambda command: (0, "MainPID=7\n"), root)
    machine.write("/proc/7/cmdline", "\0".join(["kubelet", *arguments, ""]))
    return Kubelet(machine)


@pytest.mark.parametrize(
    ("arguments", "socket"),
    [
        ([], "/run/yaml.sock"),
        (["--config=/none", "--config", "/etc/own.json"], "/run/json.sock"),
        (["--config=/none"], "/run/containerd/containerd.sock"),
        (["--container-runtime-endpoint=unix:///run/flag.sock"], "/run/flag.sock"),
    ],
)
def test_a_flag_counts_before_the_config_file_that_the_flags_name(tmp_path, arguments, socket):
    kubelet = running(tmp_path, *arguments)
    kubelet.machine.write(CONFIG, "#containerRuntimeEndpoint: x\ncontainerRuntimeEndpoint: unix:///run/yaml.sock\n")
    kubelet.machine.write("/etc/own.json", '{\n  "containerRuntimeEndpoint": "unix:///run/json.sock",\n}')
    assert kubelet.runtime_socket() == socket


def test_only_its_own_connections_count(tmp_path):
    kubelet = running(tmp_path)
    rows = ["sl local remote st", "0: 0:9000 0:192B 01 0 0 0 0 0 55", "1: 0:9001 0:2815 01 0 0 0 0 0 66"]
    kubelet.machine.write("/proc/net/tcp6", "\n".join([*rows, "2: 0:280A 0:0000 0A 0 0 0 0 0 77"]))
    kubelet.machine.link("/proc/7/fd/3", "socket:[55]")
    assert (kubelet.is_connected_to(6443), kubelet.is_connected_to(10261)) == (True, False)
    assert listening_ports(kubelet.machine) == {10250}


def test_a_host_without_systemd_has_no_kubelet_that_runs(tmp_path):
    kubelet = Kubelet(Machine(lambda command: (127, "No such file or directory: 'systemctl'"), tmp_path))
    assert (kubelet.pid(), kubelet.flag("--kubeconfig"), kubelet.values("EnvironmentFiles")) == (0, "", [])
