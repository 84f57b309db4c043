"""The nodes' operating system and their apt repository."""

from __future__ import annotations

import hashlib
import inspect
import io
import json
import shutil
import tarfile
from pathlib import Path
from typing import Any, NamedTuple

from . import pause
from .cache import cached, coredns, kubernetes_programs
from .process import DIE_WITH_PARENT, DOWNLOAD_SECONDS, run

SUITES = {12: "bookworm", 13: "trixie"}
INSTALLED = [
    "busybox-static",
    "ca-certificates",
    "containerd",
    "containernetworking-plugins",
    "dbus",
    "iproute2",
    "iptables",
    "iputils-ping",
    "kmod",
    "openssh-server",
    "procps",
    "python3",
    "python3-apt",
    "runc",
    "sudo",
    "systemd",
    "systemd-sysv",
    "xz-utils",
]
AVAILABLE = ["frr", "frr-pythontools", "python3-grpcio", "python3-protobuf", "python3-pyroute2"]
AVAILABLE += ["conntrack", "dnf", "grub2-common", "ipset", "nftables", "rpm"]

REGISTRY = "lab.invalid"
POD_IMAGE = f"{REGISTRY}/busybox:1"
SANDBOX_IMAGE = f"{REGISTRY}/pause:1"
DNS_IMAGE = f"{REGISTRY}/coredns:1"
# PID 1 ignores a signal that it has no handler for.
POD_COMMAND = ["/bin/sh", "-c", "trap 'exit 0' TERM INT; while :; do sleep 3600 & wait; done"]


class _Image(NamedTuple):
    names: list[str]
    layer: bytes
    config: dict[str, Any]


def debian(release: int) -> Path:
    """A folder with `root`, a plain Debian system, and `repository`, the packages that it can install."""
    recipe = [SUITES[release], INSTALLED, AVAILABLE, inspect.getsource(_build_debian), inspect.getsource(_build_motd)]
    return cached(f"debian{release}", recipe, lambda folder: _build_debian(folder, SUITES[release]))


def layers(release: int) -> list[Path]:
    """A node's read-only files, topmost first."""
    system, programs = debian(release) / "root", kubernetes_programs()
    recipe = [
        system,
        programs,
        coredns(),
        pause.program(),
        [POD_IMAGE, SANDBOX_IMAGE, DNS_IMAGE, POD_COMMAND],
        inspect.getsource(_build_additions),
        inspect.getsource(_archive),
    ]
    additions = cached(f"additions{release}", recipe, lambda folder: _build_additions(folder, system, programs))
    return [additions / "root", system]


def control_plane_images(version: str = "") -> Path:
    """An archive of the images that kubeadm names. That of kube-proxy is a stand-in, which only runs."""
    programs = kubernetes_programs(version)
    recipe = [programs, pause.program(), inspect.getsource(_build_control_plane), inspect.getsource(_archive)]
    return cached("control-plane", recipe, lambda folder: _build_control_plane(folder, programs)) / "images.tar"


def kubernetes_version() -> str:
    return run(kubernetes_programs() / "kubeadm", "version", "--output=short").strip()


def etcd_version() -> str:
    return run(kubernetes_programs() / "etcd", "--version").split()[2]


def mmdebstrap(*args: str | Path) -> None:
    # In a mount namespace of its own, so that an interrupted build leaves no mounts in the cache.
    isolate = [*DIE_WITH_PARENT, "unshare", "--mount", "--pid", "--kill-child", "--mount-proc"]
    run(*isolate, "mmdebstrap", "--mode=root", '--aptopt=Acquire::Retries "3"', *args, seconds=DOWNLOAD_SECONDS)


def _build_debian(folder: Path, suite: str) -> None:
    root, repository = folder / "root", folder / "repository"
    repository.mkdir()
    download = "APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get install --yes --download-only"
    mmdebstrap(
        "--variant=minbase",
        f"--include={','.join(INSTALLED)}",
        "--dpkgopt=force-unsafe-io",
        '--customize-hook=rm -f "$1"/var/cache/apt/archives/*.deb',
        f"--customize-hook={download} {' '.join(AVAILABLE)}",
        '--customize-hook=mv "$1"/var/cache/apt/archives/*.deb "$1"/../repository',
        suite,
        root,
    )
    for package in list(repository.iterdir()):  # apt escapes an epoch's colon, and a web server would unescape it
        package.rename(repository / package.name.replace("%3a", "."))
    run("dpkg", f"--root={root}", "--log=/dev/null", "--install", _build_motd(repository, "1.0"))
    _build_motd(repository, "2.0")
    for index in ("Packages", "Release"):
        (repository / index).write_text(run("env", f"--chdir={repository}", "apt-ftparchive", index.lower(), "."))
    for path in [*root.glob("etc/ssh/ssh_host_*"), root / "etc/resolv.conf"]:
        path.unlink(missing_ok=True)


