"""PID 1 of the lab's PID, mount and network namespaces. When it ends, the kernel ends all the rest."""

from __future__ import annotations

import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Listener

from . import access, cgroups, control_planes, image
from .apiserver import ApiServer
from .cluster import Lab
from .joining import allow_joins
from .layout import (
    API_PORT,
    APT_PORT,
    BRIDGE,
    CONTROL_PLANE,
    CONTROL_SOCKET,
    FILES,
    FIRST_WORKER,
    FOLDER,
    GATEWAY,
    READY,
    Identity,
    Settings,
)
from .process import LabError, run, spawn


def main() -> None:
    cgroups.join_as_init()
    # Orphans are handed to PID 1. It only reaps, so that it cannot steal an exit status from subprocess.
    if worker := os.fork():
        while os.wait()[0] != worker:
            pass
        return
    settings = Settings.load()
    _create_network()
    access.set_up()
    repository = image.debian(settings.debian) / "repository"
    web_server = [sys.executable, "-m", "http.server", f"--bind={GATEWAY}", f"--directory={repository}", str(APT_PORT)]
    spawn(*web_server, log=FOLDER / "apt.log")
    _report("starting the control plane")
    if settings.control_planes:
        control_planes.create(settings)
        _start_nodes(settings)
        control_planes.note_runtimes(Lab().nodes)
        READY.touch()
        signal.pause()
    flags = {"kube-controller-manager": [f"--node-monitor-grace-period={settings.grace}s"]}
    with (
        ApiServer(
            CONTROL_PLANE, controllers=True, scheduler=True, address=GATEWAY, port=API_PORT, flags=flags
        ) as server,
        Listener(str(CONTROL_SOCKET)) as listener,
    ):
        with ThreadPoolExecutor() as meanwhile:
            joins = meanwhile.submit(allow_joins, server)
            _start_nodes(settings)
            joins.result()
        READY.touch()
        while True:
            with suppress(EOFError, ConnectionError), listener.accept() as client:  # a client may be interrupted
                client.send(_obey(server, client.recv()))


def _create_network() -> None:
    commands = [
        "link set lo up",
        f"link add {BRIDGE} address 02:77:00:00:00:01 up type bridge",
        f"address add {GATEWAY}/24 dev {BRIDGE}",
    ]
    run("ip", "-batch", "-", stdin="\n".join(commands) + "\n")
    # Pods on different nodes reach each other through here. The setting belongs to this namespace alone.
    with open("/proc/sys/net/ipv4/ip_forward", "w") as setting:
        setting.write("1")


def _start_nodes(settings: Settings) -> None:
    lab = Lab()
    _report(f"booting {settings.nodes} nodes with Debian {settings.debian}")
    workers = [Identity(f"worker-{i + 1}", FIRST_WORKER + i, f"zone-{'ab'[i % 2]}") for i in range(settings.nodes)]
    lab.boot([lab.register(worker) for worker in workers])
    _report("starting CoreDNS and web")
    lab.kubectl("create", "--validate=false", "--filename", FILES / "dns.yaml", "--filename", FILES / "web.yaml")
    lab.settle_web()


def _obey(server: ApiServer, request: str) -> str | None:
    try:
        {"start": server.start, "stop": server.stop}[request]()
    except LabError as error:
        return str(error)
    return None


def _report(step: str) -> None:
    print(f"lab: {step}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        sys.exit(f"lab: {error}")
