"""Where a running lab keeps its state, and how its network is numbered."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from . import cache

FOLDER = Path("/var/lib/nodesmith-lab")  # short, as it holds Unix sockets
MACHINES = FOLDER / "machines"
CONTROL_PLANE = FOLDER / "control-plane"
KUBECONFIG = CONTROL_PLANE / "admin.conf"
CONTROL_SOCKET = FOLDER / "supervisor.sock"
HOST_NETWORK = FOLDER / "host-network"
READY = FOLDER / "ready"
LOG = FOLDER / "lab.log"
FILES = Path(__file__).resolve().parent / "files"

BRIDGE = "lab0"
SUBNET = "10.77.0"
GATEWAY = f"{SUBNET}.1"
API_PORT = 6443
APT_PORT = 3142
FIRST_CONTROL_PLANE = 2
FIRST_WORKER = 11
FIRST_EXTRA = 101
MAX_WORKERS = FIRST_EXTRA - FIRST_WORKER

USER = "lab"
RUNTIME = "unix:///run/containerd/containerd.sock"


@dataclass(frozen=True)
class Settings:
    nodes: int = 4
    debian: int = 12
    control_planes: int = 0  # with none, the control plane is plain processes
    kubernetes: str = field(default_factory=cache.kubernetes)
    grace: int = 50  # the seconds for which a Node without heartbeats stays Ready

    def save(self) -> None:
        (FOLDER / "settings.json").write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls) -> Settings:
        return cls(**json.loads((FOLDER / "settings.json").read_text()))


@dataclass(frozen=True)
class Identity:
    """What a machine keeps through a reset."""

    name: str
    number: int
    zone: str | None = None  # None: not a member of the cluster
    virtual: bool = False
    spare: bool = False  # has what a node needs, but has not joined

    @property
    def control_plane(self) -> bool:
        return self.number < FIRST_WORKER

    @property
    def folder(self) -> Path:
        return MACHINES / self.name

    @property
    def address(self) -> str:
        return f"{SUBNET}.{self.number}"

    @property
    def mac(self) -> str:
        return f"02:77:00:00:00:{self.number:02x}"

    @property
    def port(self) -> str:
        """Its link on the bridge."""
        return f"port{self.number}"

    @property
    def pod_range(self) -> str:
        return f"10.244.{self.number}.0/24"

    def save(self) -> None:
        (self.folder / "identity.json").write_text(json.dumps(asdict(self)))

    @classmethod
    def all(cls) -> dict[str, Identity]:
        found = [cls(**json.loads(path.read_text())) for path in MACHINES.glob("*/identity.json")]
        return {identity.name: identity for identity in sorted(found, key=lambda identity: identity.number)}
