"""The steps that change a host. Each may be repeated, and tolerates what is already missing."""

from __future__ import annotations

import re
import shutil
import tarfile
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from ..api.resources import NODES
from ..errors import Failure, listing
from ..host import cri
from ..host.machine import Machine
from ..schema import Json
from . import inspection, kubelet, layout, node_requests, records, service
from .layout import DROP_IN, HUB_KUBECONFIG, PROGRAM, STAGED, STATE, UNIT
from .records import UNDO

CRASHES = 2  # one exit can be the hub's own four-minute wait for a certificate


def stage(machine: Machine, arguments: list[str], path: str = "") -> Json:
    """Unpack the verified file at `path`, and have the program that will run judge its arguments."""
    if path:
        machine.write(STAGED, _unpacked(Path(path)), 0o755)
    code, said = machine.run([str(machine.path(STAGED if path else PROGRAM)), *arguments, "--version"])
    if code:
        machine.write(STAGED, None)
        cause = re.search(r".*(unknown flag|invalid argument).*", said)
        raise Failure(
            f"yurthub does not run here with these arguments: {cause[0] if cause else said.strip()[-300:]}. "
            "Check yurthub_extra_args, and that the file is for this architecture."
        )
    return {}


def begin(machine: Machine, change: str, labels: Json, adopt: bool) -> Json:
    """Note how to go back, unless an interrupted try has: the host no longer shows what was there."""
    if adopt and not machine.path(layout.ADOPTED).exists():
        _back_up(machine)
    undo = records.read(machine, UNDO)
    if undo.get("open") or undo.get("change") == change:
        records.amend_undo(machine, change=change, open=True, labels={**labels, **undo["labels"]})
        return {}
    flags = machine.read(kubelet.FLAGS) or b""
    had_hub = kubelet.direct(flags) != flags and machine.path(UNIT).exists() and machine.path(PROGRAM).exists()
    records.keep_copies(machine, had_hub)
    records.write(machine, UNDO, {"change": change, "open": True, "hub": had_hub, "labels": labels, "pods": False})
    return {}


def install(machine: Machine, state: Json, arguments: list[str], staged: bool, fresh: bool) -> Json:
    program = machine.read(STAGED if staged else PROGRAM)
    if program is None:
        raise Failure("The program has vanished since it was staged. Run again.")
    service.stop(machine, wipe=fresh)
    service.record(machine, {**state, "program": records.checksum(program)})
    if staged:
        machine.write(PROGRAM, program)
    machine.path(PROGRAM).chmod(0o755)
    machine.write(UNIT, layout.UNIT_TEXT.encode())
    machine.write(DROP_IN, layout.drop_in(arguments).encode())
    return {}


def start(machine: Machine, token: str = "") -> Json:
    if token:
        authority = machine.read(kubelet.AUTHORITY) or b""
        content = layout.bootstrap_kubeconfig(kubelet.api_server(machine), authority, token)
        machine.write(layout.BOOTSTRAP_FILE, content, 0o600)
    machine.run(["systemctl", "reset-failed", "yurthub"])  # a restart alone keeps the count of an earlier hub's crashes
    for command in ("daemon-reload", "enable yurthub", "restart yurthub"):
        machine.must(["systemctl", *command.split()])
    return {}


def await_hub(machine: Machine, seconds: float, namespace: str) -> Json:
    """`trouble` is empty once the hub is ready."""

    def trouble() -> str:
        if int(machine.must(["systemctl", "show", "yurthub", "--property=NRestarts", "--value"])) >= CRASHES:
            raise Failure(f"yurthub keeps exiting: {_last_words(machine, 'yurthub')}")
        return node_requests.hub_trouble()

    if cause := _outlasting(seconds, trouble):
        return {"trouble": cause, "missing_rights": node_requests.missing_rights(machine, namespace)}
    machine.write(layout.BOOTSTRAP_FILE, None)  # from now on the hub renews its certificate with its certificate
    return {"trouble": ""}


