"""Fetch a file once, verify it and keep it under its checksum. Works on the control host and on hosts."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO
from urllib.parse import unquote, urlsplit, urlunsplit

from ..errors import Failure
from .machine import Machine

CHUNK = 1 << 20
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "s390x": "s390x", "ppc64le": "ppc64le"}


def sha256_digits(checksum: object, subject: str) -> str:
    """Accept `sha256:<digits>`, the bare digits, or a whole line of sha256sum's output."""
    match = re.fullmatch(r"(?:sha256:\s*)?([0-9a-f]{64})(?:\s.*)?", str(checksum).strip().lower())
    if not match:
        raise Failure(f"{subject}: '{checksum}' is not a SHA-256 checksum. Give the 64 digits that sha256sum prints.")
    return match[1]


def checksum_table(given: object, variable: str) -> dict[str, str]:
    """Return the checksums by file name, from a mapping or from the output of sha256sum."""
    if isinstance(given, str):
        given = _parse_sha256sum(given)
    if not isinstance(given, Mapping):
        raise Failure(f"{variable} must map each archive's file name to its checksum, or be the output of sha256sum.")
    table = {}
    for name, checksum in given.items():
        file_name = str(name).rpartition("/")[2]
        table[file_name] = sha256_digits(checksum, f"{variable}, {name}")
    return table


def _parse_sha256sum(output: str) -> dict[str, str] | None:
    """Return None if a line is not a checksum and a name."""
    checksums = {}
    for line in output.removeprefix("\ufeff").splitlines():
        words = line.split(None, 1)
        if not words:
            continue
        if len(words) != 2:
            return None
        checksum, name = words
        checksums[name.strip().lstrip("*")] = checksum
    return checksums


def made_once(path: Path, write: Callable[[IO[bytes]], None]) -> Path:
    """Create `path` whole or not at all. Of several processes, one writes and the others wait for it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + ".partial")
    with Machine().locked(f"{path.absolute()}.lock"):
        if not path.exists():
            try:
                with partial.open("wb") as output:
                    write(output)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
    return path


def fetch(source: str, sha256: str, folder: Path) -> Path:
    """Return a verified copy of `source`, a URL or a path, in `folder`."""
    # It is imported here, since most steps fetch nothing and would start a fifth later for it.
    from http.client import HTTPException

    def download(output: IO[bytes]) -> None:
        digest = hashlib.sha256()
        with _open(source) as stream:
            while chunk := stream.read(CHUNK):
                digest.update(chunk)
                output.write(chunk)
        if digest.hexdigest() != sha256:
            raise Failure(
                f"{_without_secrets(source)} has the SHA-256 checksum {digest.hexdigest()}, not {sha256}. "
                "It is damaged or another file: check the source and the checksum."
            )

    try:
        return made_once(folder / sha256, download)
    except (OSError, HTTPException, ValueError) as error:
        raise Failure(
            f"Cannot fetch {_without_secrets(source)} into {folder}: {error}. Check the source and the free space."
        ) from None


def _open(source: str) -> IO[bytes]:
    if "://" not in source:
        return Path(source).expanduser().open("rb")
    # It is imported here, since a host compiles whatever a module imports, on every call, and this doubles the time.
    from ansible.module_utils.urls import open_url

    url = urlsplit(source)
    return open_url(
        urlunsplit(url._replace(netloc=url.netloc.rpartition("@")[2])),
        url_username=unquote(url.username or ""),
        url_password=unquote(url.password or ""),
        force_basic_auth=bool(url.username),
        unredirected_headers=["Authorization"],
        decompress=False,
        timeout=60,
    )


def _without_secrets(source: str) -> str:
    if "://" not in source:
        return source
    url = urlsplit(source)
    return urlunsplit((url.scheme, url.netloc.rpartition("@")[2], url.path, "", ""))
