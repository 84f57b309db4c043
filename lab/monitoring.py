"""Debian's Prometheus and Alertmanager, unpacked and not installed: their packages would start them on this machine."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import yaml

from . import access
from .cache import cached
from .process import run, spawn, wait_until

PACKAGES = ["prometheus", "prometheus-alertmanager"]
PROMETHEUS, ALERTMANAGER = "http://127.0.0.1:9090", "http://127.0.0.1:9093"


@contextmanager
def monitoring(folder: Path, jobs: list[Mapping[str, object]], rules: list[Mapping[str, object]]) -> Iterator[None]:
    """Inside the lab. Prometheus scrapes these jobs and evaluates these rules every second."""
    root = cached("monitoring", [PACKAGES], _unpack)
    files = {
        "rules.yml": {"groups": [{"name": "lab", "rules": rules}]},
        "alertmanager.yml": {"route": {"receiver": "nobody"}, "receivers": [{"name": "nobody"}]},
        "prometheus.yml": {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["rules.yml"],
            "alerting": {"alertmanagers": [{"static_configs": [{"targets": [ALERTMANAGER.partition("//")[2]]}]}]},
            "scrape_configs": jobs,
        },
    }
    for name, content in files.items():
        (folder / name).write_text(yaml.safe_dump(content))
    programs = {
        "prometheus": (PROMETHEUS, "prometheus.yml", f"--storage.tsdb.path={folder / 'series'}"),
        "prometheus-alertmanager": (
            ALERTMANAGER,
            "alertmanager.yml",
            f"--storage.path={folder}",
            "--cluster.listen-address=",
        ),
    }
    with ExitStack() as stack:
        for name, (url, config, *more) in programs.items():
            options = [f"--config.file={folder / config}", f"--web.listen-address={url.partition('//')[2]}", *more]
            # Alertmanager reads its templates from where its package would have put them.
            shared = f"mount -t overlay none -o lowerdir={root}/usr/share:/usr/share /usr/share"
            log = folder / f"{name}.log"
            process = spawn(
                "unshare",
                "--mount",
                "sh",
                "-c",
                f'{shared} && exec "$@"',
                "-",
                root / "usr/bin" / name,
                *options,
                log=log,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            wait_until(lambda url=url: _is_ready(url), name, log=log)  # type: ignore[misc]
        yield


def _is_ready(url: str) -> bool:
    with suppress(OSError), urlopen(f"{url}/-/ready", timeout=5):
        return True
    return False


def _unpack(folder: Path) -> None:
    access.download("apt-get", "update", check=False)
    access.download("env", f"--chdir={folder}", "apt-get", "download", *PACKAGES)
    for package in list(folder.glob("*.deb")):
        run("dpkg-deb", "--extract", package, folder)
        package.unlink()
