"""A trial boot: the running kernel stays GRUB's default, and a new one boots once."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..errors import Failure
from ..schema import Json
from .machine import Machine
from .system import boot_id, package_manager

PANIC = "panic=10"
REBOOT_REQUIRED = "/run/reboot-required"


def running(machine: Machine) -> str:
    """Return the running kernel's version, as the name of the file that was booted has it."""
    found = re.search(r"BOOT_IMAGE=\S*/vmlinuz-(\S+)", machine.text("/proc/cmdline"))
    return found[1] if found else ""


def kernels(machine: Machine) -> set[str]:
    """Return the versions of the kernels in /boot."""
    versions = [path.name.removeprefix("vmlinuz-") for path in machine.path("/boot").glob("vmlinuz-*")]
    return {version for version in versions if "rescue" not in version}


def installed_since_boot(machine: Machine) -> set[str]:
    boot_time = int(re.findall(r"^btime (\d+)", machine.text("/proc/stat"), re.MULTILINE)[0])
    new_kernels = set()
    for version in kernels(machine):
        if machine.path(f"/boot/vmlinuz-{version}").stat().st_ctime > boot_time:
            new_kernels.add(version)
    return new_kernels


def reboot_signs(machine: Machine) -> Json:
    """Return what to compare before and after a change, to tell whether the change asks for a reboot."""
    # A package that asks for a reboot writes the file anew, even if it adds no reason.
    file = machine.path(REBOOT_REQUIRED)
    written = file.stat().st_mtime_ns if file.exists() else 0
    return {"boot": boot_id(machine), "reasons": reboot_reasons(machine), "written": written}


def reboot_reasons(machine: Machine) -> list[str]:
    reasons = [f"the kernel {version}" for version in sorted(installed_since_boot(machine))]
    if machine.path(REBOOT_REQUIRED).exists():
        packages = sorted(set(machine.text(f"{REBOOT_REQUIRED}.pkgs").split()))
        reasons += packages or [REBOOT_REQUIRED]
    if package_manager(machine) == "dnf":
        # dnf's own errors have the same exit code as a yes, so only its output tells.
        _code, output = machine.run(["dnf", "--cacheonly", "needs-restarting", "--reboothint"])
        if "Reboot is required" in output:
            reasons += re.findall(r"^ +\* (\S+)", output, re.MULTILINE)
    return reasons


class Grub:
    folder = "/boot/grub"
    prefix = "grub"  # of the names of its programs

    def __init__(self, machine: Machine) -> None:
        self.machine = machine

    def obstacle(self) -> str:
        """Return why this host cannot have a trial boot, or an empty string if it can."""
        machine = self.machine
        environment = f"{self.folder}/grubenv"
        if "next_entry" not in machine.text(f"{self.folder}/grub.cfg") or not running(machine):
            return "it has not booted through GRUB"
        if running(machine) not in kernels(machine):
            return f"the running kernel {running(machine)} is no longer in /boot"
        where = environment if machine.path(environment).exists() else self.folder
        layers = []
        for target in ("abstraction", "fs"):
            _code, output = machine.run([f"{self.prefix}-probe", f"--target={target}", where])
            layers.append(output)
        unwritable = re.findall(r"lvm|raid\w*|diskfilter|cryptodisk|btrfs|zfs", " ".join(layers))
        if unwritable:
            return f"GRUB cannot write {environment} on {unwritable[-1]}, so it would boot a bad kernel again and again"
        return self._default_obstacle()

    def default(self) -> str:
        """Return the kernel that a plain reboot would start, or an empty string if that cannot be told."""
        raise NotImplementedError

    def pin(self, version: str) -> None:
        """Make this kernel the default. Call it before a new kernel is installed."""
        raise NotImplementedError

    def boot_once(self, version: str, otherwise: str) -> None:
        """Have the next boot start `version`, and every later one `otherwise`."""
        raise NotImplementedError

    def fall_back(self, version: str) -> None:
        """Cancel the trial boot, and make this kernel the default."""
        self.machine.must([f"{self.prefix}-editenv", f"{self.folder}/grubenv", "unset", "next_entry"])
        self.pin(version)

    def release(self, version: str) -> None:
        """End the trial, and leave this kernel as the default."""
        raise NotImplementedError

    def _default_obstacle(self) -> str:
        raise NotImplementedError

    def _default_setting(self, files: Sequence[str]) -> str:
        """Return the value of GRUB_DEFAULT. The last one in these files counts."""
        text = "\n".join(self.machine.text(file) for file in files)
        values = re.findall(r"""^\s*GRUB_DEFAULT=["']?([^"'\n]*)""", text, re.MULTILINE)
        return values[-1].strip() if values else "0"


