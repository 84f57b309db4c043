"""The steps that run on a host. It keeps a record of the claim that joined it, and only that claim can change it."""

from __future__ import annotations

import fcntl
import http.client
import re
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass

from .. import stored
from ..errors import Failure, listing
from ..host import cri
from ..host.machine import Machine
from ..schema import Json
from . import firewall, kubeadm, preflight

FORMAT = 1
STATE = "/var/lib/nodesmith/worker.json"
LOCK = "/run/nodesmith-worker.lock"
DROP_IN = f"{kubeadm.DROP_IN_FOLDER}/50-template.conf"
SYSCTL = "/etc/sysctl.d/99-nodesmith-worker.conf"
BOOTSTRAP = "/etc/kubernetes/bootstrap-kubelet.conf"
CERTIFICATE = "/var/lib/kubelet/pki/kubelet-client-current.pem"
# The kubelet does not start if one of these was written under other values of those settings.
CHECKPOINTS = {
    "/var/lib/kubelet/cpu_manager_state": ("cpuManager", "reservedSystemCPUs", "kubeReserved", "systemReserved"),
    "/var/lib/kubelet/memory_manager_state": ("memoryManager", "reservedMemory"),
}


@dataclass
class State:
    claim: str
    pool: str
    cluster: str
    socket: str
    kubelet: Json | None = None  # the settings with which it was last seen to start

    @property
    def owner(self) -> str:
        return f"the pool {self.pool} of the cluster {self.cluster} (see {STATE})"

    def save(self, machine: Machine) -> None:
        machine.write(STATE, stored.encode(asdict(self), FORMAT).encode())


def load(machine: Machine) -> State | None:
    """A kubeadm reset by hand leaves the record. It says nothing of what the host was made into afterwards."""
    content = machine.read(STATE)
    if content is None or preflight.has_foreign_kubelet(machine):
        return None
    remedy = "Drain and delete its Node, run kubeadm reset, and remove the file."
    with suppress(TypeError):
        return State(**stored.parse(content, FORMAT, STATE, remedy))
    raise Failure(f"{STATE} is damaged. {remedy}")


def inspect(
    machine: Machine,
    templates: Mapping[str, Json],
    cri_socket: str = "",
    target: Json | None = None,
    installs: bool = False,
) -> Json:
    """With a `target`, also whether it could join that cluster. `installs` says that packages are still to come."""
    in_use = preflight.use_problems(machine, cri_socket) if target else []
    state = load(machine)  # afterwards, since a join that is going on writes it first
    problems = [] if state else in_use
    if target and not (state or preflight.occupation(machine)):
        problems += preflight.fitness_problems(machine, target)
        problems += [] if installs else preflight.program_problems(machine, target["version"])
    allows_swap = target["allows_swap"] if target else True
    rejected = {name: preflight.settings_problem(machine, one, allows_swap) for name, one in templates.items()}
    return {
        "machine": preflight.identity(machine),
        "problems": problems,
        "rejected": {name: why for name, why in rejected.items() if why},
        "claim": state.claim if state else "",
        "owner": state.owner if state else "",
        "kubelet": _in_effect(machine, state) if state else None,
        "package_manager": "apt" if machine.path("/etc/debian_version").exists() else "dnf",
    }


def join(
    machine: Machine,
    *,
    token: str,
    claim: str,
    machine_id: str,
    pool: str,
    target: Json,
    registration: Json,
    kubelet: Json,
    cri_socket: str,
    ports: Sequence[str],
    seconds: int,
) -> Json:
    with _alone(machine):
        if preflight.identity(machine) != machine_id:
            raise Failure("It is not the machine that was claimed.")
        resumed = load(machine)
        state = _own(machine, claim) if resumed else _take(machine, claim, pool, target, kubelet, cri_socket)
        _prepare(machine, ports)
        try:
            if machine.path(preflight.KUBECONFIG).exists() and machine.path(CERTIFICATE).exists():
                _restart_with(machine, state, kubelet, seconds)  # which registers its Node, if there is none
                return {}
            if resumed:
                _kubeadm_reset(machine, state)
            machine.write(DROP_IN, kubeadm.kubelet_configuration(kubelet).encode())
            with preflight.in_memory(kubeadm.discovery(target["cluster"], token)) as discovery:
                content = kubeadm.join_configuration(registration, state.socket, discovery, token, seconds)
                with preflight.in_memory(content) as config:
                    code, output = machine.run(["kubeadm", "join", "--config", config])
        finally:
            machine.write(BOOTSTRAP, None)  # it has the token, and a kubeadm that was killed leaves it
        if code:
            log = f" {last_words(machine)['log']}" if "[kubelet-start]" in output else ""
            raise Failure(f"kubeadm join failed: {kubeadm.complaint(output)}.{log}")
        state.kubelet = kubelet
        state.save(machine)
    return verify(machine, claim, kubelet)


def configure(machine: Machine, claim: str, kubelet: Json, seconds: int) -> Json:
    with _alone(machine):
        state = _own(machine, claim)
        if _in_effect(machine, state) != kubelet:
            _restart_with(machine, state, kubelet, seconds)
    return {}


def verify(machine: Machine, claim: str, kubelet: Json) -> Json:
    with _alone(machine):
        if _in_effect(machine, _own(machine, claim)) != kubelet:
            raise Failure(f"{DROP_IN} no longer has the template's settings. Find what else writes it.")
        pid = _unit(machine, "MainPID")
        if pid == "0":
            raise Failure(f"The kubelet does not run. {last_words(machine)['log']}")
        if re.findall(r"--config-dir[=\0]([^\0]*)", machine.text(f"/proc/{pid}/cmdline"))[-1:] != [
            kubeadm.DROP_IN_FOLDER
        ]:
            raise Failure(f"The kubelet runs without --config-dir={kubeadm.DROP_IN_FOLDER}. Correct its unit.")
    return {}


