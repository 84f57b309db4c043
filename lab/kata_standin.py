"""Stand-in Kata archives: a release's names and layout, with containerd's runc shim in the place of Kata's.

    python -m lab.kata_standin FOLDER 3.21.0 [4.1.0 ...]

writes the archives, and FOLDER/vars.json with the role's variables for them.
"""

from __future__ import annotations

import hashlib
import io
import json
import lzma
import sys
import tarfile
from collections.abc import Iterable
from pathlib import Path

import zstandard

SHIM = b"#!/usr/bin/python3\n" + (Path(__file__).parent / "files" / "kata_standin_shim.py").read_bytes()
CONFIGS = "share/defaults/kata-containers"


def _config(version: str) -> bytes:
    return f'# A stand-in for Kata {version}.\n[hypervisor.qemu]\npath = "/opt/kata/bin/qemu"\n[runtime]\n'.encode()


def build(folder: Path, version: str, extra: dict[str, bytes] | None = None) -> dict[str, str]:
    """Write the release's amd64 archives and return their checksums. With a file BROKEN, no pod starts."""
    go = {"bin/containerd-shim-kata-v2": SHIM}
    go |= {f"{CONFIGS}/configuration-{shim}.toml": _config(version) for shim in ("qemu", "clh")}
    rust = {"runtime-rs/bin/containerd-shim-kata-v2": SHIM}
    rust |= {
        f"{CONFIGS}/runtime-rs/configuration-{s}.toml": _config(version) for s in ("qemu-runtime-rs", "dragonball")
    }
    release = tuple(map(int, version.split(".")[:2]))
    archives = {"kata-static": rust, "kata-go-static": go} if release >= (4, 1) else {"kata-static": go | rust}
    folder.mkdir(parents=True, exist_ok=True)
    checksums = {}
    for name, files in archives.items():
        tar = _tar({"VERSION": f"{version}\n".encode(), **files, **(extra or {})})
        extension, packed = ("zst", zstandard.compress(tar)) if release >= (3, 21) else ("xz", lzma.compress(tar))
        path = folder / f"{name}-{version}-amd64.tar.{extension}"
        path.write_bytes(packed)
        checksums[path.name] = hashlib.sha256(packed).hexdigest()
    return checksums


def _tar(files: dict[str, bytes]) -> bytes:
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as tar:
        for name in ("./", "./opt/", "./opt/kata/"):
            member = tarfile.TarInfo(name)
            member.type, member.mode = tarfile.DIRTYPE, 0o755
            tar.addfile(member)
        for name, content in files.items():
            member = tarfile.TarInfo(f"./opt/kata/{name}")
            member.size, member.mode = len(content), 0o755 if "bin/" in name else 0o644
            tar.addfile(member, io.BytesIO(content))
    return output.getvalue()


def variables(folder: Path, versions: Iterable[str]) -> dict[str, object]:
    """Build these releases. Container nodes have no KVM, and the stand-in needs none."""
    return {
        "kata_source": str(folder.resolve()),
        "kata_cache_dir": str(folder.resolve() / "cache"),
        "kata_checksums": {name: digits for version in versions for name, digits in build(folder, version).items()},
        "kata_check_virtualization": False,
        "kata_min_free_mb": 10,
    }


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    path = Path(sys.argv[1]) / "vars.json"
    path.write_text(json.dumps(variables(path.parent, sys.argv[2:]), indent=2))
    print(f"Built stand-in Kata archives (runc, no virtual machine). Use them with: -e @{path}")