class DebianGrub(Grub):
    DROP_IN = "/etc/default/grub.d/zz-nodesmith-trial.cfg"
    SETTINGS = (
        "# Written by nodesmith.kube, for as long as a kernel is on trial.\n"
        "GRUB_DEFAULT=saved\nGRUB_SAVEDEFAULT=false\nGRUB_RECORDFAIL_TIMEOUT=5\n"
        f'GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX {PANIC}"\n'
    )
    LASTING = (
        "# Written by nodesmith.kube, since the menu's first kernel has not passed a trial boot.\n"
        "# The next trial removes this file, if that has changed.\nGRUB_DEFAULT=saved\n"
    )

    def default(self) -> str:
        menu = self.machine.text(f"{self.folder}/grub.cfg")
        saved = ""
        if 'set default="${saved_entry}"' in menu:
            saved = "".join(re.findall(r"^saved_entry=(.*)", self.machine.text(f"{self.folder}/grubenv"), re.MULTILINE))
        if saved in ("", "0") or saved.startswith("gnulinux-simple-"):
            found = re.search(r"^\s*linux\S*\s+\S*/vmlinuz-(\S+)", menu, re.MULTILINE)
        else:
            found = re.search(r"gnulinux-(\d[^>]*?)-advanced-", saved)
        return found[1] if found else ""

    def pin(self, version: str) -> None:
        self.machine.must(["grub-set-default", self._entry(version)])
        self.machine.write(self.DROP_IN, self.SETTINGS)

    def boot_once(self, version: str, otherwise: str) -> None:
        self._require_pin(version)
        self.machine.must(["grub-reboot", self._entry(version)])
        self.machine.must(["sync"])

    def fall_back(self, version: str) -> None:
        super().fall_back(version)
        self._require_pin(version)

    def release(self, version: str) -> None:
        self.machine.must(["grub-set-default", self._entry(version)])
        self.machine.remove(self.DROP_IN)
        self.machine.must(["update-grub"])
        if self.default() != version:  # the first entry is another flavour, or a kernel that has failed
            self.machine.write(self.DROP_IN, self.LASTING)
            self.machine.must(["update-grub"])

    def _require_pin(self, version: str) -> None:
        """Write the menu anew if it lacks the trial's settings. Usually the kernel's package has done that."""
        menu = self.machine.text(f"{self.folder}/grub.cfg")
        if 'set default="${saved_entry}"' not in menu or PANIC not in menu or f"gnulinux-{version}-" not in menu:
            self.machine.must(["update-grub"])

    def _entry(self, version: str) -> str:
        menu = self.machine.text(f"{self.folder}/grub.cfg")
        entry = re.search(rf"'(gnulinux-{re.escape(version)}-advanced-[^']*)'", menu)
        if not entry:
            raise Failure(f"{self.folder}/grub.cfg has no entry for the kernel {version}. Run update-grub.")
        submenu = re.search(r"^submenu .*'(gnulinux-advanced-[^']*)'", menu, re.MULTILINE)
        return f"{submenu[1]}>{entry[1]}" if submenu else entry[1]

    def _default_obstacle(self) -> str:
        folder = "/etc/default/grub.d"
        drop_ins = sorted(f"{folder}/{file.name}" for file in self.machine.path(folder).glob("*.cfg"))
        default = self._default_setting(["/etc/default/grub", *drop_ins])
        if default in ("0", "saved"):
            return ""
        return f"GRUB_DEFAULT is {default}, so no new kernel would become the default"


class RedHatGrub(Grub):
    folder = "/boot/grub2"
    prefix = "grub2"
    ARGUMENTS = (PANIC, "rd.shell=0", "rd.emergency=reboot")

    def default(self) -> str:
        found = re.search(r"/vmlinuz-(\S+)", self.machine.run(["grubby", "--default-kernel"])[1])
        return found[1] if found else ""

    def pin(self, version: str) -> None:
        self.machine.must(["grubby", f"--set-default=/boot/vmlinuz-{version}"])

    def boot_once(self, version: str, otherwise: str) -> None:
        self.pin(otherwise)  # the installation has made the new one the default
        self._arguments("--args", version)
        info = self.machine.must(["grubby", f"--info=/boot/vmlinuz-{version}"])
        entry_ids = re.findall(r'^id="?([^"\n]+)', info, re.MULTILINE)
        self.machine.must(["grub2-reboot", *entry_ids[:1]])
        self.machine.must(["sync"])

    def release(self, version: str) -> None:
        self.pin(version)
        self._arguments("--remove-args", version)

    def _arguments(self, option: str, version: str) -> None:
        """Add or remove the trial's kernel arguments. Those that the administrator gives every kernel stay."""
        usual = self.machine.text("/etc/default/grub") + self.machine.text("/etc/kernel/cmdline")
        ours = []
        for argument in self.ARGUMENTS:
            name = argument.partition("=")[0]
            if not re.search(rf"""[\s"']{name}=""", usual):
                ours.append(argument)
        if ours:
            self.machine.must(["grubby", f"--update-kernel=/boot/vmlinuz-{version}", f"{option}={' '.join(ours)}"])

    def _default_obstacle(self) -> str:
        return "" if self._default_setting(["/etc/default/grub"]) == "saved" else "GRUB_DEFAULT is not saved"


def grub_of(machine: Machine) -> Grub:
    if package_manager(machine) == "dnf":
        return RedHatGrub(machine)
    return DebianGrub(machine)