def _build_motd(repository: Path, version: str) -> Path:
    source, package = repository / "source", repository / f"lab-motd_{version}_all.deb"
    (source / "DEBIAN").mkdir(parents=True)
    (source / "DEBIAN/control").write_text(
        f"Package: lab-motd\nVersion: {version}\nArchitecture: all\nMaintainer: nodesmith lab <lab@lab.invalid>\n"
        "Description: Prints its own version, to try upgrades with\n"
    )
    (source / "usr/bin").mkdir(parents=True)
    (source / "usr/bin/lab-motd").write_text(f"#!/bin/sh\necho lab-motd {version}\n")
    (source / "usr/bin/lab-motd").chmod(0o755)
    run("dpkg-deb", "--root-owner-group", "--build", source, package)
    shutil.rmtree(source)
    return package


def _build_additions(folder: Path, system: Path, programs: Path) -> None:
    for path in ("usr/bin", "usr/share/lab"):
        (folder / "root" / path).mkdir(parents=True)
    for name in ("kubelet", "kubeadm", "kube-proxy"):
        (folder / "root/usr/bin" / name).hardlink_to(programs / name)
    busybox = system / "bin/busybox"
    links = [f"bin/{applet}" for applet in run(busybox, "--list").split() if applet != "busybox"]
    tools = _tar({"bin/busybox": busybox.read_bytes()}, dict.fromkeys(links, "busybox"))
    dns = _tar({"coredns": coredns().read_bytes(), **_loader()}, {})
    images = [
        _Image([POD_IMAGE], tools, {"Cmd": POD_COMMAND}),
        _Image(
            [SANDBOX_IMAGE], _tar({"pause": pause.program()}, {}), {"Entrypoint": ["/pause"], "User": "65535:65535"}
        ),
        _Image([DNS_IMAGE], dns, {"Entrypoint": ["/coredns"]}),
    ]
    (folder / "root/usr/share/lab/images.tar").write_bytes(_archive(images))


def _build_control_plane(folder: Path, programs: Path) -> None:
    def image_of(names: list[str], tag: str) -> _Image:
        files = {f"bin/{name}": (programs / name).read_bytes() for name in names}
        return _Image([f"{REGISTRY}/{name}:{tag}" for name in names], _tar({**files, **_loader()}, {}), {})

    version = run(programs / "kubeadm", "version", "--output=short").strip()
    proxy = _tar({"usr/local/bin/kube-proxy": pause.program()}, {})
    images = [
        image_of(["kube-apiserver", "kube-controller-manager", "kube-scheduler"], version),
        image_of(["etcd"], etcd_version()),
        _Image([f"{REGISTRY}/kube-proxy:{version}"], proxy, {"Labels": {"version": version}}),
    ]
    (folder / "images.tar").write_bytes(_archive(images))


def _loader() -> dict[str, bytes]:
    """conda-forge's programs need no library, but are relocated by this."""
    return {"lib64/ld-linux-x86-64.so.2": Path("/lib64/ld-linux-x86-64.so.2").read_bytes()}


def _archive(images: list[_Image]) -> bytes:
    """Return the images in the format of `docker save`."""
    files, manifest = {}, []
    for number, one in enumerate(images):
        config = {
            "architecture": "amd64",
            "os": "linux",
            "config": {"Env": ["PATH=/bin"], **one.config},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(one.layer).hexdigest()}"]},
        }
        files[f"config-{number}.json"] = json.dumps(config).encode()
        files[f"layer-{number}.tar"] = one.layer
        manifest.append({"Config": f"config-{number}.json", "RepoTags": one.names, "Layers": [f"layer-{number}.tar"]})
    return _tar({**files, "manifest.json": json.dumps(manifest).encode()}, {})


def _tar(files: dict[str, bytes], links: dict[str, str]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
        for name, target in links.items():
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
    return buffer.getvalue()
