"""Which files of a container runtime change, and how, so that it knows exactly the wanted Kata handlers."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..errors import Failure
from ..host.runtime import Runtime
from . import toml_text
from .releases import ACTIVE, Shim
from .toml_text import lookup, merged, nested, parse, with_block, without_block

# Gives the text of each file that these paths or globs name.
Reader = Callable[[list[str]], dict[str, str]]
Tables = dict[str, Any]

DROP_IN = "nodesmith-kata.toml"
K0S_FOLDER = "/etc/k0s/containerd.d"
CRIO_FOLDER = "/etc/crio/crio.conf.d"
CRIO_RUNTIMES = ("crio", "runtime", "runtimes")
RANCHER_BASE = '{{ template "base" . }}\n'
PLUGINS = {1: "cri", 2: "io.containerd.grpc.v1.cri", 3: "io.containerd.cri.v1.runtime"}
HANDLER_TABLES = [
    *(("plugins", plugin, "containerd", "runtimes") for plugin in PLUGINS.values()),
    ("plugins", "io.containerd.cri.v1.images", "runtime_platforms"),
    CRIO_RUNTIMES,
]


@dataclass(frozen=True)
class Handler:
    shim: Shim
    snapshotter: str = ""


@dataclass
class Registration:
    files: dict[str, str | None] = field(default_factory=dict)  # the wanted text; None removes the file
    # The file with our block, and the text that it was created with, or None if it was there before.
    homes: dict[str, str | None] = field(default_factory=dict)
    foreign: list[str] = field(default_factory=list)  # what another installer left, and `files` takes away
    block: str = ""


@dataclass(frozen=True)
class _Place:
    path: str
    header: str  # what the file starts with if it has to be created
    tables: Tables
    template: bool = False


def patterns(runtime: Runtime) -> list[str]:
    """The files to read first; imports may name more."""
    if runtime.distribution == "crio":
        return [runtime.config, f"{CRIO_FOLDER}/*"]
    return [runtime.config, *_templates(runtime), *([f"{K0S_FOLDER}/*.toml"] if runtime.distribution == "k0s" else [])]


def register(
    runtime: Runtime,
    read: Reader,
    handlers: list[Handler],
    owned: list[str],
    homes: dict[str, str | None],
    log_level: str = "info",
) -> Registration:
    """`owned` and `homes` are the handlers and files of the last run. No handlers means removal."""
    result = Registration()
    configs = _loaded(runtime, read)
    texts = {**read([*patterns(runtime), *homes]), **configs}
    sources = {path: text for path, text in texts.items() if not _generated(runtime, path, text)}
    names = {*owned, *(handler.shim.handler for handler in handlers)}
    for path, text in sources.items():
        result.files[path] = _cleaned(runtime, path, text, names, owned, path in homes, result.foreign)
        if homes.get(path) is not None and without_block(text) == homes[path]:
            result.files[path] = None
    if handlers:
        left = {path: result.files.get(path, without_block(text)) for path, text in configs.items()}
        cleaned = {path: text for path, text in left.items() if text is not None}
        if runtime.distribution == "crio":
            place = _Place(f"{CRIO_FOLDER}/99-nodesmith-kata.conf", "", _crio_tables(handlers, log_level))
        else:
            place = _containerd_place(runtime, cleaned, texts, handlers)
        _add(result, place, sources.get(place.path), homes)
        if place.template:
            _refuse_conflict(runtime, cleaned[runtime.config], place)
    result.files = {path: text for path, text in result.files.items() if text != texts.get(path)}
    return result


def _add(result: Registration, place: _Place, current: str | None, homes: dict[str, str | None]) -> None:
    kept = result.files.get(place.path)
    base = place.header if kept is None else kept
    untouched = current is not None and without_block(current) == base
    text = with_block(current if current is not None and untouched else base, place.tables)
    if not place.template:
        try:
            parse(text, place.path)
        except Failure:
            raise Failure(
                f"{place.path} writes its runtimes as an inline table, which TOML does not let anyone extend. "
                "Write them as [tables], then run again."
            ) from None
    result.files[place.path] = text
    result.homes = {place.path: place.header if kept is None else homes.get(place.path)}
    result.block = toml_text.dump(place.tables)


def _refuse_conflict(runtime: Runtime, rendered: str, place: _Place) -> None:
    """A template is not TOML, so an entry that it already yields cannot be taken out with a TOML library."""
    try:
        parse(with_block(rendered, place.tables), runtime.config)
    except Failure:
        raise Failure(
            f"{place.path} already defines a wanted Kata handler. Remove it there, then restart {runtime.unit}."
        ) from None


def _templates(runtime: Runtime) -> list[str]:
    """What the distribution generates its config from; the first that exists counts."""
    folder = posixpath.dirname(runtime.config)
    if runtime.distribution in ("k3s", "rke2"):
        return [f"{folder}/config-v3.toml.tmpl", f"{folder}/config.toml.tmpl"]
    return [f"{folder}/containerd-template.toml"] if runtime.distribution == "microk8s" else []


def _generated(runtime: Runtime, path: str, text: str) -> bool:
    if runtime.distribution == "k0s" and (path.startswith("/run/") or "# k0s_managed=true" in text):
        return True
    return path == runtime.config and bool(_templates(runtime))


def _loaded(runtime: Runtime, read: Reader) -> dict[str, str]:
    """The main file and its imports, in the order in which containerd loads them."""
    loaded: dict[str, str] = {}
    pending = [runtime.config]
    while pending:
        found = {path: text for path, text in read(pending).items() if path not in loaded}
        loaded.update(found)
        pending = [name for path, text in found.items() for name in _followed(runtime, path, text)]
    return loaded


def _followed(runtime: Runtime, path: str, text: str) -> list[str]:
    """Older releases, Debian 12's among them, match a relative glob in their working directory, which is /."""
    program = _release(runtime)
    from_root = program < (1, 6, 29) or (1, 7) <= program < (1, 7, 16)
    return [
        posixpath.normpath(posixpath.join("/", name)) if from_root and "*" in name else absolute
        for name, absolute in _imports(path, text).items()
    ]