def switch(machine: Machine, node: str, to_hub: bool, seconds: float, restart: bool = False) -> Json:
    """Point kubelet at the hub or at the API server, and see it connect."""
    flags = machine.read(kubelet.FLAGS)
    wanted = kubelet.redirected(flags or b"") if to_hub else flags and kubelet.direct(flags)
    if to_hub:
        machine.write(HUB_KUBECONFIG, layout.kubelet_kubeconfig())
    if restart or wanted != flags or kubelet.uses_hub(machine) != to_hub:
        records.amend_undo(machine, pods=True)
        machine.write(kubelet.FLAGS, wanted)
        machine.run(["systemctl", "reset-failed", "kubelet"])
        machine.run(["systemctl", "restart", "kubelet"])  # the wait says more about a failure than the exit code
    _await_kubelet(machine, node, to_hub, seconds)
    return {}


def restart_pods(machine: Machine, grace_seconds: dict[str, int], seconds: float) -> Json:
    """Containers keep the API address that they were started with. `grace_seconds` is by namespace/name."""
    if not records.read(machine, UNDO).get("pods"):
        return {"restarted": False}
    socket = kubelet.runtime_socket(machine)

    def running() -> dict[str, tuple[str, str]]:
        return {
            container: (
                f"{labels.get('io.kubernetes.pod.namespace')}/{labels.get('io.kubernetes.pod.name')}",
                labels.get("io.kubernetes.container.name", ""),
            )
            for container, labels in cri.running_containers(socket).items()
        }

    def stop(container: str) -> None:
        with suppress(Failure):  # it may have ended meanwhile; the wait finds one that did not
            cri.stop_container(socket, container, grace_seconds[old[container][0]])

    def trouble() -> str:
        back = {names for container, names in running().items() if container not in old}
        pods = cri.running_pods(socket)
        return listing(sorted({names[0] for names in old.values() if names not in back and names[0] in pods}))

    old = {container: names for container, names in running().items() if names[0] in grace_seconds}
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(stop, old))
    if waiting := _outlasting(seconds, trouble):
        raise Failure(f"These pods did not run again within {seconds:g} s of their restart: {waiting}.")
    return {"restarted": True}


def remove(machine: Machine, keep_program: bool = False) -> Json:
    """Only once kubelet has left the hub. Drop-ins of the user's own stay."""
    service.stop(machine, wipe=True)
    service.remove_link(machine)
    machine.run(["systemctl", "disable", "yurthub"])
    for name in (HUB_KUBECONFIG, DROP_IN, UNIT):
        machine.write(name, None)
    machine.must(["systemctl", "daemon-reload"])
    machine.run(["systemctl", "reset-failed", "yurthub"])
    if not keep_program:
        machine.write(PROGRAM, None)
        service.record(machine, {})
    _remove_if_empty(machine, f"{UNIT}.d", str(Path(HUB_KUBECONFIG).parent))
    return {}


def label(machine: Machine, node: str, labels: Json, seconds: float) -> Json:
    """As the node: yurt-manager's webhook refuses the edge label to administrators."""

    def trouble() -> str:
        status, said = node_requests.as_node(machine, NODES.path(node), {"metadata": {"labels": labels}})
        if 400 <= status < 500 and status not in (409, 429):
            raise Failure(f"The API server refused the labels of {node}: {node_requests.message(said)}")
        return "" if status == 200 else node_requests.message(said)

    if cause := _outlasting(seconds, trouble):
        raise Failure(f"The host could not write the labels of {node} within {seconds:g} s: {cause}")
    return {}


