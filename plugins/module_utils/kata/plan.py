"""Compare a host with what it should have. Pure, and run on the controller, which has the TOML library."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..errors import Failure, listing
from ..host.downloads import ARCHITECTURES
from ..host.runtime import Runtime
from ..schema import Json
from ..stored import digest
from . import preflight, toml_text
from .records import ABSENT, Target
from .registration import K0S_FOLDER, Handler, Reader, register
from .releases import ACTIVE, RELEASES, Shim, archive_names, at_least, version_key
from .settings import Settings
from .store import ADOPTED

# Kubespray's wrapper. It leaves with an adoption, since it would call our shim with another config.
KUBESPRAY = "/usr/local/bin/containerd-shim-kata-qemu-v2"


@dataclass
class Plan:
    before: str
    after: str
    hash: str
    reasons: list[str] = field(default_factory=list)  # empty if the host is as wanted
    state: Json = field(default_factory=dict)
    unstaged: Json = field(default_factory=dict)  # the arguments of store.add, if there is anything to unpack
    files: dict[str, str | None] = field(default_factory=dict)
    restart: bool = False
    adopt: bool = False
    disruptive: bool = False
    detail: str = ""
    replaced: list[str] = field(default_factory=list)  # another installer's handlers, which an adoption removes

    @property
    def summary(self) -> str:
        if self.after == ABSENT:
            return "uninstall" if self.disruptive else "delete unused releases"
        if self.before == ABSENT:
            return f"{'adopt, and ' if self.adopt else ''}install {self.after} ({', '.join(self.state['shims'])})"
        if self.before != self.after:
            return f"{'upgrade' if version_key(self.after) > version_key(self.before) else 'downgrade'} to {self.after}"
        return ", ".join(self.reasons)


def patterns(target: Target | None) -> list[str]:
    """Files that the plan reads, besides the runtime's."""
    return [
        preflight.UNIT_FILE,
        KUBESPRAY,
        *(_overrides_pattern(Shim(name)) for name in (target.shims if target else [])),
    ]


def make(facts: Json, read: Reader, settings: Settings, target: Target | None, log_level: str = "info") -> Plan:
    """`facts` are from inspection.inspect. Without a target, Kata is to be removed."""
    plan = _installation(facts, read, settings, target, log_level) if target else _removal(facts, read)
    if facts["unfinished"]:
        plan.reasons.append("finish an interrupted change")
        plan.disruptive = True
    preflight.refuse(facts.get("full", []) if plan.reasons else [])
    lines = [f"{'remove' if text is None else 'write'} {path}" for path, text in plan.files.items()]
    plan.detail = "\n".join([*lines, plan.detail]) if lines else ""
    return plan


def _removal(facts: Json, read: Reader) -> Plan:
    state = facts["state"]
    plan = Plan(facts["settled_version"] or ABSENT, ABSENT, ABSENT)
    if state:
        runtime = Runtime(**facts["runtime"])
        owned = [Shim(name).handler for name in state["shims"]]
        plan.files = register(runtime, read, [], owned, state["homes"]).files
        plan.restart = _needs_restart(plan.files)
        plan.files.update(dict.fromkeys(read([preflight.UNIT_FILE])))
        plan.disruptive = True
    if state or facts["leftovers"]:
        plan.reasons.append("remove Kata")
    return plan


def _installation(facts: Json, read: Reader, settings: Settings, target: Target, log_level: str) -> Plan:
    state, runtime = facts["state"], Runtime(**facts["runtime"])
    shims = [Shim(name) for name in target.shims]
    preflight.refuse(facts["problems"])
    refuse_downgrade(settings, target, {"this host": facts["settled_version"]})
    archives = _archives(target, facts["architecture"])
    release = _release(target, archives)
    handlers = [Handler(shim, settings.override(shim, "snapshotter") or "") for shim in shims]
    owned = {Shim(name).handler for name in state.get("shims", [])}
    registration = register(runtime, read, handlers, sorted(owned), state.get("homes", {}), log_level)

    own_files = {
        f"{RELEASES}/{release}/{shim.overrides}": _overrides(settings, target, shim, runtime) for shim in shims
    }
    own_files[preflight.UNIT_FILE] = (
        preflight.boot_unit(facts["modules"], runtime.unit) if settings.check_virtualization else None
    )
    plan = Plan(facts["settled_version"] or ABSENT, target.version, digest([release, registration.block, own_files]))
    plan.detail = registration.block if registration.files else ""
    plan.state = {
        **target.installed,
        "release": release,
        "checksums": {archive["name"]: archive["sha256"] for archive in archives},
        "previous": state.get("previous", "") if state.get("release") == release else state.get("release", ""),
        "runtime": facts["runtime"],
        "homes": registration.homes,
    }

    wrapper = {} if state else read([KUBESPRAY])
    foreign = [*registration.foreign, *(f"{path} (kubespray)" for path in wrapper)]
    plan.adopt = _adopts(settings, facts, [ACTIVE, *foreign] if facts["foreign_folder"] else foreign)
    plan.replaced = [name for name in facts["handlers"] or () if plan.adopt and name.startswith("kata")]
    if not set(target.shims) <= set(facts["releases"].get(release, [])):
        plan.unstaged = _staging(facts, settings, target, archives)

    current = read(patterns(target))
    plan.files = {path: text for path, text in own_files.items() if text != current.get(path)}
    if settings.check_virtualization and not facts["unit_enabled"]:
        plan.files[preflight.UNIT_FILE] = own_files[preflight.UNIT_FILE]
    wanted, live = {shim.handler for shim in shims}, facts["handlers"]
    stale = live is not None and wanted != set(live) & (wanted | owned)
    differences = {
        f"switch to {release}": bool(plan.unstaged) or release != facts["active"] or release != state.get("release"),
        "configure the shims": bool(set(plan.files) - {preflight.UNIT_FILE}),
        f"register the handlers with {runtime.unit}": bool(registration.files) or stale or owned != wanted,
    }
    plan.disruptive = any(differences.values())
    differences["update the boot check"] = preflight.UNIT_FILE in plan.files
    plan.reasons = [reason for reason, applies in differences.items() if applies]
    plan.restart = _needs_restart(registration.files) if registration.files else stale
    plan.files.update({**registration.files, **dict.fromkeys(wrapper)})
    return plan


