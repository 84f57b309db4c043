"""Release archives on the control host: fetched once, and in a form that a host's Python can read."""

from __future__ import annotations

import gzip
import shutil
from pathlib import Path
from typing import IO

from ..errors import Failure
from ..host.downloads import CHUNK, fetch, made_once
from ..schema import Json
from .toml_text import library


def for_hosts(archive: Json, cache: Path) -> tuple[Path, str]:
    """The file to copy out, and its compression. Hosts have no zstd, so that becomes gzip."""
    original = fetch(archive["source"], archive["sha256"], cache)
    if archive["compression"] != "zst":
        return original, archive["compression"]
    zstandard = library("zstandard")

    def repack(output: IO[bytes]) -> None:
        decompressor = zstandard.ZstdDecompressor(max_window_size=1 << 31)
        with original.open("rb") as packed, gzip.GzipFile("", "wb", 1, output, mtime=0) as repacked:
            shutil.copyfileobj(decompressor.stream_reader(packed, read_across_frames=True), repacked, CHUNK)

    try:
        return made_once(original.with_suffix(".gz"), repack), "gz"
    except (zstandard.ZstdError, OSError) as error:
        raise Failure(
            f"Cannot decompress {archive['name']} in {cache}: {error}. Check the archive and the free space."
        ) from None
