"""What is never copied and never put back, and why. Each reason completes the sentence "It is left, as it is ..."."""

from __future__ import annotations

import re
from collections.abc import Collection

from .paths import is_within

# An old copy of a credential may be revoked, and one of a database would lose what was written since.
CREDENTIAL, DATABASE = "a credential", "a database"
JOURNAL, SWAP = "a database's journal", "swap space"
BOOT_FILE = "a file of the boot loader or the kernel"
PODS = "written by pods"
SHARE = "on a share, or on a file system that is not recorded"
SYSTEM = "kept by the system itself"
MOUNTED = "not mounted as it was"
UNREADABLE = "unreadable"

KUBELET_VOLUMES = ("pods", "plugins", "plugins_registry", "device-plugins", "pod-resources")
NEVER = {
    **dict.fromkeys(
        ("/proc", "/sys", "/dev", "/run", "/var/run", "/tmp", "/var/tmp", "/var/log", "/var/cache"), SYSTEM
    ),
    **dict.fromkeys(("/var/lib/nodesmith", "/etc/kubernetes/tmp", "/etc/.git", "/etc/.etckeeper"), SYSTEM),
    **dict.fromkeys(("/etc/adjtime", "/etc/.pwd.lock", "/etc/.updated", "/usr/.updated"), SYSTEM),
    **dict.fromkeys(("/etc/lvm/archive", "/etc/lvm/backup", "/etc/lvm/cache"), SYSTEM),
    **dict.fromkeys(("/var/lib/containerd", "/var/lib/containers", "/var/lib/docker", "/opt/containerd"), PODS),
    **dict.fromkeys((f"/var/lib/kubelet/{name}" for name in KUBELET_VOLUMES), PODS),
    "/opt/local-path-provisioner": PODS,
    **dict.fromkeys(("/var/lib/etcd", "/var/lib/rpm", "/usr/lib/sysimage/rpm"), DATABASE),
    # These have no form by which they could be told.
    **dict.fromkeys(("/etc/rancher/node/password", "/var/lib/kubelet/pki"), CREDENTIAL),
    **{f"/var/lib/rancher/{one}/server/{name}": CREDENTIAL for one in ("k3s", "rke2") for name in ("cred", "token")},
}
# A key elsewhere, such as sshd's or a registry's, is a part of the host's configuration, and goes back with it.
CLUSTER_FOLDERS = (
    "/etc/kubernetes",
    "/etc/etcd",
    "/etc/ssl/etcd",
    "/etc/rancher",
    "/etc/cni",
    "/var/lib/kubelet",
    "/var/lib/rancher",
)
HEAD_BYTES = 64 << 10  # of a file, by which it is told

_PEM = re.compile(rb"^-----BEGIN [A-Z ]*(KEY|CERTIFICATE)-----", re.MULTILINE)
_KUBECONFIG = (
    re.compile(rb"""(^|[{,]\s*)["']?clusters["']?\s*:""", re.MULTILINE),
    re.compile(rb"""(^|[{,]\s*)["']?users["']?\s*:""", re.MULTILINE),
    re.compile(rb"""^[^#\n]*?\b(client-key-data|token|password)["']?\s*:\s*["']?[\w+/]""", re.MULTILINE),
)
_ENCRYPTION_KEYS = re.compile(rb"""(^|[{,]\s*)["']?kind["']?\s*:\s*["']?EncryptionConfig""", re.MULTILINE)
_BOLT = (b"\xed\xda\x0c\xed", b"\xed\x0c\xda\xed")
_DATABASE_FOLDERS = (
    {"PG_VERSION", "pg_xact"},
    {"ibdata1"},  # MySQL and MariaDB
    {"WiredTiger"},  # MongoDB
    {"CURRENT", "LOCK"},  # LevelDB and RocksDB
    {"snap", "wal"},  # etcd
    {"chunks_head", "wal"},  # Prometheus
)
_VOLUME = re.compile(r"pvc-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def of_name(path: str) -> str:
    """Return why anything but a folder is excluded by its name alone, or an empty string if it is not."""
    if path.startswith("/boot/"):
        return BOOT_FILE
    return JOURNAL if re.search(r"\.(db|sqlite3?)-(wal|shm|journal)$", path) else ""


def of_content(path: str, head: bytes, cluster_folders: Collection[str]) -> str:
    if head.startswith((b"SQLite format 3\0", b"REDIS00")) or head[16:20] in _BOLT:
        return DATABASE
    if head.startswith((b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83")):  # SQLite's write-ahead log
        return JOURNAL
    if head[4086:4096] == b"SWAPSPACE2":
        return SWAP
    if head.startswith((b"#!", b"\x7fELF")):  # a program may well write a credential
        return ""
    # The plain searches spare nearly every file the patterns.
    if b"clusters" in head and b"users" in head and all(part.search(head) for part in _KUBECONFIG):
        return CREDENTIAL
    if b"EncryptionConfig" in head and b"secret" in head and _ENCRYPTION_KEYS.search(head):
        return CREDENTIAL
    if b"-----BEGIN" in head and is_within(path, cluster_folders) and _PEM.search(head):
        return CREDENTIAL
    return ""


def of_folder(name: str, holds: Collection[str]) -> str:
    if is_volume(name):
        return PODS
    names = set(holds)
    return DATABASE if any(signs <= names for signs in _DATABASE_FOLDERS) else ""


def is_volume(name: str) -> bool:
    """Provisioners name a volume's folder after the volume, and Kubernetes names that after its claim."""
    return bool(_VOLUME.match(name))
