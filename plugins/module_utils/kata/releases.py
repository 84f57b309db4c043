"""What a Kata release consists of: versions, shims, archives and the paths inside them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ..errors import Failure

# The packaged configs name this folder, so it is a link to the active release.
ACTIVE = "/opt/kata"
RELEASES = "/opt/kata-releases"
CONFIGS = "share/defaults/kata-containers"
# Kata 3.30 renamed the Rust shim for Cloud Hypervisor.
OLD_RUST_CLH = "cloud-hypervisor"
NEW_RUST_CLH = "clh-runtime-rs"
RUST_CLH = (OLD_RUST_CLH, NEW_RUST_CLH)


def version_key(version: str) -> tuple[int, int, int, bool, str]:
    """Orders versions; a pre-release comes before its release."""
    match = re.fullmatch(r"([0-9]+)\.([0-9]+)\.([0-9]+)(?:-([0-9A-Za-z.]{1,30}))?", version)
    if not match:
        raise Failure(f"kata_version: '{version}' is not a Kata version. Give all three numbers, such as 3.21.0.")
    return int(match[1]), int(match[2]), int(match[3]), not match[4], match[4] or ""


def at_least(version: str, major: int, minor: int) -> bool:
    return version_key(version)[:2] >= (major, minor)


def name_in(version: str, shim: str) -> str:
    if shim not in RUST_CLH:
        return shim
    return NEW_RUST_CLH if at_least(version, 3, 30) else OLD_RUST_CLH


@dataclass(frozen=True)
class Shim:
    """Paths are relative to a release's folder."""

    name: str

    @property
    def rust(self) -> bool:
        return self.name in ("dragonball", OLD_RUST_CLH) or self.name.endswith("-runtime-rs")

    @property
    def handler(self) -> str:
        return f"kata-{self.name}"

    @property
    def program(self) -> str:
        return ("runtime-rs/" if self.rust else "") + "bin/containerd-shim-kata-v2"

    @property
    def config(self) -> str:
        """A copy of the packaged config: Kata reads the config.d beside it, which shims must not share."""
        return f"{self._folder}/configuration-{self.name}.toml"

    @property
    def overrides(self) -> str:
        return f"{self._folder}/config.d/50-nodesmith.toml"

    @property
    def _folder(self) -> str:
        return f"{CONFIGS}/{'runtime-rs/' if self.rust else ''}runtimes/{self.name}"

    @property
    def overhead(self) -> dict[str, str]:
        words = set(self.name.split("-"))
        if "gpu" in words:
            return {"cpu": "1", "memory": "10240Mi"}
        if words & {"snp", "tdx", "se"}:
            return {"cpu": "1", "memory": "2048Mi"}
        return {"cpu": "250m", "memory": "130Mi" if words & {"clh", "hypervisor", "dragonball", "fc"} else "320Mi"}


def archive_names(version: str, architecture: str, shims: Iterable[Shim]) -> list[str]:
    extension = "tar.zst" if at_least(version, 3, 21) else "tar.xz"
    names = {"kata-go-static" if at_least(version, 4, 1) and not shim.rust else "kata-static" for shim in shims}
    return [f"{name}-{version}-{architecture}.{extension}" for name in sorted(names)]


def archive_location(source: str, version: str, name: str) -> str:
    """`source` is an archive, a folder of archives, or a pattern with {version} and {file}."""
    if "{file}" not in source and not re.search(r"\.tar\.(xz|zst)($|\?)", source):
        source = source.rstrip("/") + "/{file}"
    return source.replace("{version}", version).replace("{file}", name)
