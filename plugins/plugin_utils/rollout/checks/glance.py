"""What the first contact shows of a host. It is a shell command, since every host of a run gets it."""

from __future__ import annotations

from dataclasses import dataclass, field

from ....module_utils.schema import Json

ROOT, ETCD = "nodesmith sees root", "nodesmith sees etcd"
# In these tables, 094B is etcd's client port 2379, and 0A is the state LISTEN.
_LISTENS_AS_ETCD = "grep -qs ':094B 0*:0000 0A' /proc/net/tcp /proc/net/tcp6"
COMMAND = f'{{ [ "$(id -u)" != 0 ] || echo {ROOT}; ! {_LISTENS_AS_ETCD} || echo {ETCD}; }}'


@dataclass(frozen=True)
class Glance:
    is_root: bool
    runs_etcd: bool
    seen: Json = field(default_factory=dict)  # what host/health.py has found of that member

    @classmethod
    def of(cls, printed: str) -> Glance:
        """From the output of COMMAND, among whatever a login prints."""
        lines = [line.strip() for line in printed.splitlines()]
        return cls(ROOT in lines, ETCD in lines)