def restore(machine: Machine, change: str) -> Json:
    """Put back the files of the hub that ran before this change, if one did. Returns the undo record."""
    undo = records.read(machine, UNDO)
    if not (undo.get("open") or undo.get("change") == change):
        return {"undo": None}
    records.amend_undo(machine, open=True)
    earlier = records.read(machine, records.copy_of(STATE))
    if undo["hub"]:
        service.stop(machine, wipe=earlier.get("identity") != records.read(machine, STATE).get("identity"))
        service.record(machine, earlier)
        for name in (PROGRAM, UNIT, DROP_IN):
            machine.write(name, machine.read(records.copy_of(name)), records.FILES[name])
    certified = machine.path(layout.CLIENT_CERTIFICATE).exists()
    return {
        "undo": undo,
        "state": earlier,
        "needs_token": "--bootstrap-file" in machine.text(DROP_IN) and not certified,
    }


def verify(machine: Machine, node: str, on_hub: bool, seconds: float) -> Json:
    if on_hub and (cause := _outlasting(seconds, node_requests.hub_trouble)):
        raise Failure(f"yurthub is not ready: {cause}. Its log ends: {_last_words(machine, 'yurthub')}")
    _await_kubelet(machine, node, on_hub, seconds)
    return finish(machine, keep_undo=True)


def finish(machine: Machine, keep_undo: bool) -> Json:
    machine.write(STAGED, None)
    records.amend_undo(machine, open=False)
    if not keep_undo:
        records.forget_undo(machine)
    _remove_if_empty(machine, layout.OWN)
    return {}


def _await_kubelet(machine: Machine, node: str, through_hub: bool, seconds: float) -> None:
    def trouble() -> str:
        return kubelet.trouble(machine, through_hub) or (node_requests.trouble_through_hub(node) if through_hub else "")

    if cause := _outlasting(seconds, trouble):
        raise Failure(
            f"kubelet did not work {'through the hub' if through_hub else 'with the API server'} within {seconds:g} s: "
            f"{cause}. Its log ends: {_last_words(machine, 'kubelet')}"
        )


def _back_up(machine: Machine) -> None:
    partial = machine.path(f"{layout.ADOPTED}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.parent.mkdir(parents=True, exist_ok=True)
    partial.mkdir(0o700)
    for name in (PROGRAM, UNIT, f"{UNIT}.d", layout.DATA, HUB_KUBECONFIG, kubelet.FLAGS):
        source, copy = machine.path(name), partial / name.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, copy, symlinks=True)
        elif source.exists():
            shutil.copy2(source, copy)
    partial.rename(machine.path(layout.ADOPTED))


def _unpacked(path: Path) -> bytes:
    """A release archive holds linux-<architecture>/yurthub. Anything but gzip is the program itself."""
    content = path.read_bytes()
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                if member.isfile() and Path(member.name).name == "yurthub" and (found := archive.extractfile(member)):
                    return found.read()
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise Failure(f"The file from yurthub_source is no tar.gz archive: {error}.") from None
    raise Failure("The archive from yurthub_source holds no file named yurthub. Give the yurthub archive of a release.")


def _outlasting(seconds: float, trouble: Callable[[], str]) -> str:
    deadline = time.monotonic() + seconds
    while (cause := trouble()) and time.monotonic() < deadline:
        time.sleep(0.3)
    return cause


def _last_words(machine: Machine, unit: str) -> str:
    """The last fatal line or error, which Go programs start with F or E and the date; else the last line."""
    lines = machine.run(["journalctl", f"--unit={unit}", "--lines=200", "--output=cat", "--no-pager"])[1].splitlines()
    telling = [line for start in (r"E\d{4} ", r"F\d{4} |panic: ") for line in lines if re.match(start, line)]
    return (telling or lines or ["nothing"])[-1][:500]


def _remove_if_empty(machine: Machine, *folders: str) -> None:
    for folder in folders:
        with suppress(OSError):
            machine.path(folder).rmdir()


STEPS: dict[str, Callable[..., Json]] = {
    step.__name__: step
    for step in (
        *(inspection.inspect, stage, begin, install, start, await_hub, switch),
        *(restart_pods, remove, label, restore, verify, finish),
    )
}
