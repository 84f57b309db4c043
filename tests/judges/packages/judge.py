"""The real apt-get or dnf upgrades one root, and the product patches its twin.

What is right comes from those programs alone.
"""

import tempfile
from pathlib import Path

from tests.judges.packages import cases, product
from tests.judges.packages.roots import ROOTS

APT_UPGRADE = ["apt-get", "--yes", "upgrade", "--with-new-pkgs"]


def judge(manager, seed):
    """Raises AssertionError if the product disagrees. Returns words for what the case has exercised."""
    case, kind = cases.make(manager, seed), ROOTS[manager]
    with tempfile.TemporaryDirectory() as folder, kind.Repository(Path(folder, "repository")) as repository:
        root = kind(Path(folder, "root"), repository)
        first = [
            it for it in case.packages if it.name == cases.MODULES or (it.version == "1" and it.name not in cases.NEW)
        ]
        repository.publish(*first)
        root.install(*case.installed)
        repository.publish(*(package for package in case.packages if package not in first))
        SET_POLICY[manager](root, case)
        before, twin, second = root.listing(), root.twin("twin"), root.twin("second")
        kubernetes = [name for name in cases.KUBERNETES if f"{name}=1" in before]
        refuses = not UPGRADE[manager](twin, case, kubernetes)

        host, shared = product.Host(root), product.new_round()
        found = host.patch(shared)
        removes_kernels = "(removed)" in found["detail"]
        if found["needed"] and (case.commits or removes_kernels):
            host.commit()
        if refuses:
            _upgrade_without(twin, {build.partition("=")[0] for build in before.keys() & root.listing().keys()})
        right = _versions(twin.listing())
        _compare("after the patch", _versions(root.listing()), right)
        if case.later:
            repository.publish(*case.later)
            later = product.Host(second)
            if later.patch(product.next_run(shared))["needed"]:
                later.commit()
            _compare("on a later node", _versions(second.listing()), right)
        if found["needed"]:
            if case.withdraws:
                repository.withdraw(*list(repository.files))
            host.undo()
            _compare("after the undo", root.listing(), before)

        names, earlier = {it.partition("=")[0] for it in right}, {it.partition("=")[0] for it in before}
        exercised = {
            "updates": found["needed"],
            "new packages": names - earlier,
            "replaced packages": earlier - names,
            "kept back": any("is kept back" in warning for warning in found["warnings"]),
            "old kernels removed": removes_kernels,
            "a later node": case.later,
            "refused as a whole": refuses,
        }
        return [word for word, it_has in exercised.items() if it_has]


def _versions(listing):
    """Without the marks, which the product's steps keep as they were."""
    return {build: status.split()[0][1:] for build, status in listing.items()}


def _compare(moment, found, right):
    surplus, missing = sorted(found.items() - right.items()), sorted(right.items() - found.items())
    assert found == right, f"{moment} the host has {surplus} in the place of {missing}"


def _set_apt_policy(root, case):
    if case.holds:
        root.must("apt-mark", "hold", *case.holds)
    pins = (f"Package: {name}\nPin: version {version}\nPin-Priority: {rank}\n" for name, version, rank in case.pins)
    root.write("/etc/apt/preferences", "\n".join(pins))


def _set_dnf_policy(root, case):
    root.write("/etc/dnf/plugins/versionlock.list", "".join(f"{name}-0:1-1.*\n" for name in case.holds))
    for file, line in (
        ("dnf/dnf.conf", f"best={case.best}"),
        ("yum.repos.d/test.repo", f"exclude={' '.join(case.excludes)}"),
    ):
        root.write(f"/etc/{file}", root.path(f"/etc/{file}").read_text().replace("best=True\n", "") + f"{line}\n")


def _upgrade_with_apt(root, _case, kubernetes):
    """Returns whether apt has found a way."""
    if kubernetes:
        root.must("apt-mark", "hold", *kubernetes)
    root.must("apt-get", "update")
    code, said = root.run(APT_UPGRADE)
    assert code == 0 or "unmet dependencies" in said, said
    return code == 0


def _upgrade_without(root, left):
    """Where apt refuses the whole upgrade, it judges what the product has `left`: none of that can be had too."""
    ours = sorted(left - set(root.must("apt-mark", "showhold").split()))
    root.must("apt-mark", "hold", *ours)
    for name in ours:
        root.must("apt-mark", "unhold", name)
        assert f"Inst {name} " not in root.run([*APT_UPGRADE, "--simulate"])[1], f"{name} is left without need"
        root.must("apt-mark", "hold", name)
    root.must(*APT_UPGRADE)


def _upgrade_with_dnf(root, case, kubernetes):
    """Where dnf refuses everything for the sake of one update, its own advice is --nobest."""
    upgrade = ["dnf", "--assumeyes", "--refresh", *(f"--exclude={name}" for name in kubernetes), "upgrade"]
    code, said = root.run(upgrade)
    if code:
        assert case.best, said
        root.must(*upgrade, "--nobest")
    return True


SET_POLICY = {"apt": _set_apt_policy, "dnf": _set_dnf_policy}
UPGRADE = {"apt": _upgrade_with_apt, "dnf": _upgrade_with_dnf}