def _release(runtime: Runtime) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"[0-9]+", runtime.version)[:3]))


def _imports(path: str, text: str) -> dict[str, str]:
    """Each import as it is written, and as an absolute path."""
    names = parse(without_block(text), path).get("imports", [])
    return {name: posixpath.normpath(posixpath.join(posixpath.dirname(path), name)) for name in names}


def _cleaned(
    runtime: Runtime, path: str, text: str, names: set[str], owned: list[str], ours: bool, foreign: list[str]
) -> str | None:
    """The file without any Kata handler that is or will be ours."""
    text = without_block(text)
    if path.startswith(ACTIVE + "/"):
        return text  # it leaves with its folder
    if "kata-deploy" in posixpath.basename(path):
        foreign.append(f"{path} (kata-deploy)")
        return None
    if path in _templates(runtime) and runtime.distribution != "microk8s":
        return text
    content = parse(text, path)
    tables = [(*keys, name) for keys in HANDLER_TABLES for name in sorted(names) if name in lookup(content, keys)]
    # An import of a file that is gone keeps containerd from starting.
    imports = [
        name
        for name, absolute in _imports(path, text).items()
        if absolute.startswith(ACTIVE + "/") or "kata-deploy" in posixpath.basename(absolute)
    ]
    if not ours:  # otherwise they are our own, in a file that some tool rewrote without its comments
        # NVIDIA's toolkit copies the whole CRI section into a file of its own.
        copies = {keys[-1] for keys in tables if _is_copy(lookup(content, keys), keys[-1])} & set(owned)
        foreign.extend(f"the handler {keys[-1]} in {path}" for keys in tables if keys[-1] not in copies)
    return toml_text.without(text, path, tables, imports) if tables or imports else text


def _is_copy(table: Tables, handler: str) -> bool:
    return table.get("options", {}).get("ConfigPath") == f"{ACTIVE}/{Shim(handler.removeprefix('kata-')).config}"


