"""What is read of a kubelet that runs, from a folder of files."""

import pytest

from plugins.module_utils.host.kubelet import CONFIG, Kubelet
from plugins.module_utils.host.machine import Machine
from plugins.module_utils.host.sockets import listening_ports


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


@pytest.mark.parametrize(
    ("config", "arguments", "spare"),
    [
        ("", [], (0, 0)),
        ("kind: KubeletConfiguration\nevictionHard: {}\n", [], (100_000, 150_000)),
        ("evictionHard:\n  nodefs.available: 5%\nevictionSoft:\n  imagefs.available: 50%\n", [], (50_000, 0)),
        ("mergeDefaultEvictionSettings: true\nevictionHard: {nodefs.available: '2Ki'}\n", [], (2048, 150_000)),
        ('{\n "evictionHard": {\n  "imagefs.available": "7.5%"\n }\n}', [], (0, 75_000)),
        ("evictionHard:\n  nodefs.available: 5%\n", ["--eviction-hard=imagefs.available<1M,x<1"], (0, 10**6)),
    ],
)
def test_the_disk_that_it_keeps_free(tmp_path, config, arguments, spare):
    kubelet = running(tmp_path, *arguments)
    kubelet.machine.write(CONFIG, config)
    assert tuple(kubelet.spare_bytes(signal, 10**6) for signal in ("nodefs", "imagefs")) == spare


@pytest.mark.parametrize(
    ("version", "config", "streams"),
    [
        ("v1.34.2", "", False),
        ("v1.35.0", "featureGates:\n  # WatchListClient: false\n", True),
        ("v1.35.0", "featureGates:\n  WatchListClient: false\n", False),
        ("v1.33.0", "featureGates: {WatchListClient: true}\n", True),
    ],
)
def test_whether_it_streams_lists(tmp_path, version, config, streams):
    machine = Machine(lambda command: (0, f"Kubernetes {version}" if "--version" in command else "MainPID=7"), tmp_path)
    machine.write(CONFIG, config)
    assert Kubelet(machine).streams_lists() == streams