def reset(machine: Machine, claim: str, machine_id: str) -> Json:
    with _alone(machine):
        if preflight.identity(machine) != machine_id:  # a clone would have the record too
            return {"untouched": "it is not the machine that was claimed"}
        state = load(machine)
        if not state:
            return {"untouched": preflight.occupation(machine)}
        if state.claim != claim:
            return {"untouched": f"it was joined by {state.owner}"}
        _kubeadm_reset(machine, state)
        machine.must(["systemctl", "disable", "kubelet"])
        firewall.ensure(machine, ())
        shutil.rmtree(machine.path(kubeadm.DROP_IN_FOLDER), ignore_errors=True)
        machine.write(SYSCTL, None)
        machine.write(STATE, None)
    return {"untouched": ""}


def last_words(machine: Machine) -> Json:
    lines = machine.run(["journalctl", "--unit=kubelet", "--lines=100", "--output=cat"])[1].splitlines()
    errors = [line for line in lines if re.match(r"[EF][0-9]{4} ", line)] or lines
    return {"log": f"The kubelet last said: {errors[-1][:500] if errors else 'nothing'}"}


@contextmanager
def _alone(machine: Machine) -> Iterator[None]:
    """Two runs may resume one claim, and two clusters know nothing of each other's claims."""
    with machine.path(LOCK).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _own(machine: Machine, claim: str) -> State:
    state = load(machine)
    if not state or state.claim != claim:
        unknown = f"It has no {STATE}, or a kubelet that no pool set up, so it is left alone."
        raise Failure(f"It was joined by {state.owner}." if state else unknown)
    return state


def _take(machine: Machine, claim: str, pool: str, target: Json, kubelet: Json, cri_socket: str) -> State:
    """From here on the host may be reset, so it is checked once more."""
    problems = preflight.use_problems(machine, cri_socket) + preflight.program_problems(machine, target["version"])
    problems += filter(None, [preflight.settings_problem(machine, kubelet, target["allows_swap"])])
    if problems:
        raise Failure(f"{'; '.join(problems)}.")
    state = State(claim, pool, target["id"], preflight.cri_socket(machine, cri_socket))
    state.save(machine)
    return state


def _prepare(machine: Machine, ports: Sequence[str]) -> None:
    firewall.ensure(machine, ports)
    machine.write(SYSCTL, b"# Written by nodesmith.kube.worker.\nnet.ipv4.ip_forward = 1\n")
    machine.path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    machine.must(["systemctl", "enable", "kubelet"])  # the rpm leaves it disabled


def _in_effect(machine: Machine, state: State) -> Json | None:
    unchanged = state.kubelet is not None and machine.text(DROP_IN) == kubeadm.kubelet_configuration(state.kubelet)
    return state.kubelet if unchanged else None


def _restart_with(machine: Machine, state: State, kubelet: Json, seconds: int) -> None:
    before, state.kubelet = _in_effect(machine, state), None
    state.save(machine)
    machine.write(DROP_IN, kubeadm.kubelet_configuration(kubelet).encode())
    differing = [key for key in {*(before or ()), *kubelet} if (before or {}).get(key) != kubelet.get(key)]
    stale = [path for path, keys in CHECKPOINTS.items() if before is None or any(k.startswith(keys) for k in differing)]
    if stale:
        machine.must(["systemctl", "stop", "kubelet"])
    for path in stale:
        machine.write(path, None)
    machine.must(["systemctl", "restart", "kubelet"])
    _await_kubelet(machine, seconds)
    state.kubelet = kubelet
    state.save(machine)


def _await_kubelet(machine: Machine, seconds: int) -> None:
    configured = re.search(r"^healthzPort: ([0-9]+)", machine.text("/var/lib/kubelet/config.yaml"), re.MULTILINE)
    port, first = int(configured[1]) if configured else 10248, _unit(machine, "MainPID")
    deadline = time.monotonic() + seconds
    while port:  # 0 turns the endpoint off
        with suppress(OSError), closing(http.client.HTTPConnection("localhost", port, timeout=5)) as health:
            health.request("GET", "/healthz")
            if health.getresponse().status == 200:
                return
        if first == "0" or _unit(machine, "MainPID") != first or time.monotonic() > deadline:
            raise Failure(f"The kubelet does not start with these settings. {last_words(machine)['log']}")
        time.sleep(0.3)


def _unit(machine: Machine, name: str) -> str:
    return machine.must(["systemctl", "show", "kubelet", "--value", f"--property={name}"]).strip()


def _kubeadm_reset(machine: Machine, state: State) -> None:
    # That phase would empty /var/lib/etcd, which on a worker can only be someone else's.
    options = ["--force", "--skip-phases=remove-etcd-member", f"--cri-socket=unix://{state.socket}"]
    output = machine.must(["kubeadm", "reset", *options])
    # It exits with 0 whatever it could not do.
    left = [path for path in (preflight.KUBECONFIG, CERTIFICATE) if machine.path(path).exists()]
    left += [f"the pod {name}" for name in cri.running_pods(state.socket)]
    if left:
        said = " ".join(line for line in output.splitlines() if re.match(r"W[0-9]{4} ", line))
        raise Failure(f"kubeadm reset left {listing(left, 3)}. {said[-500:]} Reboot the host, and run again.")


STEPS: dict[str, Callable[..., Json]] = {
    step.__name__: step for step in (inspect, join, configure, verify, reset, last_words)
}