def _containerd_place(
    runtime: Runtime, configs: dict[str, str], texts: dict[str, str], handlers: list[Handler]
) -> _Place:
    program = _release(runtime)
    if program < (1, 6):
        raise Failure(f"containerd {runtime.version} cannot start a shim by its path. Upgrade it to 1.6 or newer.")
    old = program < (2,)
    main = configs.get(runtime.config, "")
    if runtime.config not in configs and runtime.distribution != "containerd":
        raise Failure(
            f"{runtime.config} is missing. If {runtime.distribution} keeps it elsewhere, set kata_runtime_config."
        )
    contents = {path: parse(text, path) for path, text in configs.items() if not path.startswith(ACTIVE + "/")}
    version = layout = 2 if old else 3
    if runtime.config in configs:
        version, layout = _versions(program, list(contents.values()))
    # From 2.3 on, the first file to state a version sets the highest that any may have.
    header = f"version = {version}\n" if version > 1 else ""
    tables = _containerd_tables(handlers, layout, program)
    if runtime.distribution == "k0s" and _generated(runtime, runtime.config, main):
        return _Place(f"{K0S_FOLDER}/{DROP_IN}", header, tables)
    folders = [name[:-7] for name in _imports(runtime.config, main).values() if name.endswith("/*.toml")]
    if folders and not old and "*" not in folders[0]:
        return _Place(f"{folders[0]}/{DROP_IN}", header, tables)
    if templates := _templates(runtime):
        if runtime.distribution == "microk8s":
            if templates[0] not in texts:
                raise Failure(f"{templates[0]} is missing. Repair MicroK8s first.")
            return _Place(templates[0], "", tables)
        usable = templates[1:] if old else templates
        default = templates[0] if version >= 3 else templates[1]
        return _Place(next((path for path in usable if path in texts), default), RANCHER_BASE, tables, template=True)
    if not old:
        return _Place(runtime.config, header, tables)
    # In containerd 1.x the last file to mention a plugin replaces its whole section, so ours go into that file.
    section = ("plugins", PLUGINS[min(version, 3)])
    mentions = [path for path, content in contents.items() if section[1] in content.get("plugins", {})]
    path = mentions[-1] if mentions else runtime.config
    runtimes = (*section, "containerd", "runtimes")
    if not lookup(contents.get(path, {}), runtimes):
        # A table of runtimes replaces the built-in one, and with it runc.
        tables = merged(nested(runtimes, {"runc": {"runtime_type": "io.containerd.runc.v2"}}), tables)
    return _Place(path, header, tables)


def _versions(program: tuple[int, ...], contents: list[Tables]) -> tuple[int, int]:
    """Return the version that a file of ours must state, and the version whose tables containerd will read from it.

    `contents` are the main file and its imports, in their order.
    """
    if program >= (2, 3):  # each file is read by its own version
        version = contents[0].get("version", 1)
        return version, version
    # Before that the files are merged first, and the last version that is stated counts for them all.
    stated = [content["version"] for content in contents if "version" in content]
    if program < (2,):
        version = min(stated[-1], 2) if stated else 1
        return version, version
    # Version 1 is relabelled, with no conversion. Version 2's runtimes are converted only if there are no newer ones.
    above_one = [number for number in stated if number > 1]
    version = above_one[-1] if above_one else 3
    newer = any(lookup(content, ("plugins", PLUGINS[3], "containerd", "runtimes")) for content in contents)
    return version, 3 if newer else version


def _containerd_tables(handlers: list[Handler], version: int, program: tuple[int, ...]) -> Tables:
    # These releases, Debian 12's among them, accept runtime_path and then ignore it. They take a path as the type.
    # After a restart, 2.x looks a running container's shim up by the type alone, and ends the container without it.
    path_as_type = program < (1, 6, 21) or program == (1, 7, 0) or program >= (2,)
    tables: Tables = {}
    for handler in handlers:
        shim = handler.shim
        entry = {
            "runtime_type": f"{ACTIVE}/{shim.program}" if path_as_type else f"io.containerd.{shim.handler}.v2",
            "runtime_path": f"{ACTIVE}/{shim.program}",
            "privileged_without_host_devices": True,
            "pod_annotations": ["io.katacontainers.*"],
            "container_annotations": ["io.kubernetes.container.terminationMessage*"],
            **({"snapshotter": handler.snapshotter} if handler.snapshotter else {}),
            "options": {"ConfigPath": f"{ACTIVE}/{shim.config}"},
        }
        tables = merged(
            tables, nested(("plugins", PLUGINS[min(version, 3)], "containerd", "runtimes", shim.handler), entry)
        )
        if handler.snapshotter and version >= 3:
            keys = ("plugins", "io.containerd.cri.v1.images", "runtime_platforms", shim.handler, "snapshotter")
            tables = merged(tables, nested(keys, handler.snapshotter))
    return tables


def _crio_tables(handlers: list[Handler], log_level: str) -> Tables:
    runtimes = {
        handler.shim.handler: {
            "runtime_path": f"{ACTIVE}/{handler.shim.program}",
            "runtime_config_path": f"{ACTIVE}/{handler.shim.config}",
            "runtime_type": "vm",
            "runtime_root": "/run/vc",
            "privileged_without_host_devices": True,
        }
        for handler in handlers
    }
    level = {} if log_level == "info" else {"log_level": log_level}
    return {"crio": {"storage_option": ["overlay.skip_mount_home=true"], "runtime": {**level, "runtimes": runtimes}}}
