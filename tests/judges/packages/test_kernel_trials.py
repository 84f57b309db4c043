"""Kernels with the real dnf, and a stand-in for Red Hat's GRUB. tests/e2e/patching boots through Debian's real one."""

import pytest

from plugins.module_utils.errors import Failure
from plugins.module_utils.patching.rebooting import Rebooting
from tests.judges.packages.product import Host
from tests.judges.packages.repositories import Package

pytestmark = pytest.mark.parametrize("manager", ["dnf"])
CHANGE = {"hash": "needed", "change": "a-change"}


def red_hat(number):
    return f"5.14.0-{number}.el9.x86_64"


def kernel(number, name="kernel-core", release=red_hat):
    files = {f"/boot/vmlinuz-{release(number)}": "a kernel"}
    return Package(name, str(number), provides=["installonlypkg(kernel)"], files=files)


class Grub:
    def __init__(self, root, running):
        self.root, self.default, self.once = root, running, ""
        root.write("/boot/grub2/grub.cfg", 'if [ "${next_entry}" ]\n')
        root.write("/etc/default/grub", "GRUB_DEFAULT=saved\n")
        programs = dict.fromkeys(("grubby", "grub2-reboot", "grub2-editenv", "grub2-probe", "sync"), self)
        self.host = Host(root, {**programs, "dnf": self._dnf})
        self.reboot()

    def _dnf(self, command):
        """A kernel's installation makes it the default."""
        before, answer = set(self.root.path("/boot").glob("vmlinuz-*")), self.root.run(command)
        for new in sorted(set(self.root.path("/boot").glob("vmlinuz-*")) - before):
            self.default = new.name.removeprefix("vmlinuz-")
        return answer

    def __call__(self, command):
        option, _equals, value = command[-1].partition("=")
        version = value.removeprefix("/boot/vmlinuz-")
        if option == "--set-default":
            self.default = version
        elif command[0] == "grub2-reboot":
            self.once = option
        elif option == "next_entry":
            self.once = ""
        return 0, {"--default-kernel": f"/boot/vmlinuz-{self.default}", "--info": f'id="{version}"'}.get(option, "")

    def reboot(self):
        booted, self.once = self.once or self.default, ""
        self.root.boot(booted)
        return booted


def test_a_bad_fourth_kernel_goes_and_the_three_others_stay(repository, root):
    repository.publish(*map(kernel, range(1, 5)))
    root.install(*(f"kernel-core={number}" for number in range(1, 4)))
    grub, before = Grub(root, red_hat(1)), root.listing()
    assert grub.host.install()["reboot"]
    assert "kernel-core.noarch 1-1 -> (removed)" in grub.host.found["detail"]
    assert [grub.reboot(), grub.reboot()] == [red_hat(4), red_hat(1)], "it panics"
    with pytest.raises(Failure, match="has failed its trial"):
        grub.host.ask("verify")
    assert not grub.host.ask("step_back", of=grub.host.change)["reboot"]
    assert not grub.host.undo()["reboot"]
    assert (root.listing(), grub.default) == (before, red_hat(1))


@pytest.mark.parametrize("newest", [100, 99])
def test_the_running_flavour_s_newest_kernel_is_booted(repository, root, newest):
    others = [kernel(it, "kernel-uek-core", lambda number: f"5.15.0-{number}.el9uek.x86_64") for it in (1, 2)]
    repository.publish(*map(kernel, range(99, newest + 1)), *others)
    root.install("kernel-core=99", "kernel-uek-core=1")
    grub = Grub(root, red_hat(99))
    assert grub.host.install()["reboot"]
    assert (grub.reboot(), grub.default) == (red_hat(newest), red_hat(99))
    grub.host.ask("verify")
    grub.host.commit()
    assert (grub.default, "kernel-uek-core=2" in root.listing()) == (red_hat(newest), True)


@pytest.mark.parametrize("panics", [False, True])
def test_reboot_puts_a_kernel_that_another_tool_has_installed_on_trial(repository, root, panics):
    repository.publish(kernel(1), kernel(2))
    root.install("kernel-core=1")
    grub = Grub(root, red_hat(1))
    root.install("kernel-core=2")
    grub.default = red_hat(2)

    def ask(step, **work):
        return grub.host.ask(step, Rebooting, **work)

    ask("activate", change=CHANGE, kernel=ask("inspect")["kernel"])
    assert (grub.reboot(), grub.default, ask("inspect")["kernel"]) == (red_hat(2), red_hat(1), red_hat(2))
    if panics:
        assert grub.reboot() == red_hat(1)
        with pytest.raises(Failure, match="has failed its trial"):
            ask("verify")
        assert "stays installed" in ask("undo_alone")["notes"][0]
    else:
        ask("verify")
        ask("finish", of=CHANGE)
    assert (grub.default, ask("inspect")["kernel"]) == (red_hat(1 if panics else 2), "")