def restaging(facts: Json, settings: Settings) -> Json:
    """How to stage again the release that a rollback needs. `facts` are from Kata.way_back."""
    state = facts["gone"]
    target = Target(state["version"], state["shims"], state.get("checksums") or settings.checksums)
    archives = _archives(target, facts["architecture"])
    if _release(target, archives) != state["release"]:
        raise Failure(
            f"kata_checksums names other archives than {state['release']} was made from. Give the earlier ones."
        )
    return _staging(facts, settings, target, archives)


def _needs_restart(files: dict[str, str | None]) -> bool:
    """k0s watches its drop-in folder, and restarting it could take an API server down."""
    return not files or any(not path.startswith(K0S_FOLDER) for path in files)


def refuse_downgrade(settings: Settings, target: Target, versions: dict[str, str]) -> None:
    newer = [
        f"{where} has {has}"
        for where, has in versions.items()
        if has and version_key(has) > version_key(target.version)
    ]
    if newer and not settings.allow_downgrade:
        raise Failure(
            f"Kata {target.version} would be a downgrade: {listing(newer)}. To go back, set kata_allow_downgrade=true."
        )


def _adopts(settings: Settings, facts: Json, foreign: list[str]) -> bool:
    if foreign and not settings.adopt:
        raise Failure(
            f"Another installer has put Kata on this host: {listing(foreign)}. "
            "Remove it, or set kata_adopt=true to back it up and replace it."
        )
    if facts["foreign_folder"] and facts["backup_exists"]:
        raise Failure(f"{ACTIVE} cannot be backed up, since {ADOPTED} exists from an earlier adoption. Move that away.")
    return bool(foreign)


def _archives(target: Target, machine: str) -> list[Json]:
    if machine not in ARCHITECTURES:
        preflight.refuse([f"Kata has no release for {machine}"])
    names = archive_names(target.version, ARCHITECTURES[machine], map(Shim, target.shims))
    if missing := [name for name in names if name not in target.checksums]:
        raise Failure(
            f"kata_checksums has no entry for {listing(missing)}. Kata publishes none: add what sha256sum prints."
        )
    return [
        {
            "name": name,
            "sha256": target.checksums[name],
            "compression": name.rpartition(".")[2],
        }
        for name in names
    ]


def _release(target: Target, archives: list[Json]) -> str:
    return f"{target.version}-{digest([archive['sha256'] for archive in archives])[:8]}"


def _staging(facts: Json, settings: Settings, target: Target, archives: list[Json]) -> Json:
    lacks_zstd = settings.fetch_on == "host" and not facts["zstd"] and archives[0]["compression"] == "zst"
    preflight.refuse(
        facts["space_problems"] + (["kata_fetch_on=host needs the program zstd on the host"] if lacks_zstd else [])
    )
    return {"release": _release(target, archives), **target.installed, "archives": archives}


def _overrides(settings: Settings, target: Target, shim: Shim, runtime: Runtime) -> str | None:
    tables = settings.override(shim, "config") or {}
    # Older releases do not know this key.
    if runtime.distribution == "k0s" and at_least(target.version, 3, 31 if shim.rust else 28):
        tables = toml_text.merged({"runtime": {"kubelet_root_dir": "/var/lib/k0s/kubelet"}}, tables)
    return "# Written by nodesmith.kube.kata from kata_overrides.\n" + toml_text.dump(tables) if tables else None


def _overrides_pattern(shim: Shim) -> str:
    return f"{RELEASES}/*/{shim.overrides}"
