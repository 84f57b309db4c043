"""A seeded random repository, with a host that uses it and has a policy of its own."""

import random
from dataclasses import dataclass, field, replace

from tests.judges.packages.repositories import Package

ORDINARY = (
    "tool",
    "tool-data",
    "libfoo1",
    "libfoo1.2",
    "g++",
    "agent",
    "zlib",
    "a-name-so-long-that-dnf-breaks-its-row",
)
KUBERNETES = ("kubelet", "kubeadm", "kubectl", "kubernetes-cni", "cri-tools")
NEW = ("helper", "libnew2", "plugin")
UPDATES = (("2",), ("2",), ("1.9", "1.10"), ("2~rc1", "2"), ("1:0.5",), ("2", "1:0.1"), ())
MODULES = "modules"  # dnf keeps several versions of it, as of a kernel


@dataclass
class Case:
    packages: list = field(default_factory=list)
    installed: list = field(default_factory=list)  # NAME=VERSION; the package manager adds what they need
    holds: list = field(default_factory=list)  # for dnf, versionlocks
    pins: list = field(default_factory=list)  # each a name, a version and a priority
    excludes: list = field(default_factory=list)
    best: bool = True
    later: list = field(default_factory=list)  # published between the first node and the second
    commits: bool = False
    withdraws: bool = False  # the repository is emptied before the undo


def make(manager, seed):
    dice = random.Random(f"{manager} {seed}")

    def chance(percent):
        return dice.random() < percent / 100

    names = dice.sample(ORDINARY, dice.randint(3, 7)) + dice.sample(KUBERNETES, dice.randint(0, 2))
    dice.shuffle(names)
    updates = {name: dice.choice(UPDATES) for name in names}
    case = Case(best=chance(70), commits=chance(50), withdraws=chance(50))
    needed = set()
    for index, name in enumerate(names):
        first = Package(name, "1", files=_files(name, "1"), native=chance(30))
        for other in names[:index]:
            if chance(15):
                first.depends.append(dice.choice([other, other, f"{other} = 1"]))
                needed.add(other)
        case.packages.append(first)
        for version in updates[name]:
            update = Package(name, version, files=_files(name, version), native=first.native != chance(7))
            for other in names:
                if other != name and updates[other] and chance(14):
                    update.depends.append(f"{other} {dice.choice(['>=', '='])} {dice.choice(updates[other])}")
                elif other != name and chance(3):
                    update.conflicts.append(dice.choice([other, f"{other} < 1.5"]))
            if chance(35):
                dice.choice([update.depends, update.depends, update.recommends]).append(dice.choice(NEW))
            if chance(4):
                update.depends.append("nowhere")
            if manager == "apt" and chance(15):
                update.phase = dice.choice([0, 0, 50, 100])
            case.packages.append(update)
    case.installed = [f"{name}=1" for name in names if name not in needed or chance(50)]
    ordinary = [name for name in names if name in ORDINARY]
    for name in NEW:
        package = Package(name, "1", files=_files(name, "1"), scripts={"postrm": "true"} if manager == "apt" else {})
        if chance(20):
            package.obsoletes = package.provides = [dice.choice(ordinary)]
        elif chance(12):
            package.conflicts = [dice.choice(names)]
        elif chance(25) and updates[other := dice.choice(names)]:
            package.depends = [f"{other} >= {updates[other][0]}"]
        case.packages.append(package)
    for name in names:
        if chance(12):
            case.holds.append(name)
        elif updates[name] and chance(15):
            version = dice.choice(updates[name])
            case.pins.append((name, *dice.choice([(version, -1), (version, 990), ("1", 1001)])))
            case.excludes.append(dice.choice([name, f"{name}-{version}-*"]))
    if manager == "dnf" and chance(30):
        versions = [str(number) for number in range(8, 8 + dice.randint(2, 4))]
        provides = ["installonlypkg(kernel)"]
        case.packages += [Package(MODULES, it, provides=provides, files={f"/opt/modules-{it}": it}) for it in versions]
        case.installed += [f"{MODULES}={version}" for version in versions[:-1]]
    if chance(30):
        chosen = [package for package in case.packages if package.version == "1" and chance(40)]
        case.later = [replace(package, version="9:9", depends=[], obsoletes=[], provides=[]) for package in chosen]
    return case


def _files(name, version):
    return {f"/opt/{name}.bin": version, f"/etc/{name}.conf": version}
