"""Which updates a host gets, and how much they disturb it."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping

from ..errors import listing
from ..host.packages.base import Transaction, Versions
from ..schema import Json
from ..stored import digest
from .settings import Settings

KERNEL = re.compile(r"(linux|kernel)-image-(unsigned-)?\d.*|kernel(-uek|-rt|-64k)?-core")
_REBOOTS = re.compile(
    r"libc6|glibc|systemd|dbus(-broker|-daemon)?|(intel|amd64)-microcode|microcode_ctl|linux-firmware"
)
_RESTARTS = re.compile(r"containerd(\.io)?|cri-o|cri-dockerd|docker(\.io|-ce)|moby-.*|kubelet|(k3s|rke2)(-.*)?")
MOST_NAMES = 50


def choose(ask: Callable[..., Json], fix: Callable[[str, Versions], Versions], settings: Settings) -> tuple[Json, Json]:
    """What the host offers, and what it is to install.

    `ask` has the host take a step. `fix` proposes versions for a system, and returns all that are fixed for it.
    """
    offered = ask("offer", security=settings.updates == "security", named=settings.named)
    own = Transaction(**offered["own"]["transaction"])
    fixed = fix(offered["system"], own.versions)
    unsure = _unsure(offered, own, fixed, settings)
    agreed = {package: version for package, version in own.versions.items() if fixed.get(package) == version}
    if agreed == own.versions and not unsure:
        return offered, offered["own"]
    agreed = {package: version for package, version in agreed.items() if package not in own.dependencies}
    return offered, ask("follow", named=settings.named, agreed=agreed, unsure=unsure, fixed=fixed)


def _unsure(offered: Json, own: Transaction, fixed: Versions, settings: Settings) -> Versions:
    """The packages for which the host has another version in view than the fixed one, or none. Each with that."""
    installed, found = offered["installed"], {}
    for package, version in fixed.items():
        in_view = own.versions.get(_key(package, own.versions), "")
        in_view = in_view or offered["candidates"].get(_key(package, offered["candidates"]), "")
        if version in (in_view, installed.get(package)) or package in own.dependencies or package in offered["keep"]:
            continue
        name = offered["names"].get(_key(package, installed))
        is_asked_for = name and (not settings.named or name in settings.named)
        if is_asked_for or package in own.versions:
            found[package] = in_view
    return found


def _key(package: str, versions: Versions) -> str:
    """The package as `versions` spells it. An update by dnf may turn NAME.noarch into NAME.x86_64, or back."""
    if package in versions:
        return package
    name, _dot, architecture = package.rpartition(".")
    if architecture == "noarch":
        return next((it for it in versions if it.rpartition(".")[0] == name), package)
    return f"{name}.noarch" if f"{name}.noarch" in versions else package


def change(
    offered: Json, chosen: Json, fixed: Versions, settings: Settings, rebooting: Collection[Collection[str]] = ()
) -> Json:
    """patch_change. Each of `rebooting` is a set of packages that has asked another host for a reboot."""
    found, installed = Transaction(**chosen["transaction"]), offered["installed"]
    versions, names = found.versions, {**offered["names"], **chosen["names"]}
    kernel = [package for package in versions if KERNEL.fullmatch(names[package])]
    system = any(_REBOOTS.fullmatch(names[package]) for package in versions)
    system = system or any(versions.keys() >= set(packages) for packages in rebooting)
    reboots = bool(kernel) or system
    disturbs = reboots or offered["owes_reboot"] or any(_RESTARTS.fullmatch(names[package]) for package in versions)
    obsolete = found.replaced.keys() - versions.keys()
    lines = [f"{package} {installed.get(package, '(new)')} -> {versions[package]}" for package in sorted(versions)]
    summary = lines[0] if len(lines) == 1 else f"{len(lines)} packages"
    lines += [f"{package} {found.replaced[package]} -> (replaced)" for package in sorted(obsolete)]
    lines += [f"{package} {version} -> (removed)" for package, version in sorted(found.removals)]
    return {
        "needed": bool(versions) or offered["unfinished"],
        "hash": digest({**{it: installed[it] for it in installed.keys() - obsolete}, **versions}),
        "drain": disturbs,
        "heartbeat": disturbs,
        "after": listing((f"{names[package]} {versions[package]}" for package in sorted(versions)), 3)[:200],
        "summary": f"{summary}, with a reboot" if reboots else summary,
        "detail": "\n".join(lines),
        "hold": _hold(offered, versions, fixed, kernel, settings),
        "warnings": _warnings(offered, chosen, settings, reboots or offered["owes_reboot"]),
        "work": {
            "transaction": chosen["transaction"],
            "reboots": reboots,
            "kernel": bool(kernel),
            "only_kernel": not system,
            "trial_boot": settings.trial_boot,
        },
    }


def _warnings(offered: Json, chosen: Json, settings: Settings, reboots: bool) -> list[str]:
    own, found = Transaction(**offered["own"]["transaction"]), Transaction(**chosen["transaction"])
    later = {it for it in own.versions.keys() - own.dependencies if own.versions[it] != found.versions.get(it)}
    left = offered["candidates"].keys() - {*own.versions, *own.replaced, *found.versions}
    kubernetes = left & set(offered["kubernetes"])
    sentences = {
        "No repository has the installed version of {} any more, so that cannot be undone.": chosen["lost"],
        "Newer updates of {} wait for the next rollout, or for patch_refresh=true.": later,
        "The update of {} is kept back. It is held, excluded or not yet phased in, or it needs a removal or a package "
        "that is kept back. patch_packages updates a held package that it names.": left - kubernetes,
        "The update of {} is kept back, as a part of Kubernetes. Name it in patch_packages.": kubernetes,
        "{} is not installed, and is left so.": settings.named.keys() - set(offered["names"].values()),
        "It needs a reboot for {} already. Run nodesmith.kube.reboot.": [] if reboots else offered["reboot_reasons"],
    }
    return [text.format(listing(sorted(names), MOST_NAMES)) for text, names in sentences.items() if names]


def _hold(
    offered: Json, versions: Versions, fixed: Mapping[str, str], kernel: Collection[str], settings: Settings
) -> str:
    if unfixed := [f"{it} {version}" for it, version in versions.items() if fixed.get(it) != version]:
        return f"the updates need {listing(unfixed)}, which this rollout has not fixed; patch_refresh=true begins anew"
    obstacle = offered["trial_obstacle"]
    if not obstacle and any(package.endswith(f"-{offered['kernel']}") for package in kernel):
        obstacle = "the update overwrites the running kernel"
    if kernel and settings.trial_boot and obstacle:
        return f"its new kernel cannot boot on trial, since {obstacle}; patch_trial_boot=false goes without"
    return ""
