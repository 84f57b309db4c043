"""Which updates a host gets, and how much they disturb it."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping

from ..errors import listing
from ..host.files.judging import CONTROL_PLANE
from ..host.packages.base import Versions
from ..schema import Json
from ..stored import digest
from .settings import Settings

KUBERNETES = re.compile(rf"kubelet|kubeadm|kubectl|kubernetes(-.*)?|cri-tools|{CONTROL_PLANE}(-.*)?")
KERNEL = re.compile(r"(linux|kernel)-image-(unsigned-)?\d.*|kernel(-uek|-rt|-64k)?-core")
_REBOOTS = re.compile(
    r"libc6|glibc|systemd|dbus(-broker|-daemon)?|(intel|amd64)-microcode|microcode_ctl|linux-firmware"
)
_RESTARTS = re.compile(r"containerd(\.io)?|cri-o|cri-dockerd|docker(\.io|-ce)|moby-.*|kubelet|(k3s|rke2)(-.*)?")


NOTHING: Json = {"versions": {}, "names": {}, "lost": []}


def proposed(offered: Json, settings: Settings) -> Versions:
    """From what a host has and could get. `names` has each package's name without its architecture."""
    names, updates = offered["names"], offered["updates"]
    if named := settings.named:
        chosen = {it: named[name] or updates.get(it, "") for it, name in names.items() if name in named}
        return {package: version for package, version in chosen.items() if version}
    return {package: version for package, version in updates.items() if not _is_held(offered, package, settings)}


def wanted_of(offered: Json, fixed: Versions, settings: Settings) -> Versions:
    """Of the fixed versions. Only a version that you have named may be older than the host's."""
    installed, exact = offered["installed"], {name for name, version in settings.named.items() if version}
    return {
        package: version
        for package, version in fixed.items()
        if installed.get(package, version) != version
        and not _is_held(offered, package, settings)
        and (offered["names"][package] in exact or package not in offered["ahead"])
    }


def change(offered: Json, brought: Json, fixed: Versions, settings: Settings) -> Json:
    """patch_change. `brought` is the host's answer about what the wanted versions bring."""
    installed, versions, names = offered["installed"], brought["versions"], {**offered["names"], **brought["names"]}
    kernel = [package for package in versions if KERNEL.fullmatch(names[package])]
    system = any(_REBOOTS.fullmatch(names[package]) for package in versions)
    reboots = bool(kernel) or system
    restarts = any(_RESTARTS.fullmatch(names[package]) for package in versions)
    later = {it for it, version in proposed(offered, settings).items() if version != fixed.get(it, installed[it])}
    absent = settings.named.keys() - set(offered["names"].values())
    lines = [
        f"{package} {installed.get(package, '(new)')} -> {version}" for package, version in sorted(versions.items())
    ]
    warnings = {
        "No repository has the installed version of {} any more, so that cannot be undone.": brought["lost"],
        "Newer updates of {} wait for the next rollout, or for patch_refresh=true.": later,
        "{} is not installed, and is left so.": absent,
        "It needs a reboot for {} already. Run nodesmith.kube.reboot.": [] if reboots else offered["reboot_reasons"],
    }
    return {
        "needed": bool(versions) or offered["unfinished"],
        "hash": digest({**installed, **versions}),
        "drain": reboots or restarts or offered["owes_reboot"],
        "heartbeat": reboots or restarts or offered["owes_reboot"],
        "after": listing((f"{names[package]} {versions[package]}" for package in sorted(versions)), 3)[:200],
        "summary": (lines[0] if len(lines) == 1 else f"{len(lines)} packages") + ", with a reboot" * reboots,
        "detail": "\n".join(lines),
        "hold": _hold(offered, brought, fixed, kernel, settings),
        "warnings": [text.format(listing(sorted(found))) for text, found in warnings.items() if found],
        "work": {
            "versions": versions,
            "reboots": reboots,
            "trial": bool(kernel) and settings.trial_boot,
            "only_kernel": not system,
        },
    }


def _hold(offered: Json, brought: Json, fixed: Mapping[str, str], kernel: Collection[str], settings: Settings) -> str:
    versions = brought["versions"]
    if held := [it for it in versions if it in offered["installed"] and _is_held(offered, it, settings)]:
        return f"the updates need a newer {listing(held)}, which is held; name it in patch_packages"
    if unfixed := [f"{it} {version}" for it, version in versions.items() if fixed.get(it) != version]:
        return f"the updates need {listing(unfixed)}, which this rollout has not fixed; patch_refresh=true begins anew"
    in_place = any(package.endswith(f"-{offered['kernel']}") for package in kernel)
    obstacle = offered["trial_obstacle"] or "the update overwrites the running kernel" * in_place
    if kernel and settings.trial_boot and obstacle:
        return f"its new kernel cannot boot on trial, since {obstacle}; patch_trial_boot=false goes without"
    return ""


def _is_held(offered: Json, package: str, settings: Settings) -> bool:
    name = offered["names"][package]
    return name not in settings.named and (package in offered["held"] or bool(KUBERNETES.fullmatch(name)))
